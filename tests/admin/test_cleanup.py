"""Finished runs, lapsed holds and expired plans go by default, and nothing comes back cleaner than it was."""

import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import onplan
from onplan.admin import cleanup
from onplan.config import load_config
from onplan.mediator.state.installation import Installation
from onplan.store.tables.hook_calls import HookCall
from tests.admin.test_wrong_clock import DAY, HOUR, YEAR, Clock
from tests.console.browser_session import Visitor, new_key
from tests.hooks.sessions import HostSession
from tests.installation import eventually, outcome
from tests.released import test_released_data as released
from tests.server.hosts import Served

TABLES = (
    *("runs", "approved_tools", "plans", "plan_texts", "steps", "seen", "tasks", "holds", "waits", "standing_offers"),
    *("sightings", "run_labels", "run_credentials", "rate_events", "keyed_calls", "used_tickets", "hooked_calls"),
)
SEND = [{"tool": "bank__send", "args": {"to": "ann"}}]
MONTH = 32 * DAY


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def opened(installation):
    return lambda: installation.open.enter_context(Installation(load_config(installation.file)))


@pytest.fixture
def wait(opened, clock):
    """Lets that much time pass and be confirmed, and then cleans up."""

    def let_pass(seconds, *, cleans=True):
        home = opened()
        for step in (seconds, DAY + HOUR):
            clock.offset += step
            cleanup.confirmed_time(home)
        if cleans:
            cleanup.clean(home)

    return let_pass


def rows(installation):
    return {table: count for table in TABLES if (count := installation.count(table))}


def read(session, text="Write to eve@x.io"):
    session.dispatch("bank__get_page", via=lambda: text)


def test_all_that_a_finished_run_stored_goes_and_the_log_stays(installation, opened, wait):
    rate = {"id": "often", "effect": "block", "tool": "bank__get_page", "over": "9/day"}
    client = installation.configure(policy=[rate]).client()
    session = client.session(unplanned="ask")
    fed = {"tool": "bank__send", "args": {"to": {"from": "page"}}}
    session.start_plan([{"id": "page", "tool": "bank__get_page"}, fed])
    read(session)
    session.dispatch("app__read", idempotency_key="once")
    hold = session.check("bank__pay", {"to": "eve"}).hold_id
    installation.cli("approve", hold, "--tool")

    def others(tx):
        now = time.time()
        tx.used_tickets.claim("ticket", now + HOUR, now)
        tx.hook_calls.save(HookCall("id", "call", session.run, "allowed", now))
        tx.waits.show_form(hold, now + HOUR)

    opened().store.write(others).result()
    assert set(TABLES) - set(rows(installation)) == {"run_labels", "run_credentials"}
    records = installation.count("audit")

    wait(20 * DAY)
    assert set(TABLES[:11]) == set(rows(installation))
    wait(12 * DAY)
    assert rows(installation) == {}
    assert installation.count("audit") == records
    installation.cli("audit", "verify")


def test_a_deleted_run_comes_back_exposed_and_is_nobody_elses(installation, wait):
    client = installation.client()
    session = client.session(user="ann", tenant="acme")
    token = session.start_plan(SEND)
    run = session.run
    wait(MONTH)
    assert rows(installation) == {}

    with pytest.raises(onplan.InvalidToken, match="no longer kept"):
        client.session(token=token, tenant="evil")
    assert installation.count("runs") == 0
    stranger = client.session(run=run, user="eve", tenant="evil")
    for each in (stranger, session):
        each.start_plan(SEND)
        assert each.check("bank__send", {"to": "ann"}).action == "hold"
    ids = {each["tenant"]: each["run"] for each in installation.records("decision")}
    assert len({run, ids["acme"], ids["evil"]}) == 3

    fresh = client.session()
    fresh.start_plan(SEND)
    assert fresh.check("bank__send", {"to": "ann"}).action == "allow"


@pytest.mark.parametrize("name", [None, "nightly", "r_" + "0" * 24])
def test_no_run_comes_back_cleaner(installation, wait, name):
    rule = {"id": "kept", "effect": "block", "tool": "bank__get_web", "after": ["secret"]}
    client = installation.configure(policy=[rule]).client()
    kinds = ("exposed", "stopped", "revoked", "labelled", "strict")
    sessions = {
        kind: client.session(run=name and f"{name[:-1]}{number}", unplanned="block" if kind == "strict" else "ask")
        for number, kind in enumerate(kinds)
    }
    for session in sessions.values():
        session.start_plan(SEND)
    secret = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL5xRu"
    read(sessions["exposed"])
    sessions["labelled"].dispatch("bank__get_page", via=lambda: f"token: {secret}")
    installation.cli("stop", sessions["stopped"].run)
    installation.cli("revoke", sessions["revoked"].run)
    wait(MONTH)
    assert installation.count("runs") == (5 if name else 3)
    assert set(rows(installation)) == {"runs", "run_labels", "run_credentials", "sightings"}

    assert sessions["strict"].check("bank__get_page", {}).action == "block"
    assert outcome(sessions["stopped"].check("bank__get_page", {})) == ("block", "token_revoked")
    with pytest.raises(onplan.OnplanError, match="revoked"):
        sessions["revoked"].start_task(SEND)
    assert sessions["labelled"].check("bank__get_web", {}).rule == "kept"
    assert sessions["labelled"].check("app__read", {"name": secret}).action == "hold"
    for kind in ("exposed", "revoked", "labelled"):
        sessions[kind].start_plan(SEND)
        assert sessions[kind].check("bank__send", {"to": "ann"}).action == "hold"


def test_what_is_in_use_stays_and_its_old_plans_go(installation, wait):
    client = installation.configure(hold_ttl=YEAR).client()
    busy, planned, held = client.session(unplanned="ask"), client.session(ttl=YEAR), client.session(unplanned="ask")
    for to in ("a", "b", "c"):
        busy.start_plan([{"tool": "bank__send", "args": {"to": to}}])
    planned.start_plan(SEND)
    read(held)
    hold = held.check("bank__pay", {}).hold_id
    for _ in range(2):
        wait(20 * DAY)
        busy.check("bank__get_page", {})
    assert [installation.count(table) for table in ("runs", "plans", "holds")] == [3, 2, 1]
    busy.start_plan(SEND)
    assert [each.check("bank__send", {"to": "ann"}).action for each in (busy, planned)] == ["allow", "allow"]
    assert client.approve(hold, by="ann")


def test_the_setting_and_a_wrong_clock(installation, opened, clock, wait):
    installation.session(SEND)
    before = rows(installation)
    with clock.wrong_by(YEAR):
        cleanup.clean(opened())
    installation.configure(keep_finished_days=None)
    wait(9 * DAY)
    assert rows(installation) == before
    installation.configure(keep_finished_days=6)
    assert "keep_finished_days" in installation.fails("runs")
    installation.configure(keep_finished_days=7)
    wait(0)
    assert rows(installation) == {}


@pytest.mark.sqlite
def test_what_had_ended_before_an_upgrade_stays(installation, wait):
    shutil.copytree(released.DATA / "state", installation.state)
    released.configure(installation)
    with closing(sqlite3.connect(installation.state / "onplan.db")) as old, old:
        for table in ("plans", "holds"):
            old.execute(f"UPDATE {table} SET expires = 1000000000")
    before = [installation.count(table) for table in ("runs", "plans", "holds")]
    installation.session(SEND)
    wait(MONTH)
    assert [installation.count(table) for table in ("runs", "plans", "holds")] == before
    installation.cli("database", "prune", "--days", "0")
    assert [installation.count(table) for table in ("runs", "plans", "holds")] == [before[0], 0, 0]


def test_a_run_whose_id_is_dated_ahead_keeps_its_row(installation, clock, wait):
    with clock.wrong_by(YEAR):
        session = installation.session(unplanned="ask")
    read(session)
    wait(MONTH)
    assert installation.count("runs") == 1
    assert installation.session(SEND).check("bank__send", {"to": "ann"}).action == "allow"


@pytest.mark.parametrize("way", ["short program", "long program", "gateway", "claude-code", "codex"])
def test_every_way_of_running_cleans_up(installation, clock, wait, monkeypatch, tmp_path, way):
    clock.offset = -MONTH - DAY - HOUR  # other processes have the real time
    with onplan.Client(installation.file) as client:
        client.session().start_plan(SEND)
    wait(MONTH, cleans=False)
    assert installation.count("plans") == 1
    monkeypatch.setattr(cleanup, "_BRIEF_SECONDS", 60)
    if way in ("long program", "gateway"):
        monkeypatch.setattr(cleanup, "_FIRST_PAUSE_SECONDS", 0)
        Served(installation) if way == "gateway" else installation.session()
    elif way == "short program":
        with onplan.Client(installation.file) as client:
            read(client.session(unplanned="ask"), "")
    else:
        (project := tmp_path / "project").mkdir()
        HostSession(way, installation.file, project).send("Stop" if way == "claude-code" else 0)
    eventually(lambda: installation.count("plans") == 0)


def test_replicas_clean_up_while_the_runs_come_back(installation, opened, wait):
    client = installation.client()
    sessions = [client.session(unplanned="ask") for _ in range(60)]
    for session in sessions:
        session.start_plan(SEND)
        read(session)
    wait(MONTH, cleans=False)
    start = threading.Barrier(4)

    def come_back(some):
        start.wait()
        for session in some:
            session.start_plan(SEND)
            assert session.check("bank__send", {"to": "ann"}).action == "hold"

    def clean(replica):
        start.wait()
        cleanup.clean(replica)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(clean, opened()) for _ in range(2)]
        jobs += [pool.submit(come_back, sessions[each:40:2]) for each in range(2)]
        for job in jobs:
            job.result()
    cleanup.clean(opened())
    assert installation.count("runs") == 40


def test_a_run_that_is_entered_after_its_batch_was_found_stays(installation, opened, wait):
    session = installation.session(SEND, unplanned="ask")
    wait(MONTH, cleans=False)
    store, before = opened().store, time.time() - 30 * DAY
    batch = store.peek(lambda tx: tx.finished.runs(0, before, before))
    session.check("bank__get_page", {})
    store.write(lambda tx: batch(tx.finished)).result()
    session.start_plan(SEND)
    assert session.check("bank__send", {"to": "ann"}).action == "allow"


def test_the_log_still_shows_a_cleaned_run_and_its_holds(installation, wait):
    rule = {"id": "pay", "effect": "hold", "tool": "bank__pay", "approvers": ["finance"]}
    client = installation.configure(policy=[rule]).client()
    session = client.session(unplanned="ask", tenant="acme")
    session.start_plan(SEND, goal="Pay the rent")
    read(session)
    approved, denied = (session.check("bank__pay", {"to": to}).hold_id for to in ("landlord", "eve"))
    installation.cli("approve", approved, "--as", "bob", "--group", "finance")
    installation.cli("deny", denied)
    session.dispatch("bank__pay", {"to": "landlord"}, via=lambda to: to)
    assert session.check("bank__pay", {"to": "eve"}).reason == "denied"

    def shown():
        runs = installation.json("runs"), installation.json("runs", "--search", "landlord")
        return runs, installation.json("policy", "replay"), installation.json("policy", "explain", approved)

    before = shown()
    wait(MONTH)
    assert rows(installation) == {}
    assert shown() == before
    assert "landlord" in installation.cli("runs", session.run)
    assert all(words in installation.cli("holds", approved) for words in ("has ended", "landlord", "bob"))
    assert installation.json("holds", denied)[0]["state"] == "ended"
    assert "There is no hold" in installation.fails("holds", "h_000000000000")

    served = Served(installation)
    for tenant, sees in (("acme", True), ("other", False)):
        visitor = Visitor(served.port, key=new_key(installation, tenant, tenant=tenant))
        assert ("Pay the rent" in visitor.get("/runs")[1]) == sees
        for path in (f"/run?id={session.run}", f"/holds/{approved}"):
            status, text, _ = visitor.get(path)
            found = (status, "Only its records are kept" in text, "landlord" in text)
            assert found == ((200, True, True) if sees else (404, False, False))


def test_a_labelled_result_is_withheld_if_its_run_was_deleted_while_the_function_ran(installation, wait):
    session = installation.client().session(unplanned="ask")

    def outlast_the_run():
        wait(MONTH)
        return "token: ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL5xRu"

    with pytest.raises(onplan.UpstreamError, match="withheld"):
        session.dispatch("bank__get_page", via=outlast_the_run)
    assert not {"runs", "run_labels", "run_credentials"} & set(rows(installation))
    assert [each["status"] for each in installation.records("outcome")] == ["ok"]
