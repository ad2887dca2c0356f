"""Who may see and do what in the console."""

import csv
import json
import re
import time
from types import SimpleNamespace

import pytest

from onplan.config import load_config
from onplan.console.sign_in import LINK_SECONDS, one_time_link
from onplan.core.holds import Approver
from onplan.mediator.state.installation import Installation
from tests.console.browser_session import Visitor, new_key
from tests.server.hosts import Process, Served

PAGES = ("/", "/runs", "/servers", "/audit", "/record?id=1", "/export", "/pulse")


@pytest.fixture
def served(installation):
    return Served(installation)


def held(installation, **identity):
    session = installation.session(unplanned="ask", exposed=True, **identity)
    token = session.start_plan([{"tool": "app__read", "args": "any"}])
    hold = session.check("app__send", {"to": f"secret-of-{identity.get('tenant')}"}).hold_id
    return SimpleNamespace(hold=hold, run=session.run, plan=token.id)


def test_an_agent_s_key_opens_nothing(installation, served):
    installation.configure(auth={"anonymous": True})
    call, key, stranger = held(installation), new_key(installation, "bot", "agent"), Visitor(served.port)
    assert [stranger.post("/sign-in", body)[0] for body in ({"key": key}, {"key": "x"}, {}, b"{")] == [
        403,
        401,
        401,
        400,
    ]
    for path in (*PAGES, f"/holds/{call.hold}", f"/hold.json?id={call.hold}", f"/run?id={call.run}"):
        status, text, _ = stranger.get(path, Authorization=f"Bearer {key}")
        assert (status, "secret-of" in text) == (401, False)
    assert stranger.post("/act", {"action": "approve", "hold": call.hold}, Authorization=f"Bearer {key}")[0] == 401
    assert installation.records("answer") == []


def test_another_site_cannot_act_with_the_cookie(installation, served):
    approval = {"action": "approve", "hold": held(installation).hold}
    ann, bob = (Visitor(served.port, key=new_key(installation, name)) for name in ("ann", "bob"))
    for forged in (
        {"Onplan_Proof": ""},
        {"Onplan_Proof": bob.headers["Onplan-Proof"]},
        {"Origin": "https://evil.example"},
        {"Host": "evil.example"},
    ):
        assert ann.post("/act", approval, **forged)[0] in (403, 421)
    assert ann.get("/act?action=approve")[0] in (404, 405)
    assert ann.post("/act", {**approval, "hold": "x" * 40_000})[0] == 413
    assert installation.records("answer") == []
    headers = ann.get("/")[2]
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"
    assert [ann.post("/act", approval)[0] for _ in range(2)] == [200, 409]


def test_a_link_works_once_and_not_for_long(installation, served, monkeypatch):
    link = installation.cli("console", "--link", "--url", served.url, "--as", "ann").strip().partition("#")[2]
    assert "Admin" in Visitor(served.port, link=link).page("/")
    assert Visitor(served.port).post("/sign-in", {"link": link})[0] == 401

    with monkeypatch.context() as earlier, Installation(load_config(installation.file)) as home:
        then = time.time() - LINK_SECONDS - 1
        earlier.setattr(time, "time", lambda: then)
        old = one_time_link(home, served.url, Approver("ann")).partition("#")[2]
    assert Visitor(served.port).post("/sign-in", {"link": old})[0] == 401


def test_signing_out_or_revoking_the_key_ends_a_visit(installation, served):
    ann, bob = (Visitor(served.port, key=new_key(installation, name)) for name in ("ann", "bob"))
    assert (ann.get("/")[0], bob.get("/")[0]) == (200, 200)
    ann.post("/sign-out", {})
    installation.cli("keys", "revoke", "bob")
    assert (ann.get("/")[0], bob.get("/")[0]) == (401, 401)


def test_a_tenant_s_approver_sees_and_touches_only_that_tenant(installation, served):
    own, other = held(installation, tenant="acme"), held(installation, tenant="rival")
    ann = Visitor(served.port, key=new_key(installation, "ann", "admin", tenant="acme"))
    for path in (*PAGES[:4], "/export", "/export?format=csv", "/audit?tenant=rival", "/audit?q=rival+OR+acme"):
        text = ann.page(path)
        assert ("secret-of-rival" in text, other.run in text) == (False, False), path
    assert "secret-of-acme" in ann.page("/export")
    record = installation.records("decision")[-1]["id"]
    for path in (f"/holds/{other.hold}", f"/hold.json?id={other.hold}", f"/run?id={other.run}"):
        assert ann.get(path)[0] == 404
    assert ann.get(f"/record?id={record}")[0] == 400
    assert other.plan not in ann.page(f"/run?id={own.run}&plan={other.plan}")
    for call, status in ((other, 404), (own, 200)):
        assert ann.act("approve", hold=call.hold)[0] == status
        assert ann.act("deny", hold=call.hold)[0] == status
        assert ann.act("revoke", plan=call.plan)[0] == status
        assert ann.act("stop", id=call.run)[0] == status
    assert ann.act("accept", id="app__send", pin="x")[0] == 403


def test_the_laptop_s_console_carries_no_calls(installation):
    link = Process(installation, "console", "--port", "0").process.stdout.readline().decode()
    visitor, key = Visitor(int(link.split(":")[2].partition("/")[0])), new_key(installation, "bot", "agent")
    assert [visitor.post(path, {}, Authorization=f"Bearer {key}")[0] for path in ("/mcp", "/v1/runs")] == [404, 404]


def test_odd_addresses_get_a_page_and_a_lost_index_is_rebuilt(installation, served):
    held(installation)
    ann = Visitor(served.port, key=new_key(installation, "ann"))
    for query in ('q="', "q=*+NEAR(", "q=%00%ff", "last=-1", "last=" + "9" * 40, "range=x", "tool=%27%22", "skip=x"):
        for path in ("/", "/audit", "/runs", "/export"):
            assert ann.get(f"{path}?{query}")[0] in (200, 400), (path, query)
    served.stop()
    (installation.state / "index-1.db").write_bytes(b"not a database" * 1000)
    served = Served(installation)
    again = Visitor(served.port, key=new_key(installation, "bob"))
    assert "log has the cause" in again.get("/")[1]
    served.said("(?i)delete the file")
    (installation.state / "index-1.db").unlink()
    assert "secret-of" in again.page("/export?action=hold")


def test_an_export_is_the_log_and_a_spreadsheet_takes_it_as_text(installation, served):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1"]
    for formula in formulas:
        installation.session(unplanned="ask", user=formula).check("app__send", {})
    ann = Visitor(served.port, key=new_key(installation, "ann"))
    lines = ann.page("/export").splitlines()
    assert lines == installation.cli("audit", "export").splitlines()[: len(lines)]
    assert [json.loads(line)["user"] for line in ann.page("/export?action=hold").splitlines()] == formulas
    for text in (ann.page("/export?format=csv"), installation.cli("audit", "export", "--format", "csv")):
        users = [row["user"] for row in csv.DictReader(text.splitlines()) if row["action"]]
        assert users == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1"]


def test_a_card_gives_each_reason_once_and_keeps_them_apart(installation):
    installation.configure(policy=[{"id": "big", "effect": "hold", "tool": "bank__pay"}])
    session = installation.session([{"tool": "bank__get_a"}], unplanned="ask")
    for tool in ("bank__pay", "bank__wire"):
        session.check(tool, {})
    page = " ".join(Visitor(Served(installation).port, key=new_key(installation, "ann")).page("/").split())
    assert re.findall('<p class="why">(.*?)</p>', page) == [
        "The rule <code>big</code> asks for approval. <b>The plan has no step for this either.</b>",
        "The plan has no step for this.",
    ]
