"""Every message that onplan sends is valid under the official schema of its revision."""

import json

import jsonschema_rs
import pytest

from tests.upstream.harness import MODERN, REVISIONS, eventually

ANSWERS = {
    "roots": {"roots": [{"uri": "file:///work"}]},
    "sampling": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "hi"}},
    "elicitation": {"action": "decline"},
}


def answering(name):
    async def callback(server, params):
        return ANSWERS[name]

    return callback


@pytest.fixture
def validate(revision, vectors):
    schema = json.loads((vectors / "mcp" / f"{revision}.schema.json").read_text())
    section = "$defs" if "$defs" in schema else "definitions"
    return lambda name, value: jsonschema_rs.validate({**schema, "$ref": f"#/{section}/{name}"}, value)


@pytest.mark.parametrize("revision", REVISIONS)
def test_what_is_sent_fits_the_schema(faulty_server, bare_upstream, validate, revision):
    pages = {"prompts/list": {"first": {"prompts": [], "nextCursor": "2"}, "2": {"prompts": []}}}
    capabilities = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}
    peer = faulty_server(revision=revision, capabilities=capabilities, pages=pages)
    traced = []
    client = bare_upstream(
        {**peer.config, "protocol": revision},
        callbacks={name: answering(name) for name in ANSWERS},
        trace=lambda server, direction, message: traced.append((direction, message)),
    )
    client.call("progress", {"steps": [1]}, on_progress=lambda _: None)
    for method in ("roots/list", "sampling/createMessage", "elicitation/create"):
        client.call("ask", {"method": method, "params": {}})
    if revision != MODERN:
        for method in ("ping", "made/up"):
            client.call("ask", {"method": method, "params": {}})
    client.request("resources/read", {"uri": "file:///a"}).exception()
    client.request("prompts/get", {"name": "p", "arguments": {"a": "b"}}).exception()
    client.begin("hang")
    eventually(lambda: peer.calls("hang"))
    client.close()

    sent = peer.noted("message")
    assert sent == [message for direction, message in traced if direction == "send"]
    assert {"notifications/cancelled", "resources/read", "resources/templates/list"} <= set(peer.methods())
    for message in sent:
        validate("JSONRPCMessage", message)
        if "method" in message:
            validate("ClientRequest" if "id" in message else "ClientNotification", message)
        elif "result" in message:
            validate("ClientResult", message["result"])
