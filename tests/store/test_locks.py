"""On PostgreSQL, two transactions that overlap end as if one had come first, and wait only for what they share."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psycopg
import pytest

from onplan.config import load_config
from onplan.core.decision import Decision
from onplan.core.holds import Approver
from onplan.mediator.admission import outcomes, planning
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.approvals import Answerer
from onplan.mediator.state.installation import Installation
from onplan.store.tables.hook_calls import HookCall
from tests.installation import eventually
from tests.server.hosts import Served

pytestmark = pytest.mark.sqlite  # each names its own database
SEND = [{"tool": "bank__send", "args": {"to": "ann"}}]
_WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted"


@pytest.fixture
def replica(installation, cluster):
    installation.configure(database_url=cluster.new_url())
    return installation.open.enter_context(Installation(load_config(installation.file)))


@contextmanager
def uncommitted(replica, work, run=None):
    """Within the block, `work` has read all that it reads and holds its locks."""
    has_read, may_commit = threading.Event(), threading.Event()

    def paused(tx):
        work(tx)
        tx.runs.get("none")  # sends what is queued, or ends an attempt that lacks a lock
        has_read.set()
        may_commit.wait()

    written = replica.store.write(paused, run=run)
    try:
        eventually(lambda: has_read.is_set() or (written.done() and written.result()))
        yield
    finally:
        may_commit.set()
        written.result()


def until_done_or_waiting(replica, future):
    with psycopg.connect(replica.config.database_url, autocommit=True) as database:
        eventually(lambda: future.done() or database.execute(_WAITING).fetchone())


def test_a_stop_ends_the_approval_that_another_run_gives_back_at_that_moment(installation, replica):
    client = installation.client()
    first, second = (client.session(unplanned="ask") for _ in range(2))
    read(first), read(second)
    hold = first.check("bank__pay", {"to": "eve"}).hold_id
    client.approve(hold, by="gus")
    second.dispatch("bank__pay", {"to": "eve"}, via=lambda to: "paid")
    fields = {"run": second.run, "server": "bank", "tool": "bank__pay"}
    admission = Admission(Decision("allow", "approved", "", hold_id=hold), (), fields, args={})

    with uncommitted(replica, lambda tx: planning.stop(replica, tx, first.run, "gus")):
        refund = outcomes.record_in_background(replica, admission, outcomes.Outcome("not_sent"))
        until_done_or_waiting(replica, refund)
    refund.result()
    assert second.check("bank__pay", {"to": "eve"}).action == "hold"


def test_a_denial_that_is_taken_back_as_a_task_starts_offers_no_earlier_plan(installation, replica):
    client = installation.client()
    read(session := client.session(unplanned="ask"))
    session.start_plan(SEND)
    hold = session.check("bank__send", {"to": "ann"}).hold_id
    client.deny(hold, by="gus")
    undo = partial(Answerer(replica, Approver("gus"), "cli").undo_denial, hold_id=hold)

    with ThreadPoolExecutor(1) as pool:
        with uncommitted(replica, undo):
            task = pool.submit(session.start_task, [{"tool": "bank__label", "args": {"text": "a"}}])
            until_done_or_waiting(replica, task)
        task.result()
    assert "has no plan" in installation.fails("approve", hold, "--plan")


def test_a_persons_slow_write_keeps_neither_the_probe_nor_an_agents_revocation_waiting(installation, replica):
    served = Served(installation)
    key = served.key("bot")
    token = served.http("POST", "/v1/plans", {"session": {"run": "own"}, "steps": SEND}, key)[1]["token"]
    with uncommitted(replica, lambda _: None), ThreadPoolExecutor(1) as pool:
        assert served.http("GET", "/readyz")[0] == 200
        revocation = pool.submit(served.http, "POST", "/v1/revocations", {"token": token}, key)
        assert revocation.result(10)[0] == 200


def test_keys_tickets_and_hooked_calls_take_no_lock_and_touch_no_row_of_another_run(installation, replica):
    def work(name, now, tx):
        tx.idempotency.keyed_call(name, now)
        tx.idempotency.begin_call(name, "call", now, now + 1)
        tx.used_tickets.claim(name, now + 1, now)
        tx.hook_calls.save(HookCall(name, name, name, "announced", now))
        return tx.sql.connection.locks

    day, now = 86400, time.time()
    for number, name in enumerate("abcd"):
        locks = replica.store.write(partial(work, name, now + number * 2 * day), run=name).result()
        assert locks == {f"{kind}:{name}" for kind in ("run", "key", "ticket", "hook")}
        replica.store.write(lambda tx, at=now + number * 2 * day: tx.clock.note(at)).result()
    assert {installation.count(table) for table in ("keyed_calls", "used_tickets", "hooked_calls")} == {4}
    replica.store.write(partial(work, "a", now + 8 * day), run="a").result()  # an expired key is free again


def read(session):
    session.dispatch("bank__get_page", via=lambda: "text")
