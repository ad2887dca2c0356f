"""The server of docs/servers/attestations.md, on the official SDK, behind every way in."""

import json
import subprocess
import sys
from pathlib import Path

import jwt
import pytest

import onplan
from tests.installation import eventually
from tests.project.test_docs import ROOT, blocks
from tests.server.hosts import LEGACY, MODERN, Host, HttpHost, Served, StdioHost

KEY, START = "onplan/attestation", "eyJ0eXAiOiJvbnBsYW4"
BIG = {"to": "ann", "amount": 2**53 + 1}
PLAN = [{"tool": f"bank__{tool}", "args": "any", "uses": 9} for tool in ("pay", "confirm", "claims")]
TASKS = {"io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}}


def bank(installation, keys):
    """The entry of the documented server, with `keys` in place of its URL."""
    [source] = blocks(ROOT / "docs/servers/attestations.md", "python")
    source = source.replace('"http://127.0.0.1:8750/.well-known/jwks.json"', repr(keys))
    more = (Path(__file__).parent / "more_of_the_bank.py").read_text()
    (file := installation.folder / "bank.py").write_text(source.replace("server.run()", f"{more}\nserver.run()"))
    return {"command": sys.executable, "args": [str(file)], "attest": True}


def jwks(installation):
    return json.loads(installation.cli("keys", "jwks"))


class DirectHost(Host):
    """Speaks to a server with no onplan between."""

    def __init__(self, installation, entry):
        super().__init__(MODERN)
        process = subprocess.Popen([entry["command"], *entry["args"]], stdin=-1, stdout=-1, text=True)
        self.process = installation.open.enter_context(process)
        self.greet()

    def exchange(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def said(self, attestation, arguments, tool="pay"):
        reply = self.ask("tools/call", {"name": tool, "arguments": arguments, "_meta": {KEY: attestation}})
        return reply["error"]["message"] if "error" in reply else reply["result"]["content"][0]["text"]


def test_every_way_in_is_attested_and_no_attestation_is_shown(installation):
    entry, traced = bank(installation, jwks(installation)), []
    installation.configure(
        local_tools={}, mcp_servers={"bank": entry}, tool_name="x_{tool}", policy=[{"effect": "allow"}]
    )
    served = Served(installation)
    key = served.key("bot", "--user", "ada", "--tenant", "acme", "--group", "staff")
    options = {"elicitation": lambda *_: {"action": "accept", "content": {}}}
    clients = [
        installation.client(agent="bot", **options),
        *(served.client(key, m, **options) for m in ("proxy", "sdk")),
    ]
    for client in clients:
        session = client.session()
        token = session.start_plan(PLAN)
        assert session.dispatch("x_pay", BIG).text == f"bot paid {2**53 + 1} to ann"
        assert session.dispatch("bank__pay", {"to": "ann", "amount": "2", "other": 1.0}).text == "bot paid 2 to ann"
        assert session.dispatch("bank__confirm").text == "confirmed"
        assert session.get_prompt("bank__greet", {"who": "Ada"}).text == "Hello Ada"
        assert session.read_resource("bank://rates").text == "1%"
        traced.append(session.dispatch("bank__pay", BIG | {"memo": "leak"}).text)
        assert f'"{KEY}": "[redacted]"' in traced[-1]
        claims = json.loads(session.dispatch("bank__claims").text)
        assert claims["root"] == jwt.decode(token.jwt, options={"verify_signature": False})["root"]
    assert [claims[name] for name in ("sub", "user", "tenant", "reason")] == ["bot", "ada", "acme", "planned"]
    assert claims["call"] == installation.records("decision")[-1]["request_id"] and "staff" not in str(claims)

    for host in (HttpHost(served, key, MODERN), StdioHost(installation, LEGACY, "--agent", "bot")):
        host.declare(PLAN)
        result = host.call("x_pay", BIG, **{KEY: "mine", "onplan/claims": {"sub": "root"}})
        assert result["content"][0]["text"] == f"bot paid {2**53 + 1} to ann"
    logged = eventually(lambda: "got" in (text := (installation.state / "logs/bank.log").read_text()) and text)
    assert START not in logged + str(traced) + "".join(served.log) + installation.cli("audit", "list", "--json")


def test_a_server_refuses_a_call_that_is_direct_altered_replayed_or_for_another_server(installation):
    tools = {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
    installation.show(**tools)
    servers = {name: installation.server(attest=True) for name in ("bank", "mail")}
    served = Served(installation.configure(local_tools={}, mcp_servers=servers))
    server, key = DirectHost(installation, bank(installation, f"{served.url}/.well-known/jwks.json")), served.key("bot")
    client = served.client(key)
    session = client.session()
    token = session.start_plan([{"tool": "bank__pay", "args": "any", "uses": 3}, {"tool": "mail__pay", "args": "any"}])

    def post(path, **body):
        return served.http("POST", f"/v1/{path}", body, key)[1]

    def admit(name="bank__pay"):
        return post("admissions", session={"run": session.run, "token": token.jwt}, name=name, args=BIG)

    first = admit()
    attestation = first["attestation"]
    assert jwt.decode(attestation, jwt.PyJWK(client.jwks()["keys"][0]), ["EdDSA"], audience="bank")["tool"] == "pay"
    assert "has no `onplan/attestation`" in server.said(None, BIG)
    assert server.ask("resources/read", {"uri": "bank://rates"})["error"]["code"] == 403
    for altered in ({"amount": 2**53}, {"memo": ""}, {"unknown": 1}):
        assert "not the ones that onplan allowed" in server.said(attestation, BIG | altered)
    assert "another tool" in server.said(attestation, BIG, "claims")
    assert "another server" in server.said((for_mail := admit("mail__pay"))["attestation"], BIG)
    assert "not an attestation" in server.said(token.jwt, BIG)
    with pytest.raises(onplan.InvalidToken):
        client.invoke("bank", "pay", attestation, BIG)
    assert server.said(attestation, BIG) == f"bot paid {2**53 + 1} to ann"
    assert "used before" in server.said(attestation, BIG)

    # A program gets no second call out of one admission, whatever it tells the gateway.
    again = post("attestations", ticket=first["ticket"], previous=attestation)["attestation"]
    assert "waits for no input" in server.said(again, BIG)
    assert "error" in post("attestations", ticket=for_mail["ticket"], previous=attestation)
    unsent = {"type": "UpstreamError", "message": "Down.", "sent": False}
    assert not post("outcomes", ticket=for_mail["ticket"], status="error", raw="server", error=unsent).get("error")
    assert session.check("mail__pay", BIG).reason == "uses_spent"

    installation.cli("keys", "rotate")
    assert server.said(admit()["attestation"], BIG).startswith("bot paid")
    client.revoke(token)
    assert post("attestations", ticket=first["ticket"], previous=attestation)["error"]["type"] == "TokenRevoked"


def test_only_a_real_allow_is_attested(installation):
    rule = {"id": "trial", "tool": "bank__pay", "when": "args.amount > 5", "effect": "block", "enforce": False}
    servers = {"bank": bank(installation, jwks(installation))}
    client = installation.configure(local_tools={}, mcp_servers=servers, observe=["watched"], policy=[rule]).client()
    watched, session = installation.client(agent="watched").session(), client.session()
    for each in (watched, session):
        each.start_plan(PLAN[:1])
        assert "paid 5" in each.dispatch("bank__pay", {"to": "ann", "amount": 5}).text
        assert "paid 6" in each.dispatch("bank__pay", {"to": "ann", "amount": 6}).text
        assert installation.records("decision")[-1]["unenforced"]
    with pytest.raises(onplan.UpstreamError, match="has no `onplan/attestation`"):
        watched.dispatch("bank__claims")
    session = client.session(unplanned="ask")
    with pytest.raises(onplan.ApprovalRequired) as held:
        session.dispatch("bank__claims")
    client.approve(held.value.decision.hold_id, by="grace")
    claims = json.loads(session.dispatch("bank__claims").text)
    assert (claims["reason"], claims["approvers"], claims["root"]) == ("approved", ["grace"], None)


def test_each_request_of_a_task_is_attested_and_a_clients_own_attestation_is_dropped(installation):
    heard = installation.folder / "heard.jsonl"
    words = ["-c", 'tee -a "$0" | "$1" "$2"', str(heard), sys.executable, str(ROOT / "tests/peers/task_server.py")]
    servers = {name: {"command": "sh", "args": words, "attest": name == "on"} for name in ("on", "off")}
    installation.configure(mcp_servers=servers, policy=[{"effect": "allow"}])
    host, keys = StdioHost(installation, MODERN), jwks(installation)
    arguments, meta = {"result": {"content": [], "structuredContent": {}}}, TASKS | {KEY: "mine"}
    for name in servers:
        task = host.call(f"{name}__count", arguments, **meta)
        assert host.result("tasks/get", {"taskId": task["taskId"], "_meta": meta})["status"] == "completed"

    def sent():
        messages = map(json.loads, heard.read_text().splitlines())
        return [each["params"]["_meta"].get(KEY) for each in messages if each["method"] in ("tools/call", "tasks/get")]

    call, poll, *unattested = eventually(lambda: len(sent()) == 4 and sent())
    first = onplan.verify_call(call, "count", arguments, keys=keys, audience="on")
    later = onplan.verify_call(poll, "0", None, keys=keys, audience="on", method="tasks/get")
    assert (unattested, later["call"]) == ([None, None], first["call"]) and later["jti"] != first["jti"]
