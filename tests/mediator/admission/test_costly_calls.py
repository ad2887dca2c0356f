"""One caller's costly plan, call or wait holds up nobody else. These tests pause the work, and time nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import onplan
from onplan.core.constraints.fields import Fields
from onplan.core.rules.policy import Policy
from onplan.mediator.files.own_files import OwnFiles
from tests.installation import eventually, outcome

MAIL = {"to": "ann@example.com", "body": "Hello"}
SEND = {"tool": "app__send", "args": MAIL}


@pytest.fixture
def threads():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or real(*given, **named))
    return calls


def served_while_paused(installation, threads, monkeypatch, owner, name, is_costly, costly_call):
    """Pauses `costly_call` inside one function, and has another tenant call meanwhile."""
    reached, go_on, real = threading.Event(), threading.Event(), getattr(owner, name)

    def pausing(*given, **named):
        if is_costly(*given):
            reached.set()
            go_on.wait(60)
        return real(*given, **named)

    client = installation.client()
    other = client.session(tenant="globex")
    other.start_plan([SEND])
    monkeypatch.setattr(owner, name, pausing)
    costly = threads.submit(costly_call, client.session(tenant="acme", unplanned="ask"))
    try:
        assert reached.wait(60)
        assert not threads.submit(other.dispatch, "app__send", MAIL).result(20).is_error
    finally:
        go_on.set()
    return costly.result()


def test_matching_a_large_plan_holds_up_no_other_caller(installation, threads, monkeypatch):
    def costly_call(session):
        session.start_plan(
            [{"tool": "bank__post", "args": {"text": {"links": [f"h{n}.example"]}}} for n in range(1200)]
        )
        return session.check("bank__post", {"text": "See https://h1199.example/a and more. " * 340})

    decision = served_while_paused(
        installation, threads, monkeypatch, Fields, "miss", lambda _, args, *__: "text" in args, costly_call
    )
    assert outcome(decision) == ("allow", "planned")


def test_examining_large_arguments_holds_up_no_other_caller(installation, threads, monkeypatch):
    rows = [{"id": number, "name": f"row {number}"} for number in range(5000)]
    decision = served_while_paused(
        *(installation, threads, monkeypatch, OwnFiles, "argument_that_reaches"),
        lambda _, args, *__: "rows" in args,
        lambda session: session.check("bank__load", {"rows": rows}),
    )
    assert outcome(decision) == ("hold", "not_in_plan")
    assert installation.json("holds")[0]["args"] == {"rows": rows}


def test_verifying_another_process_s_large_plan_holds_up_no_other_caller(installation, threads, monkeypatch):
    planner = installation.client().session(tenant="acme", run="import")
    planner.start_plan([{"tool": "bank__post", "args": {"number": number}} for number in range(500)])
    client = installation.client()
    monkeypatch.setattr(installation, "client", lambda: client)
    decision = served_while_paused(
        *(installation, threads, monkeypatch, onplan.core.plans.tokens.PlanVerifier, "verify_plan"),
        lambda _, __, leaves: len(leaves) == 500,
        lambda _: client.session(tenant="acme", run="import").check("bank__post", {"number": 499}),
    )
    assert outcome(decision) == ("allow", "planned")


def test_matching_past_the_budget_is_refused_and_says_what_to_do(installation, monkeypatch):
    session = installation.session([{"tool": "bank__post", "args": {"text": {"glob": f"*{n}x"}}} for n in range(2000)])
    tried = count_calls(monkeypatch, Fields, "miss")
    refused = session.check("bank__post", {"text": "a" * 20_000_000})
    assert outcome(refused) == ("block", "policy_error")
    assert "fewer steps" in refused.message
    assert len(tried) < 20
    assert session.check("bank__post", {"text": "ends in 1999x"})


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ({"text": {"regex": r"\pL{200}"}}, "`max_length` in place of"),
        (dict.fromkeys(map(str, range(300)), 1), "250,000"),
    ],
)
def test_a_plan_that_is_too_costly_to_compile_is_refused(installation, args, told):
    with pytest.raises(onplan.InvalidPlan, match=told):
        installation.session([{"tool": "bank__post", "args": args}] * 1000)


def test_a_call_finds_the_one_step_with_uses_left_among_many_alike(installation):
    session = installation.session([{"tool": "bank__post", "args": {"text": {"max_length": 5}}}] * 80)
    for _ in range(80):
        session.dispatch("bank__post", {"text": "a"}, via=lambda text: text)
    assert outcome(session.check("bank__post", {"text": "a"})) == ("block", "uses_spent")


def test_a_long_list_of_values_from_an_earlier_step_is_checked_whole(installation):
    ids = list(range(1200))
    find, drop = {"id": "find", "tool": "bank__get_ids"}, {"ids": {"each": {"from": "find"}}}
    session = installation.session([find, {"tool": "bank__drop", "args": drop}])
    session.dispatch("bank__get_ids", via=lambda: ids)
    assert session.check("bank__drop", {"ids": ids})
    assert "'ids[1200]' must come from" in session.check("bank__drop", {"ids": [*ids, -1]}).message


def test_a_held_call_sleeps_until_its_hold_is_answered(installation, threads, monkeypatch):
    client = installation.client()
    other = client.session(tenant="globex", unplanned="ask")
    examined = count_calls(monkeypatch, Policy, "evaluate")
    waiting = threads.submit(client.session(unplanned="ask").dispatch, "app__send", MAIL, wait=120)
    [hold] = eventually(lambda: installation.json("holds"))
    for _ in range(3):
        other.start_plan([SEND])
        with pytest.raises(onplan.ApprovalRequired):
            other.dispatch("app__pay", {"amount": 1}, wait=0.3)
    installation.cli("approve", hold["id"])
    assert not waiting.result(60).is_error
    assert sum(call.args == MAIL for _, call, *_ in examined) <= 3  # held, approved, and once as the change feed starts


@pytest.mark.parametrize("change", ["another call's plan is approved", "its value is found", "its run is stopped"])
def test_a_held_call_wakes_for_whatever_changes_its_decision(installation, threads, change):
    session = installation.session(unplanned="ask", exposed=change != "its value is found")
    to = {"from": "find"} if change == "its value is found" else MAIL["to"]
    find = {"id": "find", "tool": "app__read", "args": {"name": MAIL["to"]}}
    session.start_plan([find, {"tool": "app__send", "args": {**MAIL, "to": to}}, {"tool": "app__echo"}])
    waiting = threads.submit(session.dispatch, "app__send", MAIL, wait=120)
    eventually(lambda: installation.json("holds"))
    if change == "its run is stopped":
        installation.cli("stop", session.run)
        assert isinstance(waiting.exception(60), onplan.TokenRevoked)
        return
    if change == "its value is found":
        session.dispatch("app__read", find["args"])
    else:
        installation.cli("approve", session.check("app__echo").hold_id, "--plan")
    assert not waiting.result(60).is_error


def test_a_call_s_work_does_not_grow_with_its_run_s_plans(installation, monkeypatch):
    client = installation.client()
    session, other = client.session(), client.session(tenant="globex")
    for number in range(200):
        session.start_plan([{"tool": "bank__pay", "uses": 5, "args": {"amount": {"max": 100 + number}}}])
    other.start_plan([SEND])
    session.check("bank__pay", {"amount": 1})
    tried = count_calls(monkeypatch, Fields, "miss")
    session.dispatch("bank__pay", {"amount": 1}, via=lambda amount: amount)
    assert len(tried) == 1
    assert other.check("app__send", MAIL)


def test_approving_an_early_plan_of_a_long_run_refills_nothing(installation):
    session = installation.session(unplanned="ask", exposed=True)
    session.start_plan([SEND, {"tool": "app__echo"}])
    offers_the_plan = session.check("app__echo").hold_id
    for number in range(20):
        session.start_plan([{"tool": "app__pay", "args": {"amount": number}}])
    installation.cli("approve", session.check("app__send", MAIL).hold_id)
    session.dispatch("app__send", MAIL)
    installation.cli("approve", offers_the_plan, "--plan")
    assert outcome(session.check("app__send", MAIL)) == ("hold", "uses_spent")


def test_a_costly_earlier_plan_blocks_no_call_under_a_later_one(installation):
    session, text = installation.session(), {"text": "a" * 2_000_000}
    session.start_plan([{"tool": "bank__post", "args": {"text": {"glob": f"*{n}x"}}} for n in range(200)])
    assert outcome(session.check("bank__post", text)) == ("block", "policy_error")
    installation.session([{"tool": "bank__post", "args": "any"}], run=session.run)
    assert session.dispatch("bank__post", text, via=lambda text: "posted") == "posted"


def test_the_arguments_that_wait_for_a_person_are_bounded(installation, monkeypatch):
    monkeypatch.setattr("onplan.mediator.admission.holding.MAX_HELD_BYTES", 3_000_000)
    session = installation.session(unplanned="ask")
    texts = ["a" * 2_000_000, "b" * 2_000_000, "c"]
    reasons = [session.check("bank__post", {"text": text}).reason for text in texts]
    assert reasons == ["not_in_plan", "too_many_holds", "not_in_plan"]
