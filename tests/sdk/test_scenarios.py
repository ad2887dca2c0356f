"""Runs scenarios.json in each mode. The TypeScript SDK's tests run the same file."""

import json
import time
from pathlib import Path

import pytest

import onplan
from tests.installation import eventually
from tests.server.hosts import Served

FILE = json.loads(Path(__file__).with_name("scenarios.json").read_text(encoding="utf-8"))


def said(decision):
    return f"{decision.action} {decision.reason}"


def received(step):
    """What the server or the function should get during a step."""
    is_allowed = step["do"] in ("call", "invoke") and step.get("error") in (None, "UpstreamError")
    usual = [{"name": step["tool"].partition("__")[2], "arguments": step["args"]}] if is_allowed else []
    return step.get("received", usual)


class Scenario:
    """Each method is a step's `do`."""

    def __init__(self, clients, options):
        self.client, self.clerk, self.approver = clients
        self.options = options
        self.sessions = {"bot": self.client.session(**options)}
        self.session, self.token, self.hold, self.function_calls = self.sessions["bot"], None, None, []

    def run(self, step):
        try:
            result = getattr(self, step["do"])(step)
        except onplan.OnplanError as error:
            self._compare_error(error, step)
            return
        assert "error" not in step
        for field in step.keys() & {"text", "structured", "is_error"}:
            assert getattr(result, field) == step[field]

    def _compare_error(self, error, step):
        assert type(error).__name__ == step.get("error"), error
        assert step.get("says", "") in str(error)
        assert {field: getattr(error, field) for field in step.get("failure", {})} == step.get("failure", {})
        if isinstance(error, onplan.Refused):
            assert said(error.decision) == step["decision"]
            self.hold = error.decision.hold_id

    def plan(self, step):
        self.token = self.session.start_plan(step["steps"])

    def task(self, step):
        self.token = self.session.start_task(step["steps"])

    def intent_token(self, step):
        self.token = self.client.get_intent_token(step["steps"], **self.options)

    def delegate(self, step):
        self.sessions["clerk"] = self.clerk.session(token=self.session.delegate("clerk", step["steps"]).jwt)

    def enforce_local(self, step):
        assert said(self.session.enforce_local(step["tool"], step["args"])) == step["decision"]

    def call(self, step):
        session, tool = self.sessions[step.get("by", "bot")], step["tool"]
        if "decision" in step:
            assert said(session.check(tool, step["args"])) == step["decision"]
        if "via" not in step:
            return session.dispatch(tool, step["args"], idempotency_key=step.get("key"))

        def via(**arguments):
            self.function_calls.append({"name": tool.partition("__")[2], "arguments": arguments})
            return step["via"]

        assert session.dispatch(tool, step["args"], via=via) == step["via"]
        return None

    def invoke(self, step):
        proof = self.token.intent(step["step"]) if "step" in step else self.token.jwt
        for field, (old, new) in step.get("alter", {}).items():
            proof[field] = proof[field].replace(old, new, 1)
        return self.client.invoke(*step["tool"].split("__"), proof, step["args"])

    def resource(self, step):
        return self.session.read_resource(step["uri"], step["server"])

    def prompt(self, step):
        return self.session.get_prompt(step["name"], step["args"])

    def approve(self, step):
        assert self.approver.approve(self.hold, by="boss", plan=step.get("plan", False))

    def deny(self, _):
        self.approver.deny(self.hold, by="boss")

    def wait(self, step):
        assert self.session.wait(self.hold, 0) == step["state"]
        assert {hold["id"]: hold["state"] for hold in self.session.holds()}[self.hold] == step["state"]

    def expose(self, _):
        self.session.expose()

    def revoke(self, _):
        self.client.revoke(self.token)

    def outlive_token(self, _):
        eventually(lambda: time.time() > self.token.expires)


@pytest.mark.parametrize("mode", ["local", "sdk", "proxy"])
def test_each_scenario_gets_its_stated_decisions(installation, mode):
    servers = {name: installation.server(**settings) for name, settings in FILE["servers"].items()}
    installation.configure(mcp_servers=servers, local_tools=FILE["local_tools"], policy=FILE["policy"])
    if mode == "local":
        clients = [installation.client(agent="bot")] * 3
    else:
        served = Served(installation)
        clients = [served.client(served.key(agent), mode) for agent in ("bot", "clerk")]
        clients.append(served.client(served.key("boss", "--role", "approver")))
    for number, written in enumerate(FILE["scenarios"]):
        scenario = Scenario(clients, {"user": f"user-{number}", **written["session"]})
        for step in written["steps"]:
            print(written["name"], step)  # pytest shows it after a failure
            before, scenario.function_calls = len(installation.calls()), []
            scenario.run(step)
            assert installation.calls()[before:] + scenario.function_calls == received(step)
