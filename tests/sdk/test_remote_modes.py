"""The SDK's `sdk` and `proxy` modes, and the API below them."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import jsonschema
import jwt
import openapi_spec_validator
import pytest

import onplan
from tests import forked
from tests.console.browser_session import new_key
from tests.installation import eventually, outcome
from tests.server.hosts import MODERN, HttpHost, Served

FIXTURE = Path(__file__).parents[1] / "conformance" / "fixture"
SEND, ANN = {"tool": "app__send", "args": {"to": "ann"}}, {"to": "ann"}
ANY_ECHO = [{"tool": "app__echo", "args": "any", "uses": 9}]
ECHO = {"name": "echo", "description": "Does echo.", "inputSchema": {"type": "object", "properties": {}}}
remote = pytest.mark.parametrize("mode", ["sdk", "proxy"])


@remote
def test_the_whole_sdk_works(installation, mode):
    served = Served(installation.configure(tool_name="x_{tool}"))
    client = served.client(served.key("bot"), mode)
    local = installation.client()
    for listing in ("tools", "prompts", "resources", "resource_templates", "jwks"):
        assert getattr(client, listing)() == getattr(local, listing)()
    assert client.servers()[0]["state"] == "ready"

    session = client.session(user="ada")
    with pytest.raises(onplan.InvalidPlan, match="Did you mean"):
        session.start_plan([{"tool": "x_sned"}])
    token = session.start_plan(
        [{"id": "find", "tool": "bank__get"}, {"tool": "x_send", "args": {"to": {"from": "find"}}}]
    )
    assert jwt.decode(token.jwt, jwt.PyJWK(client.jwks()["keys"][0]), ["EdDSA"])["sub"] == "bot"
    assert [outcome(session.enforce_local("x_send", args)) for args in (ANN, {"cc": 1})] == [
        ("allow", "planned"),
        ("block", "not_in_plan"),
    ]
    assert session.check("x_send", {"to": object()}).reason == "invalid_arguments"
    assert session.dispatch("bank__get", via=lambda: ["ann"]) == ["ann"]
    assert client.invoke("app", "send", token, ANN).text == json.dumps(ANN)
    assert session.read_resource("doc://public/readme").text == "Text of doc://public/readme"
    assert session.get_prompt("x_greet", {"who": "Ada"}).text == "Hello Ada"
    assert client.session(run=session.run).token == token
    assert [(r["status"], r["user"]) for r in installation.records("outcome")] == [("ok", "ada")] * 4
    with pytest.raises(onplan.InvalidToken):
        client.invoke("app", "send", token.jwt[:-4] + "AAAA", ANN)
    client.revoke(token)
    with pytest.raises(onplan.TokenRevoked):
        session.dispatch("x_send", ANN)


@remote
def test_a_failure_keeps_its_kind_and_only_an_unsent_call_is_refunded(installation, mode):
    served = Served(installation)
    session = served.client(served.key("bot"), mode).session()
    session.start_plan([{"tool": "app__echo", "args": "any"}])
    with pytest.raises(onplan.UpstreamError) as failed:
        session.dispatch("app__echo", {"crash": True})
    assert (failed.value.server, failed.value.kind, failed.value.sent) == ("app", "disconnected", True)
    assert session.check("app__echo").reason == "uses_spent"
    served.stop()
    with pytest.raises(onplan.UpstreamError, match="cannot be reached") as failed:
        session.dispatch("app__echo")
    assert (failed.value.sent, len(installation.calls())) == (False, 1)


def test_in_sdk_mode_the_program_calls_its_own_server_if_that_shows_the_pinned_definition(installation):
    served = Served(installation)
    key, own = served.key("bot"), installation.folder / "own"
    own.mkdir()
    (own / "shown.json").write_text(json.dumps({"tools": [{"name": "send", "inputSchema": {}}, ECHO]}))
    server = installation.server()
    config = {"state_dir": own, "mcp_servers": {"app": {**server, "args": [*server["args"][:-1], str(own)]}}}
    with onplan.Client(config, url=served.url, api_key=key) as client:
        session = client.session()
        session.start_plan([SEND, *ANY_ECHO, {"tool": "app__pay"}])
        session.dispatch("app__echo")
        assert outcome(session.check("app__send", ANN)) == ("block", "tool_changed")
        with pytest.raises(onplan.UpstreamError) as failed:
            session.dispatch("app__pay")
        assert not failed.value.sent
        assert client.session(mode="proxy", run=session.run).dispatch("app__pay").text == "{}"
    assert [call["name"] for call in installation.calls()] == ["pay"]
    assert [json.loads(line)["name"] for line in (own / "ledger.jsonl").read_text().splitlines()] == ["echo"]
    assert not (own / "keys.json").exists()


@remote
@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_server_s_question_reaches_the_callback(installation, mode, era):
    served = Served(installation.configure(mcp_servers={"f": {"command": sys.executable, "args": [str(FIXTURE), era]}}))
    asked = []

    async def elicit(server, params):
        asked.append(server)
        return {"action": "accept", "content": {"username": "ada", "email": "ada@example.com"}}

    async def main():
        config = installation.file if mode == "sdk" else None
        async with onplan.AsyncClient(config, url=served.url, api_key=served.key("bot"), elicitation=elicit) as client:
            session = client.session()
            await session.start_plan([{"tool": "f__test_elicitation", "args": "any"}])
            return await session.dispatch("f__test_elicitation", {"message": "Who?"})

    assert "ada@example.com" in asyncio.run(main()).text
    assert (asked, len(installation.records("decision")), len(installation.records("outcome"))) == (["f"], 1, 1)


def test_identity_comes_from_the_key(installation):
    rules = [{"effect": "block", "group": "contractors"}, {"effect": "allow"}]
    served = Served(installation.configure(policy=rules))
    own = {"user": "ada", "tenant": "acme", "groups": ["staff", "dev"], "scopes": ["mail"]}
    key, nameless = new_key(installation, "bot", "agent", **own), new_key(installation, "plain", "agent")
    others = [("user", "bo"), ("tenant", "rival"), ("scopes", ["admin"])]
    others += [("groups", groups) for groups in (["contractors"], ["staff"], [*own["groups"], "contractors"])]
    for mode in ("proxy", "sdk"):
        client = served.client(key, mode)
        for part, value in [*others, ("groups", [])]:
            with pytest.raises(onplan.ConfigError, match=f"states {part}=.*leave out `{part}=`"):
                client.session(unplanned="ask", **{part: value}).dispatch("app__send", ANN)
    token = client.get_intent_token([SEND])
    for part, value in [*others, ("agent", "other")]:
        stating = served.client(key, **{part: value})
        for attempt in (stating.session, stating.tools, partial(stating.invoke, "app", "send", token, ANN)):
            with pytest.raises(onplan.ConfigError, match=f"states {part}="):
                attempt()

    async def never_awaited():
        async with onplan.AsyncClient(url=served.url, api_key=nameless) as twin:
            await twin.session(groups=["contractors"], unplanned="ask").dispatch("app__send", ANN)

    with pytest.raises(onplan.ConfigError, match="has no groups"):
        asyncio.run(never_awaited())
    with pytest.raises(onplan.ConfigError, match="`tenant` takes"):
        installation.client().session(tenant="")
    assert installation.calls() == []

    agreeing = served.client(key, agent="bot", **own | {"groups": ["dev", "staff"]})
    assert agreeing.tools()
    agreeing.session(unplanned="ask").dispatch("app__send", ANN)
    served.client(nameless).session(user="bo", unplanned="ask").dispatch("app__send", ANN)
    assert [(each["agent"], each["user"]) for each in installation.records("decision")] == [
        ("bot", "ada"),
        ("plain", "bo"),
    ]


def test_one_caller_cannot_use_another_s_run_or_token(installation):
    served = Served(installation)
    lead, helper, stranger = (served.client(served.key(name)) for name in ("lead", "helper", "stranger"))
    session = lead.session()
    task = session.start_plan([{**SEND, "uses": 2}])
    granted = session.delegate("helper", [SEND])
    for attempt in (
        lambda: stranger.session(run=session.run),
        lambda: stranger.session(token=task),
        lambda: stranger.invoke("app", "send", granted, ANN),
        lambda: lead.session(token=granted),
        lambda: helper.session(run=session.run),
    ):
        with pytest.raises(onplan.InvalidToken):
            attempt()
    for client, target in [(stranger, task), (stranger, session.run), (helper, task)]:
        with pytest.raises(onplan.OnplanError, match="No token or run"):
            client.revoke(target)
    helper.session(token=granted.jwt).dispatch("app__send", ANN)
    assert len(installation.calls()) == 1


@pytest.mark.parametrize("mode", ["local", "sdk", "proxy"])
def test_a_repeat_of_an_idempotency_key_gets_the_first_result_and_runs_nothing(installation, mode):
    served = Served(installation)
    client = installation.client() if mode == "local" else served.client(served.key("bot"), mode)
    session, args = client.session(), {"until": "go", "result": {"content": [], "n": 2**70}}
    session.start_plan([{"tool": "app__echo", "args": "any"}])
    with ThreadPoolExecutor(8) as pool:
        racing = [pool.submit(session.dispatch, "app__echo", args, idempotency_key="k") for _ in range(8)]
        eventually(installation.calls)
        (installation.served / "go").touch()
    assert [each.result().raw for each in racing] == [args["result"]] * 8
    later = client.session()
    assert later.dispatch("app__echo", args, idempotency_key="k").raw == args["result"]
    later.start_plan(ANY_ECHO)
    assert later.check("app__echo").reason == "unvouched_plan"  # the repeat exposed it
    with pytest.raises(onplan.ConfigError, match="another call"):
        session.dispatch("app__echo", {}, idempotency_key="k")
    assert len(installation.calls()) == 1


def test_a_repeat_gets_no_result_after_a_revocation_a_stop_or_a_block(installation):
    client = installation.client()
    revoked, stopped = client.session(), client.session(unplanned="ask")
    token = revoked.start_plan([SEND])
    first = revoked.dispatch("app__send", ANN, idempotency_key="k")
    client.revoke(token)
    installation.cli("stop", stopped.run)
    assert client.session().dispatch("app__send", ANN, idempotency_key="k") == first
    blocked = installation.configure(policy=[{"effect": "block", "args": ANN}]).session()
    for session, error in [
        (revoked, onplan.TokenRevoked),
        (stopped, onplan.TokenRevoked),
        (blocked, onplan.PolicyBlocked),
    ]:
        with pytest.raises(error, match="may have run"):
            session.dispatch("app__send", ANN, idempotency_key="k")
    assert (len(installation.calls()), len(installation.records("repeat"))) == (1, 1)


def test_a_keyed_call_outlives_its_connection_and_the_gateway_and_is_its_caller_s_alone(installation):
    served = Served(installation.configure(policy=[{"effect": "allow"}]))
    key = served.key("bot")
    host = HttpHost(served, key, MODERN)
    params = {"name": "app__echo", "arguments": {"until": "go"}, "_meta": {"onplan/idempotency-key": "k"}}
    message = host.message("tools/call", params)
    with closing(served.connect()) as lost:
        usual = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        lost.request("POST", "/mcp", json.dumps(message), usual | host.headers_for(message))
        eventually(installation.calls)
    host.tools()
    (installation.served / "go").touch()
    served.stop()
    served = Served(installation)
    assert HttpHost(served, key).result("tools/call", params)["content"][0]["text"] == '{"until": "go"}'
    assert len(installation.calls()) == 1
    HttpHost(served, served.key("other")).result("tools/call", params)
    assert len(installation.calls()) == 2


def test_the_api_does_what_its_description_says(installation):
    served = Served(installation.configure(app={"attest": True}))
    agent, approver = served.key("bot"), served.key("ada", "--role", "approver")
    described, seen = served.http("GET", "/v1/openapi.json")[1], set()
    openapi_spec_validator.validate(described)
    assert described == json.loads(forked.run(["openapi"]).stdout)
    operations = {(verb, path): each for path, verbs in described["paths"].items() for verb, each in verbs.items()}
    assert len({each["operationId"] for each in operations.values()}) == len(operations)
    # Closed, so that a field which the description lacks is a failure.
    schemas = {
        name: {"additionalProperties": False, **each} for name, each in described["components"]["schemas"].items()
    }

    def require_fit(value, part):
        if "$ref" in part:
            part = described["components"]["responses"][part["$ref"].rpartition("/")[2]]
        schema = {**part["content"]["application/json"]["schema"], "components": {"schemas": schemas}}
        jsonschema.Draft202012Validator(schema).validate(value)

    def api(path, body=None, key=agent, **headers):
        method = "get" if body is None else "post"
        status, reply, _ = served.http(method.upper(), path, body, key, headers)
        require_fit(reply, operations[method, path]["responses"][str(status)])
        if status == 200:
            seen.add((method, path))
            if body is not None:
                require_fit(body, operations[method, path]["requestBody"])
        return status, reply

    session = {"session": {"run": "job", "unplanned": "ask"}}
    call = {**session, "name": "app__send", "args": ANN}
    assert api("/v1/runs", session) == (200, {"run": "job", "plan": None, "enforce": True})
    assert api("/v1/plans", {**session, "steps": [{"tool": "nothing"}]})[0] == 422
    assert api("/v1/plans", {**session, "steps": [{"tool": "app__read"}]})[0] == 200
    planned = api("/v1/runs/tools", {**session, "format": "gemini", "planned": True})[1]
    assert ([tool["name"] for tool in planned["tools"]], planned["warnings"]) == (["app__read"], [])
    listed = api("/v1/runs/tools", {"session": {}, "format": "openai"})[1]
    assert listed["tools"] == served.client(agent).tools("openai")
    assert {api("/v1/runs/tools", {**session, "format": each})[0] for each in ("mcp", "anthropic", "portable")} == {200}
    assert api("/v1/runs/tools", {**session, "format": "open-ai"})[0] == 400
    assert api("/v1/plan-tool", {"format": "openai-responses", "strict": True})[1]["strict"] is True
    assert api("/v1/calls", {**call, "typo": 1})[0] == 400
    assert api("/v1/calls", call)[0] == 409
    hold = api("/v1/checks", call)[1]["hold_id"]
    assert [each["id"] for each in api("/v1/holds", key=approver)[1]] == [hold]
    assert [each["id"] for each in api("/v1/runs/holds", session)[1]] == [hold]
    assert api("/v1/runs/waits", {**session, "hold": hold, "timeout": 0}) == (200, {"state": "pending"})
    assert [api("/v1/answers", {"hold": hold, "answer": "approve"}, key)[0] for key in (agent, approver)] == [403, 200]
    assert [api("/v1/calls", call, **{"Idempotency-Key": "k"})[0] for _ in range(2)] == [200, 200]
    admitted = api("/v1/admissions", {**session, "name": "app__read"})[1]
    ticket = admitted["ticket"]
    assert [api("/v1/rounds", {**session, "name": "app__read", "ticket": t})[0] for t in (ticket, "x")] == [200, 400]
    assert api("/v1/attestations", {"ticket": ticket, "previous": admitted["attestation"]})[0] == 200
    assert [api("/v1/outcomes", {"ticket": ticket, "status": "ok"})[0] for _ in range(2)] == [200, 400]
    asking = {"method": "elicitation/create", "params": {"message": "Who?"}, "capabilities": {"elicitation": {}}}
    assert api("/v1/questions", {**asking, "ticket": ticket}) == (200, {"params": {"message": "Who?"}})
    assert api("/v1/questions", {**asking, "ticket": "x"})[0] == 400
    assert len(api("/v1/pins", {"definitions": [{"name": "read"}]})[1]["pins"]) == 1
    again = api("/v1/checks", call)[1]["hold_id"]
    assert api("/v1/answers", {"hold": again, "answer": "approve", "always": True}, approver)[0] == 200
    [standing] = api("/v1/approvals", key=approver)[1]
    assert api("/v1/approvals/revocations", {"id": standing["id"]}, approver)[0] == 200
    assert api("/v1/tasks", {**session, "steps": [], "message": "m1"})[0] == 200
    assert [task["message"] for task in api("/v1/runs/conversation", session)[1]["tasks"]] == [None, "m1"]
    pay = {"name": "pay", "inputSchema": {"type": "object", "properties": {"amount": {"type": "integer"}}}}
    guard, steps = {**session, "functions": [pay], "group": "bank"}, [{"tool": "pay", "args": {"amount": "5"}}]
    assert api("/v1/guard/arguments", {**guard, "name": "pay", "args": {"amount": "5"}})[1]["args"] == {"amount": 5}
    checked = api("/v1/guard/plans", {**guard, "steps": {"steps": steps}})[1]["steps"]["steps"]
    assert checked == [{"tool": "bank__pay", "args": {"amount": 5}}]
    asked = api("/v1/guard/tasks", {**guard, "text": "Pay 5", "earlier": ["Not known to be the user's"]})[1]["ask"]
    assert [each["content"] for each in asked["messages"][1:]] == ["Pay 5"]
    assert api("/v1/guard/tasks", {**guard, "text": "Pay 5", "answer": "No plan", "attempts": 2})[1]["problem"]
    assert api("/v1/guard/instructions", guard)[1]["unplanned"]
    refusal = {**session, "tool": "declare_plan", "reason": "not_in_plan", "message": "No."}
    assert api("/v1/refusals", refusal)[1]["enforced"]
    assert api("/v1/revocations", {"token": "job"})[0] == 200
    assert {api(f"/v1/{what}")[0] for what in ("tools", "prompts", "resources", "templates", "servers")} == {200}
    assert {api(path, key=None)[0] for path in ("/.well-known/jwks.json", "/v1/openapi.json")} == {200}
    assert [api("/v1/tools", key=None)[0], api("/v1/calls", call)[0]] == [401, 403]
    assert api("/v1/runs", session, **{"Content-Type": "text/plain"})[0] == 415
    # These need a server that announces things: see test_server_features.py.
    seen |= {("post", f"/v1/{path}") for path in ("subscriptions", "subscriptions/checks", "elicitations/waits")}
    assert (seen, len(installation.calls())) == (set(operations), 1)


@pytest.mark.parametrize(
    "options",
    [{"url": "127.0.0.1:1", "api_key": "k"}, {"url": "http://127.0.0.1:1"}, {"api_key": "k"}]
    + [{"url": "http://127.0.0.1:1", "api_key": "k", "mode": mode} for mode in ("sdk", "local", "other")],
)
def test_a_mode_needs_its_parts(options):
    with pytest.raises(onplan.ConfigError):
        onplan.Client(**options)


def test_a_gateway_does_not_take_its_own_folder_for_that_of_a_program(installation):
    served = Served(
        installation.configure(mcp_servers={}, policy=[{"effect": "block", "args": {"path": {"under": "/secret"}}}])
    )
    session = served.client(served.key("bot"), "sdk").session(unplanned="ask")
    assert [session.check("bank__get_file", {"path": path}).allowed for path in ("k", "/srv/k")] == [False, True]
