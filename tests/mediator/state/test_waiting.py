"""What waiting costs: a change wakes only the calls that it concerns, and ordinary calls announce nothing."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import onplan
from onplan.mediator.admission.gate import Gate
from onplan.mediator.state.hold_waiting import HoldWaiter
from onplan.store.store import Store
from tests.installation import eventually
from tests.postgres_proxy import PostgresProxy
from tests.server.hosts import MODERN, HttpHost, Served, decision

CALLS = 30


def test_an_approval_wakes_its_own_call_and_a_new_key_wakes_none(installation, monkeypatch):
    session = installation.configure(max_pending_holds=CALLS).session(unplanned="ask", exposed=True)
    decided, admit = [], Gate.admit
    asleep, sleep = {}, HoldWaiter.sleep

    def counted(gate, **options):
        decided.append(gate.prepared.call.args.get("to"))
        return admit(gate, **options)

    async def noted(waiter, wait, since, *rest):
        if since:  # calls that were decided before the feed's first read look again
            asleep[wait.topics[0]] = True
        await sleep(waiter, wait, since, *rest)

    monkeypatch.setattr(Gate, "admit", counted)
    monkeypatch.setattr(HoldWaiter, "sleep", noted)
    with ThreadPoolExecutor(CALLS) as pool:
        calls = {to: pool.submit(session.dispatch, "app__send", {"to": to}, wait=120) for to in map(str, range(CALLS))}
        eventually(lambda: len(asleep) == CALLS)
        decided.clear()
        installation.cli("keys", "create", "another")
        installation.session([{"tool": "app__read"}]).dispatch("app__read", {})
        for hold in installation.json("holds")[:2]:
            installation.cli("approve", hold["id"])
            calls.pop(to := hold["args"]["to"]).result()
            assert set(filter(None, decided)) == {to}
            decided.clear()
        installation.cli("stop", session.run)
        assert all(isinstance(call.exception(), onplan.Refused) for call in calls.values())


def test_an_answer_between_a_calls_decision_and_its_sleep_wakes_it(installation, monkeypatch):
    session, sleep, answered = installation.session(unplanned="ask", exposed=True), HoldWaiter.sleep, []

    async def late(waiter, wait, since, *rest):
        if since and not answered:
            answered.append(installation.cli("approve", installation.json("holds")[0]["id"]))
            eventually(lambda: waiter._store.changes.has_changed(wait.topics, since))
        await sleep(waiter, wait, since, *rest)

    monkeypatch.setattr(HoldWaiter, "sleep", late)
    with ThreadPoolExecutor() as pool:
        pool.submit(session.dispatch, "app__send", {"to": "ann"}, wait=90).result(timeout=60)
    assert len(installation.calls()) == 1


def test_plans_calls_and_outcomes_announce_nothing_while_nothing_waits(installation):
    session = installation.session([{"tool": "app__read", "uses": 9}])
    session.dispatch("app__read", {})
    announced = installation.count("changes")  # the server's pins
    session.start_plan([{"tool": "app__read", "uses": 9}])
    session.dispatch("app__read", {})
    session.dispatch("app__read", {}, idempotency_key="once")
    session.dispatch("app__read", {}, idempotency_key="once")
    assert installation.count("changes") == announced


@pytest.mark.sqlite  # it names its own database
def test_only_a_new_call_passes_on_a_remembered_key_and_its_transaction_refuses_a_revoked_one(installation, cluster):
    with PostgresProxy(url := cluster.new_url()) as proxy:
        served = Served(installation.configure(database_url=proxy.url, policy=[{"effect": "allow"}]))
        key = served.key("bot")
        host = HttpHost(served, key, MODERN)

        def look_ups_of_a_call():
            with proxy.recording() as seen:
                assert decision(host.call("app__read")) is None
            return [each for each in seen if b"FROM api_keys" in each.sent and b"COMMIT" not in each.sent]

        eventually(lambda: not look_ups_of_a_call())
        with psycopg.connect(url) as unannounced:  # as if word of it were still on its way
            unannounced.execute("UPDATE api_keys SET revoked = 1")
        ran, body = installation.calls(), {"session": {"run": "job", "unplanned": "ask"}, "name": "app__read"}
        assert decision(host.call("app__read")) == ("block", "invalid_token")
        for path in ("/v1/calls", "/v1/admissions"):
            assert served.http("POST", path, body, key)[1]["error"]["decision"]["reason"] == "invalid_token"

        round_two = host.message("tools/call", {"name": "app__read", "requestState": "x"})
        for ask in (
            lambda: host.post(host.message("tools/list")),
            lambda: host.post(round_two),
            lambda: served.http("GET", "/mcp", None, key),
            lambda: served.http("GET", "/v1/tools", None, key),
            lambda: served.http("POST", "/v1/calls", {**body, "request_state": "x"}, key),
        ):
            for revoked, statuses in ((0, [200]), (1, [401])):
                with psycopg.connect(url) as unannounced:
                    unannounced.execute("UPDATE api_keys SET revoked = %s", [revoked])
                assert [(ask() if revoked else host.post(host.message("tools/list")))[0]] == statuses
        assert installation.calls() == ran
        served.stop()


@pytest.mark.sqlite  # it names its own database
def test_a_program_makes_no_round_trip_on_its_event_loop(installation, cluster, monkeypatch):
    on_the_loop = []

    def watched(method):
        def noted(store, *work):
            if asyncio._get_running_loop():
                on_the_loop.append(work)
            return method(store, *work)

        return noted

    for name in ("peek", "read"):
        monkeypatch.setattr(Store, name, watched(getattr(Store, name)))
    session = installation.configure(database_url=cluster.new_url()).session(unplanned="ask", exposed=True)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.dispatch, "app__send", {"to": "ann"}, wait=90, idempotency_key="once")
        waiting = pool.submit(session.wait, (hold := eventually(session.holds)[0]["id"]), 90)
        installation.cli("approve", hold)
        assert session.dispatch("app__send", {"to": "ann"}, wait=90, idempotency_key="once").text == call.result().text
        assert waiting.result() in ("approved", "used")
    assert (len(installation.calls()), on_the_loop) == (1, [])


def test_a_call_that_a_rate_holds_sleeps_until_the_window_has_room(installation, monkeypatch):
    waits = []

    async def noted(_, wait, *__):
        waits.append(wait.until)
        raise onplan.ConfigError("That is enough.")

    monkeypatch.setattr(HoldWaiter, "sleep", noted)
    policy = [{"effect": "hold", "tool": "app__read", "over": "1/minute"}]
    session, before = installation.configure(policy=policy).session(unplanned="ask"), time.time()
    session.dispatch("app__read", {})
    after = time.time()
    with pytest.raises(onplan.ConfigError):
        session.dispatch("app__read", {}, wait=90)
    assert before + 60 <= waits[0] <= after + 60
