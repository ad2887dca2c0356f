"""The clock is wrong for a moment. Only this process's clock is changed."""

import json
import queue
import time
from contextlib import closing, contextmanager

import pytest

import onplan
from onplan import cli
from onplan.admin import cleanup, lost_outcomes, retention
from onplan.config import load_config
from onplan.mediator.state.installation import Installation
from onplan.server import housekeeping
from onplan.store.tables.hook_calls import HookCall
from tests.installation import eventually

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
RATE = {"id": "twice", "effect": "block", "tool": "bank__get_rate", "over": "2/hour"}


class Clock:
    def __init__(self, monkeypatch):
        self.offset, real = 0, time.time
        monkeypatch.setattr(time, "time", lambda: real() + self.offset)
        monkeypatch.setattr(time, "time_ns", lambda: int(time.time() * 1e9))

    @contextmanager
    def wrong_by(self, seconds):
        self.offset += seconds
        yield
        self.offset -= seconds


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def upkeep(installation, monkeypatch):
    """Returns a function that lets a gateway's housekeeping take one turn, as a gateway that has just started."""
    turns, clear_index = queue.SimpleQueue(), retention.clear_index

    def end_of_turn(opened, *cleared):
        if cleared:
            turns.put(None)
        return clear_index(opened, *cleared)

    monkeypatch.setattr(housekeeping, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(retention, "clear_index", end_of_turn)

    def take_a_turn():
        while not turns.empty():
            turns.get()
        with Installation(load_config(installation.file)) as opened, closing(housekeeping.Housekeeping(opened)):
            turns.get(timeout=60)

    return take_a_turn


def note(session, text):
    session.dispatch("bank__get_note", {"text": text}, via=lambda text: text)


def notes(installation):
    records = map(json.loads, installation.cli("audit", "export").splitlines())
    return [record["args"]["text"] for record in records if "text" in record.get("args", {})]


def test_a_clock_that_is_a_year_ahead_for_a_moment_drops_nothing(installation, clock, upkeep):
    client = installation.configure(audit_retention_days=1).client()
    session = client.session(unplanned="ask")
    session.start_plan([{"tool": "app__send", "args": "any"}])
    note(session, "today")
    hold = session.check("app__pay", {}).hold_id
    session.dispatch("app__read", idempotency_key="once")

    def during_a_call():
        with clock.wrong_by(YEAR):
            upkeep()
            cli.build_app()(["database", "prune", "--config", str(installation.file)], standalone_mode=False)
            other = client.session(unplanned="ask")
            other.dispatch("app__read", {"name": "other"}, idempotency_key="another")
            other.dispatch("app__read", idempotency_key="once")

    session.dispatch("bank__get_slowly", via=during_a_call)
    session.dispatch("app__read", idempotency_key="once")
    assert [call["arguments"] for call in installation.calls()] == [{}, {"name": "other"}]
    assert notes(installation) == ["today"]
    assert {record["status"] for record in installation.records("outcome")} == {"ok"}
    assert session.check("app__send", {})
    assert client.approve(hold, by="ann")


@pytest.mark.parametrize("error", [YEAR, -YEAR])
def test_used_tickets_and_hooked_calls_outlast_a_wrong_clock_and_then_go(installation, clock, error):
    opened = installation.open.enter_context(Installation(load_config(installation.file)))

    def claim(name):
        def work(tx):
            now = time.time()
            known = bool(tx.hook_calls.find(name))
            tx.hook_calls.save(HookCall(name, name, "run", "allowed", now))
            return known, not tx.used_tickets.claim(name, now + HOUR, now)

        cleanup.confirmed_time(opened)
        cleanup.clean(opened)
        return opened.store.write(work).result()

    claim("before")
    clock.offset += 1.5 * HOUR
    claim("just before")
    with clock.wrong_by(error):
        claim("during")
    assert [claim(name) for name in ("just before", "during")] == [(True, True)] * 2
    for day in range(4):
        clock.offset += DAY
        claim(f"day {day}")
    assert claim("before") == (False, False)
    assert claim("during")[0] is False


def test_an_idempotency_key_is_free_again_after_a_day(installation, clock):
    client = installation.client()
    for hours in (0, 23, 1.5, 1.5):
        clock.offset += hours * HOUR
        client.session(unplanned="ask").dispatch("app__read", idempotency_key="daily")
        eventually(lambda: not installation.count("audit_pending"))  # the clock is read as records join the log
    assert (len(installation.calls()), len(installation.records("repeat"))) == (2, 2)


def test_a_rate_is_neither_stuck_nor_reset_after_a_wrong_clock(installation, clock):
    session = installation.configure(mcp_servers={}, policy=[RATE]).session(unplanned="ask")

    def passing():
        for count in range(5):
            try:
                session.dispatch("bank__get_rate", via=lambda: 1)
            except onplan.PolicyBlocked:
                return count
        return None

    with clock.wrong_by(YEAR):
        assert passing() == 2
    assert passing() == 0
    clock.offset += HOUR + 1
    assert passing() == 2
    with clock.wrong_by(-YEAR):
        assert passing() == 0
    assert passing() == 0


def test_records_with_a_wrong_time_do_not_mislead_retention(installation, clock, upkeep):
    session = installation.configure(mcp_servers={}, audit_retention_days=10).session(unplanned="ask")

    def days_pass(days):
        for seconds in (days * DAY - 2 * HOUR, HOUR + 1, HOUR - 1):
            clock.offset += seconds
            upkeep()

    note(session, "first")
    with clock.wrong_by(YEAR):
        for _ in range(8):
            note(session, "ahead")
    note(session, "second")
    days_pass(8)
    with clock.wrong_by(-YEAR):
        note(session, "behind")
    note(session, "third")
    for _ in range(2):
        days_pass(3)
        days_pass(1.1)
    assert notes(installation) == ["behind", "third"]
    days_pass(4)
    days_pass(1.1)
    assert notes(installation) == []
    installation.cli("audit", "verify")


def test_prune_says_when_it_doubts_the_clock_and_takes_a_date(installation, clock):
    with clock.wrong_by(-100 * DAY):
        note(installation.configure(mcp_servers={}).session(unplanned="ask"), "old")
    said = installation.cli("database", "prune", "--days", "30")
    assert notes(installation) == ["old"]
    installation.cli("database", "prune", "--before", said.split()[-1].rstrip("."))
    assert notes(installation) == []
    assert "in the future" in installation.fails("database", "prune", "--before", "2999-01-01")


def test_a_call_that_is_dated_a_year_ahead_is_still_found_to_have_no_outcome(installation, clock, monkeypatch):
    monkeypatch.setattr(housekeeping, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(lost_outcomes, "_SLACK_SECONDS", 0)
    opened = installation.open.enter_context(Installation(load_config(installation.configure({"timeout": 0.05}).file)))
    call = {"request_id": "c_1", "server": "app", "tool": "app__send", "action": "allow"}
    with clock.wrong_by(YEAR):
        opened.store.write(lambda tx: opened.record(tx, "decision", **call)).result()
    with closing(housekeeping.Housekeeping(opened)):
        eventually(lambda: installation.count("audit") == 2)
    assert [record["error_class"] for record in installation.records("outcome")] == ["no_outcome"]


def test_a_plan_or_approval_made_under_a_wrong_clock_does_not_last_for_a_year(installation, clock):
    client = installation.client()
    planned, unplanned = client.session(), client.session(unplanned="ask")
    with clock.wrong_by(YEAR):
        planned.start_plan([{"tool": "bank__pay"}])
        client.approve(unplanned.check("bank__close").hold_id, by="ada")
    assert planned.check("bank__pay").reason == "token_expired"
    assert unplanned.check("bank__close").action == "hold"
