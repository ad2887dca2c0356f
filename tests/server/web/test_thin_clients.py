"""A client with none of onplan's logic: the walk-through of docs/agents/http-api.md, raw definitions and outcomes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import onplan
from onplan.core.limits import MAX_REQUEST_BYTES
from tests.project.test_docs import ROOT, blocks
from tests.server.hosts import Served

CARD = "4111 1111 1111 1111"
COUNTED = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TOOLS = [
    {"name": "read", "inputSchema": {"type": "object", "required": [], "default": 1.0}},
    {"name": "count", "inputSchema": {"type": "object"}, "outputSchema": COUNTED},
    {"name": "send", "inputSchema": {"type": "object"}},
]


def text(words, **rest):
    return {"content": [{"type": "text", "text": words}], **rest}


@pytest.mark.external
def test_the_walk_through_runs(installation):
    script = "".join(blocks(ROOT / "docs/agents/http-api.md", "sh"))
    settings = {"URL": Served(installation).url, "ONPLAN_CONFIG": str(installation.file), "no_proxy": "127.0.0.1"}
    settings["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["sh", "-ec", re.sub(r"(?m)^# .*", "echo", script)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)
    for shown, reply in zip(re.findall(r"(?m)^# (.*)", script), done.stdout.splitlines(), strict=True):
        assert shown in reply
    assert installation.calls() == [{"name": "pay", "arguments": {"amount": amount}} for amount in (40, 900)]


def test_raw_outcomes_end_as_those_of_sdk_mode_do(installation):
    installation.show(tools=TOOLS)
    rules = [{"effect": "block", "tool": "app__send", "after": ["secret"]}]
    app = {"risk": {"read": "read", "count": "read"}, "redact": ["card"]}
    served = Served(installation.configure(app, policy=rules))
    key = served.key("bot")
    python = served.client(key, "sdk")

    def v1(path, body):
        return served.http("POST", f"/v1/{path}", body, key)[:2]

    def admitted(run, tool, **more):
        found = {"to": {"from": "find", "path": "$.to"}}
        plan = [{"id": "find", "tool": tool, "args": "any"}, {"tool": "app__send", "args": found}]
        assert (declared := v1("plans", {"session": {"run": run}, "steps": plan}))[0] == 200, declared
        return plan, v1("admissions", {"session": {"run": run}, "name": tool, **more})[1]

    def next_decision(run):
        decision = v1("checks", {"session": {"run": run}, "name": "app__send", "args": {"to": 2**63 + 1}})[1]
        return decision["action"], decision["reason"]

    def last_outcome():
        return {part: installation.records("outcome")[-1].get(part) for part in ("status", "error_class", "masked")}

    # As another language would pass it on.
    as_listed = [{**TOOLS[0], "inputSchema": {"default": 1, "required": [], "type": "object"}}, {"name": "read"}]
    same, other = v1("pins", {"definitions": as_listed})[1]["pins"]
    assert admitted("pins", "app__read", pin=same)[1]["pin"] == same
    assert admitted("pins", "app__read", pin=other)[1]["error"]["decision"]["reason"] == "tool_changed"

    found, decisions = {"structuredContent": {"to": 2**63 + 1}}, []
    cases = [
        ("app__read", text("Found.", **found)),
        ("app__read", text(f"The card is {CARD}.", **found)),
        ("app__read", text("token=ghp_" + "aB3xQ9mK7pL2vN8rT5wY1zC4dF6gH0jS2eU9", **found)),
        ("app__read", text("Failed.", isError=True, **found)),
        ("app__count", text("Not a count.", **found)),
        ("app__read", {"content": "no list"}),
        ("app__read", {"error": {"code": 7, "message": f"No {CARD}"}}),
    ]
    for number, (tool, given) in enumerate(cases):
        plan, admission = admitted(run := f"thin{number}", tool)
        failure = {"type": "UpstreamError", "kind": "rpc_error", "sent": True, "server": "app"}
        sent = {"error": failure | given["error"]} if "error" in given else {"result": given}
        reply = v1("outcomes", {"ticket": admission["ticket"], "raw": "server", "status": "ok", **sent})[1] or sent
        recorded, session = last_outcome(), python.session(run=f"python{number}")
        session.start_plan(plan)
        (installation.served / "reply.json").write_text(json.dumps(given))
        try:
            assert reply == {"result": session.dispatch(tool, {}).raw}
        except onplan.UpstreamError as error:
            assert (reply["error"]["kind"], reply["error"].get("code")) == (error.kind, error.code)
        assert CARD not in str(reply)
        assert (recorded, next_decision(run)) == (last_outcome(), next_decision(session.run))
        decisions.append(next_decision(run)[0])
    assert decisions[:3] == ["allow", "allow", "block"]
    assert "allow" not in decisions[3:]

    def function_ended(run, **content):
        return v1(
            "outcomes", {"ticket": admitted(run, "app__count", via=True)[1]["ticket"], "raw": "function", **content}
        )

    assert function_ended("value", status="ok", result=found) == (200, {})
    assert next_decision("value")[0] == "allow"
    assert CARD not in function_ended("raised", status="error", error_text=f"No {CARD}")[1]["error_text"]

    report = {"ticket": admitted("large", "app__read")[1]["ticket"], "raw": "server", "status": "ok"}
    announced = {"Content-Length": str(MAX_REQUEST_BYTES + 1), "Expect": "100-continue"}
    assert served.http("POST", "/v1/outcomes", b"", key, announced)[0] == 413
    unread = ({"result": text("a"), "error_text": "b"}, {"error": {"type": "Other", "message": CARD}})
    assert [v1("outcomes", report | each)[0] for each in unread] == [400, 400]
    reply = v1("outcomes", report)[1]
    assert (reply["withheld"], reply["error"]["kind"], "result" in reply) == (True, "withheld", False)
    assert (last_outcome()["status"], last_outcome()["error_class"]) == ("ok", "withheld")
