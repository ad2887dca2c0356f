"""Keys that act on behalf of others: one key and one client for all of a service's users, or for a chat's approvers."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import onplan
from tests.console.browser_session import Visitor, new_key
from tests.installation import LEDGER_SERVER, outcome
from tests.server.hosts import Served

ANN, SEND = {"to": "ann"}, {"tool": "app__send", "args": {"to": "ann"}, "uses": 9}


class SaysWho(BaseHTTPRequestHandler):
    """An MCP server whose tools answer with the header that its connection was configured with."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}},
            "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("who", "wipe")]},
            "tools/call": {"content": [{"type": "text", "text": self.headers["X-Owner"]}]},
        }.get(message["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode() if "id" in message else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def crm():
    with ThreadingHTTPServer(("127.0.0.1", 0), SaysWho) as server:
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        yield {"url": url, "per": "user", "headers": {"X-Owner": "${tenant}/${user}"}}
        server.shutdown()


def test_one_client_serves_a_hundred_users(installation, crm):
    rules = [{"effect": "block", "tool": "crm__wipe", "group": "interns"}, {"effect": "allow", "group": "admins"}]
    rules += [{"effect": "allow", "tool": "crm__who"}]
    served = Served(installation.configure(mcp_servers={"crm": crm}, policy=rules))
    client = served.client(served.key("shop", "--on-behalf"))
    expected = {"admins": ("allow", "policy"), "interns": ("block", "policy"), "staff": ("hold", "not_in_plan")}
    users = [(f"user{n // 2}", ("acme", "globex")[n % 2], list(expected)[n % 3]) for n in range(100)]

    def serve(user, tenant, group):
        session = client.session(user=user, tenant=tenant, groups=[group], run="chat", unplanned="ask")
        assert session.dispatch("crm__who", idempotency_key="same").text == f"{tenant}/{user}"
        assert outcome(session.check("crm__wipe")) == expected[group]
        assert ("crm__wipe" in [tool["name"] for tool in session.tools()]) == (group != "interns")
        assert [(hold["user"], hold["tenant"]) for hold in session.holds()] == [(user, tenant)] * (group == "staff")
        return session.run

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(serve, *zip(*users, strict=True)))) == 100
    records = installation.json("audit", "list", "--kind", "decision", "--tool", "crm__who", "--limit", "200")
    assert sorted((r["agent"], r["user"], r["tenant"], *r["groups"]) for r in records) == sorted(
        ("shop", *each) for each in users
    )

    # Under a token the caller is the run's owner, for the service's own key and for a sub-agent's.
    ada = {"user": "ada", "tenant": "acme", "groups": ["interns"]}
    token = client.get_intent_token([{"tool": "crm__who", "uses": 9}, {"tool": "crm__wipe"}], **ada)
    assert [client.invoke("crm", "who", each).text for each in (token, token.intent(0))] == ["acme/ada"] * 2
    with pytest.raises(onplan.Refused) as refused:
        client.invoke("crm", "wipe", token)
    assert refused.value.decision.reason == "policy"
    delegated = client.session(token=token).delegate("clerk", [{"tool": "crm__who"}])
    clerk = served.client(served.key("clerk", "--on-behalf"))
    with pytest.raises(onplan.InvalidToken):
        clerk.session(token=delegated, user="bob")
    assert clerk.session(token=delegated).dispatch("crm__who").text == "acme/ada"

    # Neither a guest of the service nor a user whom a plain key names has such a server.
    plain = served.client(served.key("plain", "--tenant", "acme"))
    assert client.session(tenant="acme").tools() == plain.session(user="ada").tools() == []


def test_each_user_has_their_own_process(installation):
    folder = installation.served
    own = {"command": sys.executable, "args": ["-S", str(LEDGER_SERVER), f"{folder}/${{user}}"], "per": "user"}
    served = Served(installation.configure(mcp_servers={"app": own}, policy=[{"effect": "allow"}], max_owners=2))
    client = served.client(served.key("shop", "--on-behalf"))
    for user in ("ada", "bob", "cy") * 2:
        (folder / user).mkdir(exist_ok=True)
        client.session(user=user, unplanned="ask").dispatch("app__send", {"to": user})
    for user in ("ada", "bob", "cy"):
        lines = (folder / user / "ledger.jsonl").read_text().splitlines()
        assert [json.loads(line)["arguments"] for line in lines] == [{"to": user}] * 2
    assert client.session(user="../ada").tools() == []


@pytest.mark.parametrize("mode", ["proxy", "sdk"])
def test_one_user_reaches_nothing_of_another(installation, mode):
    rules = [{"effect": "block", "tool": "app__pay", "group": "interns"}]
    served = Served(installation.configure(policy=rules, max_pending_holds=1))
    key = served.key("shop", "--on-behalf")
    client, approver = served.client(key, mode), served.client(new_key(installation, "boss"))
    ada = client.session(user="ada", groups=["interns"], run="chat", unplanned="ask")
    token = ada.start_plan([SEND])
    assert ada.dispatch("app__send", ANN, idempotency_key="k").text == json.dumps(ANN)
    held = ada.check("app__write", {"path": "a"})
    assert ada.check("app__write", {"path": "b"}).reason == "too_many_holds"
    assert approver.approve(held.hold_id, always=True)
    assert ada.wait(held.hold_id, 0) == "approved"

    for other in ({"user": "bob"}, {"user": "ada", "tenant": "acme"}, {"user": "shop"}, {}):
        session = client.session(run="chat", unplanned="ask", exposed=True, **other)
        assert (session.token, session.holds()) == (None, [])
        with pytest.raises(onplan.ApprovalRequired):
            session.dispatch("app__send", ANN, idempotency_key="k")
        with pytest.raises(onplan.OnplanError, match="There is no hold"):
            session.wait(held.hold_id, 0)
        assert not session.check("app__write", {"path": "a"})
        if other:
            with pytest.raises(onplan.InvalidToken):
                client.session(token=token, **other)
            with pytest.raises(onplan.OnplanError, match="No token or run"):
                served.client(key, **other).revoke(token)
    with pytest.raises(onplan.InvalidToken):
        client.session(run=client.session(user="ada").run)
    served.client(key, user="bob").revoke("chat")
    client.revoke(client.session(run="chat").run)
    assert ada.check("app__send", ANN)
    assert client.session(user="ada", run="chat").check("app__pay").reason == "policy"

    of_tenant = client.session(user="cy", tenant="acme", run="chat")
    of_tenant.start_plan([SEND, {"tool": "bank__get"}])
    assert of_tenant.dispatch("bank__get", via=lambda: 7) == 7
    client.revoke(of_tenant.run)
    assert of_tenant.check("app__send", ANN).reason == "token_revoked"
    assert [each["user"] for each in installation.records("outcome")].count("cy") == 1


def test_a_key_states_only_what_it_may(installation):
    served = Served(installation.configure(policy=[{"effect": "allow", "group": "admins"}], rate_limit="40/hour"))
    limits = ("--tenant", "acme", "--group", "staff", "--group", "admins")
    key, plain = served.key("shop", "--on-behalf", *limits), served.key("plain", *limits)
    client = served.client(key)
    for beyond in ({"tenant": "globex"}, {"groups": ["staff", "root"]}, {"scopes": ["all"]}, {"user": " "}):
        with pytest.raises(onplan.ConfigError, match=r"The program states|is blank"):
            client.session(**{"user": "ada", **beyond})
    with pytest.raises(onplan.ConfigError, match="states agent="):
        served.client(key, agent="plain").tools()
    for beyond in ({"tenant": "globex"}, {"groups": ["admins"]}, {"groups": []}):
        with pytest.raises(onplan.ConfigError, match="The program states"):
            served.client(plain).session(user="ada", **beyond)
    for stated, is_admin in [({"user": "ada"}, False), ({"user": "ada", "groups": ["admins"]}, True), ({}, True)]:
        assert client.session(unplanned="ask", **stated).check("app__send", ANN).allowed == is_admin
    assert installation.json("holds")[0]["tenant"] == "acme"

    # A ticket is good only with the key whose agent got it.
    session = {"run": "r", "user": "ada", "identity": {"groups": ["admins"]}, "unplanned": "ask"}
    ticket = served.http("POST", "/v1/admissions", {"session": session, "name": "bank__get", "via": True}, key)[1]
    ended = {"ticket": ticket["ticket"], "status": "ok"}
    keys = (served.key("other", "--on-behalf"), plain, key, key)
    assert [served.http("POST", "/v1/outcomes", ended, each)[0] for each in keys] == [400, 400, 200, 400]

    # A narrower key of the same name inherits no more than its own groups.
    installation.cli("keys", "revoke", "shop")
    key = served.key("shop", "--on-behalf", "--tenant", "acme", "--group", "staff")
    assert not served.client(key).session(user="ada", run="r", unplanned="ask").check("app__send", ANN)

    statuses = [served.http("GET", f"/v1/tools?user={user}", key=key)[0] for user in ["eve"] * 41 + ["bob"]]
    assert statuses == [200] * 40 + [429, 200]
    assert [served.http("POST", "/v1/runs", {}, key)[0] for _ in range(41)] == [400] * 40 + [429]
    status, reply, _ = served.http("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}, key)
    assert (status, "cannot say for whom" in reply["error"]["message"]) == (403, True)

    assert "Leave out --user" in installation.fails("keys", "create", "both", "--on-behalf", "--user", "ada")
    installation.sql("""UPDATE api_keys SET body = replace(body, ',"on_behalf":true', '') WHERE name = 'other'""")
    listed = {each["id"]: each["on_behalf"] for each in installation.json("keys", "list")}
    assert listed == {"other": False, "plain": False, "shop": True}


def test_a_bot_carries_a_quorum(installation):
    two = {"effect": "hold", "tool": "app__pay", "approvers": ["finance"], "quorum": 2, "self_approval": False}
    direct = {"id": "direct", "effect": "hold", "on_behalf": False}
    served = Served(installation.configure(policy=[two, direct | {"when": "has(args.to) && args.to == 'far'"}]))
    key = served.key("chat", "--on-behalf", "--role", "approver", "--group", "finance", "--group", "staff")
    bot, cy = served.client(key), served.client(new_key(installation, "cy", groups=("finance",)))
    shop = served.client(served.key("shop", "--on-behalf", "--role", "admin"))
    ada = shop.session(user="ada@example.com", unplanned="ask")
    hold, finance = ada.check("app__pay", ANN).hold_id, {"groups": ["finance"]}

    assert not bot.approve(hold, by="bob", **finance)
    for client, answer, why in [
        (bot, finance, "Name the person"),
        (bot, {"by": "Ada", **finance}, "own agent"),
        (shop, {"by": "dee", **finance}, "shop's own agent"),
        (bot, {"by": "dee", "groups": ["staff"]}, "no such group"),
        (bot, {"by": "dee"}, "no such group"),
        (bot, {"by": "dee", "groups": ["finance", "root"]}, "acts only within"),
        (bot, {"by": "BOB@example.com", **finance}, "already"),
        (served.client(new_key(installation, "bob", groups=("finance",))), {}, "already"),
        (
            served.client(served.key("of-acme", "--on-behalf", "--role", "approver", "--tenant", "acme")),
            {"by": "dee"},
            "no hold",
        ),
    ]:
        with pytest.raises(onplan.OnplanError, match=why):
            client.approve(hold, **answer)
    assert "bob through chat" in installation.cli("holds", hold)
    boss = Visitor(served.port, key=new_key(installation, "boss"))
    assert "bob through chat" in boss.get(f"/holds/{hold}")[1]
    assert bot.approve(hold, by="dee", **finance)
    ada.dispatch("app__pay", ANN)
    answers = installation.records("answer")
    assert sorted((each["by"], each["through"]) for each in answers) == [("bob", "chat"), ("dee", "chat")]
    assert "through the key" in boss.get(f"/record?id={answers[0]['id']}")[1]
    assert '""through"":""chat""' in installation.cli("audit", "export", "--format", "csv")

    # A replay knows how each person answered.
    assert "app__pay" not in installation.cli("policy", "replay")
    (draft := installation.folder / "draft.json").write_text(json.dumps({"policy": [direct | {"id": "new"}]}))
    assert "app__pay" in installation.cli("policy", "replay", "--add", draft)

    # Under `on_behalf: false`, a person's own answer takes the place of the bot's, and still counts once.
    hold = ada.check("app__pay", {"to": "far"}).hold_id
    assert [bot.approve(hold, by=name, **finance) for name in ("cy", "bob")] == [False, False]
    for client in (bot, served.client(new_key(installation, "relay", groups=("finance",)))):
        with pytest.raises(onplan.OnplanError, match="no answer on a person's behalf"):
            client.approve(hold, by="dee", **finance)
    assert cy.approve(hold)
    assert [(each["name"], each["through"]) for each in ada.holds()[-1]["approvers"]] == [("bob", "chat"), ("cy", None)]
    bot.deny(hold, by="dee")
    assert "dee through chat" in installation.cli("holds", hold)

    assert bot.approve(ada.check("app__send", ANN).hold_id, by="dee", always=True)
    assert [(each["by"], each["through"]) for each in installation.json("approvals")] == [("dee", "chat")]
    status, text, _ = Visitor(served.port).post("/sign-in", {"key": key})
    assert (status, "only on behalf of others" in text) == (403, True)


def test_a_run_with_the_name_of_another_revokes_none_of_its_tokens(installation):
    served = Served(installation)
    first, second = (served.client(new_key(installation, name, "agent")) for name in ("first", "second"))
    session = first.session(run="nightly")
    token = session.start_plan([SEND])
    second.session(run="nightly")
    with pytest.raises(onplan.OnplanError, match="No token or run"):
        second.revoke(token.id)
    assert session.check("app__send", ANN)


def test_a_ticket_serves_only_the_key_that_got_it_for_its_user(installation):
    served = Served(installation.configure(local_tools={}, mcp_servers={"app": installation.server(attest=True)}))
    shop, others = served.key("shop", "--on-behalf"), [served.key("mall", "--on-behalf")]
    others.append(served.key("bot", "--user", "ada", "--tenant", "acme"))
    ada = {"user": "ada", "identity": {"tenant": "acme"}, "run": "chat"}
    call = {"session": ada | {"unplanned": "ask"}, "name": "app__read"}
    admitted = served.http("POST", "/v1/admissions", call, shop)[1]
    ticket = {"ticket": admitted["ticket"]}
    for stated in ({"user": "bob"}, {"identity": {"tenant": "other"}}):
        assert served.http("POST", "/v1/rounds", call | ticket | {"session": ada | stated}, shop)[0] == 400
    asking = {"method": "elicitation/create", "params": {"message": "Who?"}, "capabilities": {"elicitation": {}}}
    bodies = {"rounds": call, "attestations": {"previous": admitted["attestation"]}, "questions": asking}
    for path, body in (bodies | {"outcomes": {"status": "ok"}}).items():
        assert [served.http("POST", f"/v1/{path}", body | ticket, key)[0] for key in (*others, shop)] == [400, 400, 200]
