"""Subscriptions, URL elicitation and sampling with tools, in each mode, against a server on the official SDK."""

import asyncio
import json
import sys
import threading
from contextlib import closing
from pathlib import Path
from queue import Queue

import jsonschema
import pytest

import onplan
from tests.installation import eventually
from tests.server.hosts import Served

NOTEBOOK = Path(__file__).parents[1] / "peers" / "notebook_server.py"
ERAS = {"old": "2025-11-25", "new": "2026-07-28"}
TODAY, OTHER, PRIVATE = "note://today", "note://other", "note://private"
RULES = [{"effect": "block", "resource": [PRIVATE, f"{TODAY}/hidden"]}, {"effect": "allow"}]
SECRET = "made-up-secret-0123456789"
ACCEPT = {"action": "accept"}
USE = {"type": "tool_use", "id": "u1", "name": "look_up", "input": {}}


def configure(installation, *names):
    server = {"command": sys.executable, "args": [str(NOTEBOOK)], "sampling": {"max_tokens": 500}}
    servers = {name: {**server, "protocol": ERAS[name], "env": {"API_TOKEN": SECRET}} for name in names}
    return installation.configure(mcp_servers=servers, policy=RULES, tool_name="{server}_{tool}")


def caller(client, server):
    session = client.session(unplanned="ask")
    return lambda name, **args: json.loads(session.dispatch(f"{server}__{name}", args).text)


class Person:
    """Answers a client's callbacks."""

    def __init__(self):
        self.asked, self.completed, self.on_visit = [], Queue(), lambda params: ACCEPT

    def options(self):
        def visit(server, params):
            self.asked.append(params)
            return self.on_visit(params)

        async def sample(server, params):
            self.asked.append(params)
            return {"role": "assistant", "model": "m", "content": [USE], "stopReason": "toolUse"}

        return {
            "url_elicitation": visit,
            "elicitation_complete": lambda *visit: self.completed.put(visit),
            "sampling": sample,
            "sampling_tools": True,
        }


@pytest.mark.parametrize("mode", ["local", "sdk", "proxy"])
def test_a_program_has_all_three_with_servers_of_both_eras(installation, mode, caplog):
    configure(installation, *ERAS)
    person = Person()
    if mode == "local":
        client = installation.client(**person.options())
    else:
        served = Served(installation)
        key = served.key("bot")
        client = served.client(key, mode, **person.options())
    for server in ERAS:  # a tool's short name is known once its server has listed it
        assert caller(client, server)("watched") == []
    for server in ERAS:
        check_questions(client, server, person)
        check_subscriptions(client, server)
    check_legacy_visits(installation, client, person)
    refused = [record["reason"] for record in installation.records("decision") if record["type"] == "resource"]
    assert refused == ["policy", "token_revoked"] * 2
    assert "`on_update` callback raised ZeroDivisionError" in caplog.text
    for server in ERAS:
        check_revocation_between_rounds(installation, client, server, person)

    if mode == "proxy":
        check_routes(served, key, client)

    check_restart(client, "new" if mode == "local" else "old")

    subscription = client.session().subscribe(TODAY, print, "old")
    client.close()
    assert (subscription.active, subscription.error) == (False, None)
    subscription.close()


def check_questions(client, server, person):
    call = caller(client, server)
    assert call("declared") == {"sampling": {"tools": {}}, "elicitation": {"url": {}}}
    assert call("sample", tool="look_up")["content"] == [USE]
    assert (person.asked[-1]["tools"][0]["name"], person.asked[-1]["maxTokens"]) == ("look_up", 500)
    assert call("visit", id="v1" if server == "old" else None, url=f"https://example.com/{SECRET}") == ACCEPT
    assert person.asked[-1]["url"].startswith("https://example.com/")
    assert SECRET not in person.asked[-1]["url"]
    person.asked.clear()
    other = "new" if server == "old" else "old"
    for tool in ("declare_plan", f"{other}_touch", f"mcp__onplan__{other}__touch"):
        with pytest.raises(onplan.UpstreamError, match="not the server's own"):
            call("sample", tool=tool)
    with pytest.raises(onplan.UpstreamError, match="must start with https"):
        call("visit", id="v2", url="file:///notes")
    assert not person.asked


def check_revocation_between_rounds(installation, client, server, person):
    session = client.session()
    token = session.start_plan([{"tool": f"{server}__visit", "args": "any"}])
    person.on_visit = lambda params: client.revoke(token) or ACCEPT
    with pytest.raises(onplan.TokenRevoked):
        session.dispatch(f"{server}__visit", {"id": "v9" if server == "old" else None, "url": "https://example.com/"})
    allowed, stopped = installation.records("decision")[-2:]
    assert (stopped["reason"], stopped["request_id"]) == ("token_revoked", allowed["request_id"])
    person.on_visit = lambda params: ACCEPT


def check_subscriptions(client, server):
    call, session, heard = caller(client, server), client.session(), Queue()
    token = session.start_plan([{"tool": f"{server}__watched"}])
    with pytest.raises(onplan.PolicyBlocked):
        session.subscribe(PRIVATE, heard.put, server)
    stuck, release = Queue(), threading.Event()
    with (
        session.subscribe(OTHER, lambda uri: (stuck.put(uri), release.wait(), 1 / 0), server),
        session.subscribe(TODAY, print, server) as twin,
    ):
        subscription = session.subscribe(TODAY, heard.put, server)
        twin.close()
        call("touch", uris=[OTHER])
        assert stuck.get(timeout=30) == OTHER
        call("touch", uris=[*[OTHER] * 20, f"{TODAY}/hidden", TODAY])
        assert heard.get(timeout=30) == TODAY
        if server == "old":  # the official SDK announces a part only to a legacy client
            call("touch", uris=[f"{TODAY}/{SECRET}"])
            assert SECRET not in (part := heard.get(timeout=30))
            assert part.startswith(f"{TODAY}/")
        assert stuck.empty()
        release.set()
        assert stuck.get(timeout=30) == OTHER
    eventually(lambda: call("watched") == [TODAY])
    client.revoke(token)
    call("touch", uris=[TODAY])
    eventually(lambda: not subscription.active)
    assert isinstance(subscription.error, onplan.TokenRevoked)
    eventually(lambda: call("watched") == [])
    assert heard.empty()


def check_legacy_visits(installation, client, person):
    call, session = caller(client, "old"), client.session()
    for visit in ("unknown", "v1", "v1"):
        call("complete", id=visit)
    assert person.completed.get(timeout=30) == ("old", "v1")

    def finish(params):
        call("complete", id=params["elicitationId"])
        assert person.completed.get(timeout=30) == ("old", "v3")
        return ACCEPT

    person.on_visit = finish
    session.start_plan([{"tool": "old__needs_visit", "args": {"id": visit}} for visit in ("v3", "v4")])
    assert not session.dispatch("old__needs_visit", {"id": "v3"}).is_error
    assert [each["status"] for each in installation.records("outcome") if each["tool"] == "old__needs_visit"] == ["ok"]
    person.on_visit = lambda params: {"action": "decline"}
    with pytest.raises(onplan.UpstreamError, match="the user declined"):
        session.dispatch("old__needs_visit", {"id": "v4"})


def check_restart(client, server):
    call, heard = caller(client, server), Queue()
    with client.session().subscribe(TODAY, heard.put, server):
        with pytest.raises(onplan.UpstreamError):
            call("crash")
        eventually(lambda: call("touch", uris=[TODAY]))
        assert heard.get(timeout=30) == TODAY


def check_routes(served, key, client):
    """The replies fit the OpenAPI description, and a visit's completion is its caller's alone."""
    described = served.http("GET", "/v1/openapi.json")[1]

    def fitting(path, value, media="application/json"):
        schema = described["paths"][path]["post"]["responses"]["200"]["content"][media]["schema"]
        jsonschema.Draft202012Validator({**schema, "components": described["components"]}).validate(value)
        return value

    def post(path, body, key=key):
        status, reply, _ = served.http("POST", path, body, key)
        return fitting(path, reply) if status == 200 else status

    token = client.get_intent_token([{"tool": "old__watched"}])
    watch = {"session": {"token": token.jwt}, "uri": TODAY, "server": "new"}
    assert post("/v1/subscriptions", {**watch, "uri": PRIVATE}) == 403
    assert post("/v1/subscriptions/checks", {**watch, "updated": [TODAY, f"{TODAY}/hidden"]})["updated"] == [TODAY]
    with closing(served.connect()) as connection:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        connection.request("POST", "/v1/subscriptions", json.dumps(watch), headers)
        lines = (line for line in connection.getresponse() if line.startswith(b"data: "))
        events = (fitting("/v1/subscriptions", json.loads(line[6:]), "text/event-stream") for line in lines)
        assert next(events) == {"updated": []}
        client.revoke(token)
        caller(client, "new")("touch", uris=[TODAY])
        assert [event["error"]["type"] for event in events] == ["TokenRevoked"]

    wait, other = (
        {"session": {"run": "job"}, "server": "old", "elicitation_id": "v3", "timeout": 0},
        served.key("other"),
    )
    own = {**wait, "capabilities": {"sampling": {"tools": {}}, "elicitation": {"url": {}}}}
    assert post("/v1/elicitations/waits", own) == {"complete": True}
    assert post("/v1/elicitations/waits", own, other) == {"complete": False}
    assert post("/v1/elicitations/waits", {**own, "capabilities": None}) == 400


def test_callbacks_that_do_not_ask_for_more_get_nothing_new(installation):
    asked = []
    options = dict.fromkeys(("sampling", "elicitation"), lambda *question: asked.append(question))
    call = caller(configure(installation, "old").client(**options), "old")
    assert call("declared") == {"sampling": {}, "elicitation": {}}
    for tool in ("visit", "sample", "needs_visit"):
        with pytest.raises(onplan.UpstreamError) as failed:
            call(tool, id="v1", tool="look_up")
    assert (failed.value.code, asked) == (-32042, [])
    for alone in ({"sampling_tools": True}, {"elicitation_complete": print}):
        with pytest.raises(onplan.ConfigError, match="needs"):
            installation.client(**alone)


def test_a_subscription_is_held_like_a_read_exposes_nothing_and_ends_when_its_run_is_stopped(installation):
    server = {"command": sys.executable, "args": [str(NOTEBOOK)]}
    rules = [{"effect": "hold", "resource": OTHER}, {"effect": "allow", "tool": "notes__touch"}]
    client = installation.configure(mcp_servers={"notes": server, "app": installation.server()}, policy=rules).client()
    call, session, heard = caller(client, "notes"), client.session(unplanned="ask"), Queue()
    with pytest.raises(onplan.ConfigError, match="announces no updates"):
        session.subscribe("doc://public/readme", heard.put)
    with pytest.raises(onplan.ApprovalRequired) as held:
        session.subscribe(OTHER, heard.put)
    client.approve(held.value.decision.hold_id, by="ada")
    subscription = session.subscribe(OTHER, heard.put)
    call("touch", uris=[OTHER])
    assert heard.get(timeout=30) == OTHER

    session.start_plan([{"tool": "app__send"}])
    assert session.check("app__send").reason == "planned"
    installation.cli("stop", session.run)
    call("touch", uris=[OTHER])
    eventually(lambda: not subscription.active)
    assert ("stopped this run" in str(subscription.error), heard.empty()) == (True, True)


def test_an_async_subscription_outlasts_its_gateway_and_ends_with_its_key(installation):
    served = Served(configure(installation, "new"))
    key = served.key("bot")

    async def main():
        async with onplan.AsyncClient(url=served.url, api_key=key) as client:
            session, heard = client.session(), asyncio.Queue()

            async def read(uri):
                heard.put_nowait((await session.read_resource(uri)).text)

            subscription = await session.subscribe(TODAY, read)
            served.stop()
            Served(installation, "--port", str(served.port))
            assert await asyncio.wait_for(heard.get(), 60) == "A note"
            installation.cli("keys", "revoke", "bot")
            await asyncio.to_thread(eventually, lambda: not subscription.active)
            assert isinstance(subscription.error, onplan.ConfigError)

    asyncio.run(main())
