"""Whatever a program gives a public method, it gets a result or an OnplanError, and others are served meanwhile."""

import enum
import inspect
import random
from pathlib import Path

import pytest

import onplan
from tests.console.browser_session import new_key
from tests.server.hosts import Served


class Word(enum.StrEnum):
    ONE = "one"


TEXTS = ["", " ", "\ud800", "a\udc80b", "a\0b", "a\r\nb", "é" * 300, "x" * 9000, "a.b.c", "http://[", Word.ONE]
OTHERS = [None, True, -1, 0.0, float("nan"), 10**5000, b"\xff", object(), Path("a\udc80"), set(), len]
ODD = [*TEXTS, *OTHERS]
ODD += [[each] for each in ("\ud800", "\0", None, [])] + [{"\ud800": 1}, {"a": "\ud800"}, {"a": "\0"}, {1: 2}]
DRAWN = 3  # for each argument; len(ODD) tries them all
READ = [{"tool": "app__read", "args": "any"}]
IDENTITY = {"user": None, "groups": None, "scopes": None, "tenant": None}
OPTIONS = {**IDENTITY, "mode": None, "run": None, "token": None, "unplanned": "block", "exposed": False, "ttl": 60}


def client_calls(token, hold):
    invocation = {"mcp": "app", "action": "read", "intent_token": token, "params": {}}
    return {
        "session": OPTIONS,
        "get_intent_token": {"plan": READ, "goal": None, **OPTIONS},
        "invoke": {**invocation, "wait": 0, "idempotency_key": None},
        "revoke": {"token": "none"},
        "approve": {"hold_id": hold, "by": "ada", "groups": (), "plan": False, "always": False},
        "deny": {"hold_id": hold, "by": "ada", "reason": None},
        "tools": {"format": "mcp"},
        "plan_tool": {"format": "mcp", "strict": False},
    }


SESSION_CALLS = {
    "start_plan": {"steps": READ, "goal": None},
    "start_task": {"steps": READ, "goal": None},
    "wait": {"hold_id": "h_none", "timeout": 0},
    "delegate": {"agent": "clerk", "steps": READ, "goal": None},
    "check": {"tool": "app__read", "args": {}},
    "enforce_local": {"tool": "app__read", "args": {}},
    "dispatch": {"tool": "app__read", "args": {}, "via": None, "wait": 0, "idempotency_key": None},
    "read_resource": {"uri": "doc://public/readme", "server": None, "wait": 0},
    "subscribe": {"uri": "doc://public/readme", "on_update": len, "server": None},
    "get_prompt": {"name": "app__greet", "args": {"who": "Ada"}, "wait": 0},
    "tools": {"format": "mcp", "planned": False},
}


def variations(usual, dice):
    """In each place, half a character, a NUL and a draw of the other odd values. Then a few mixtures."""
    for name in usual:
        values = ["\ud800", "a\0b", *dice.sample(ODD, DRAWN)]
        yield from ({name: value} for value in values if not (name == "via" and callable(value)))
    for _ in range(3):
        yield {name: dice.choice(ODD) for name in dice.sample(sorted(usual.keys() - {"via"}), min(2, len(usual)))}


def faults_of(method, usual, dice):
    """Other exceptions, and the errors that stand for a crash of the gateway or its database."""
    for odd in variations(usual, dice):
        try:
            method(**usual | odd)
        except onplan.OnplanError as error:
            if isinstance(error, onplan.StoreError) or "onplan failed" in str(error):
                yield method.__name__, list(odd), ascii(error)[:150]
        except Exception as error:  # noqa: BLE001
            yield method.__name__, list(odd), ascii(error)[:150]


def test_the_tables_cover_every_public_argument():
    for kind, calls in ((onplan.Client, client_calls(None, None)), (onplan.Session, SESSION_CALLS)):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            taken = inspect.signature(method).parameters.keys() - {"self", "options"}
            assert name.startswith("_") or taken <= calls.get(name, {}).keys(), name


@pytest.mark.parametrize("mode", ["local", pytest.param("proxy", marks=pytest.mark.external), "sdk"])
def test_any_argument_gives_a_result_or_an_onplan_error(installation, mode, request):
    if mode == "proxy":
        installation.configure(database_url=request.getfixturevalue("cluster").new_url())
    if mode == "local":
        client, other = installation.client(), installation.client(agent="other")
    else:
        served = Served(installation)
        client = served.client(new_key(installation, "bot", "admin"), mode)
        other = served.client(new_key(installation, "other", "agent"))
    bystander, dice = other.session(unplanned="ask"), random.Random(7)
    hold = bystander.check("app__send").hold_id
    session = client.session()
    session.start_plan(READ)
    methods = [(getattr(session, name), usual) for name, usual in SESSION_CALLS.items()]
    if mode != "sdk":  # the client's own methods are those of `proxy`
        calls = client_calls(client.get_intent_token(READ), hold)
        methods += [(getattr(client, name), usual) for name, usual in calls.items()]
    faults = []
    for method, usual in methods:
        faults += faults_of(method, usual, dice)
        assert bystander.dispatch("app__read").text == "{}"
    assert not faults, "\n".join(sorted(set(map(str, faults))))
    installation.cli("audit", "verify")


def test_any_option_gives_a_client_or_an_onplan_error(installation):
    def open_client(**options):
        with onplan.Client(**options) as client:
            client.plan_tool()

    # No request is made, so this address is never reached.
    remote = {"config": None, "url": "http://127.0.0.1:1", "api_key": "k", "mode": None, "agent": "bot", **IDENTITY}
    callbacks = dict.fromkeys(("sampling", "elicitation", "roots", "trace", "checks"))
    callbacks |= {"sampling_tools": False, "url_elicitation": len, "elicitation_complete": None}
    faults = list(faults_of(open_client, remote | callbacks, random.Random(7)))
    assert not faults, "\n".join(sorted(set(map(str, faults))))


def test_half_a_character_in_an_answer_is_named_and_the_hold_waits_on(installation):
    client = installation.client()
    hold = client.session(unplanned="ask").check("app__send").hold_id
    with pytest.raises(onplan.ConfigError, match="`reason` is not valid Unicode"):
        client.deny(hold, by="ada", reason="No \ud83d")
    with pytest.raises(onplan.ConfigError, match="`hold_id`"):
        client.approve("\ud83d", by="ada")
    assert "`reason` is not valid Unicode" in installation.fails("deny", hold, "--reason", "caf\udce9")
    assert "at most 2,000" in installation.fails("deny", hold, "--reason", "x" * 2001)
    assert "`--group`" in installation.fails("approve", hold, "--group", "caf\udce9")
    for command in ("holds", "approve", "deny"):
        assert "There is no hold" in installation.fails(command, "h\udce9")
    for command in ("revoke", "stop"):
        assert "`ID` is not valid Unicode" in installation.fails(command, "r\udce9")
    assert [each["id"] for each in installation.json("holds")] == [hold]


def test_any_text_in_a_request_to_the_api_is_answered_in_words(installation):
    served = Served(installation)
    key = new_key(installation, "bot", "admin")
    ticket = {"ticket": "t", "status": "ok", "error_class": None, "result": None, "error": None}
    session = {"run": "job", "token": None, "intent": None, "user": None, "identity": None}
    call = {"name": "app__read", "args": None, "args_problem": None, "server": None, "idempotency_key": None}
    call |= {"request_state": None, "input_responses": None, "pin": None, "capabilities": None}
    bodies = {
        "runs": {"session": session},
        "plans": {"session": session, "steps": READ, "goal": None, "delegate_to": None},
        **{path: {"session": session, **call} for path in ("checks", "calls", "admissions")},
        "refusals": {"session": session, "tool": "t", "args": None, "reason": "denied", "message": "m"},
        "outcomes": ticket,
        "revocations": {"token": "t"},
        "answers": {"hold": "h", "answer": "deny", "reason": None, "by": None, "groups": [], "tenant": None},
    }
    odd = ["\ud800", "a\0b", "é" * 300, {"\ud800": "\0"}, ["\ud800"], {"a": {"b": "\ud800"}}]
    requests = [(path, body | {name: value}) for path, body in bodies.items() for name in body for value in odd]
    requests += [("runs", {"session": session | {name: value}}) for name in session for value in odd]
    replies = [(served.http("POST", f"/v1/{path}", body, key)[0], path, ascii(body)[:400]) for path, body in requests]
    for query in ("user=%00", "user=%ED%A0%80", "identity=%FF", 'capabilities={"\\ud800":1}', "identity=[1]"):
        replies.append((served.http("GET", f"/v1/tools?{query}", None, key)[0], query))
    assert [reply for reply in replies if reply[0] >= 500] == []
