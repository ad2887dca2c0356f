"""`onplan private` means what Python's `local` mode means, serves only its parent, and ends with it."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from tests.installation import eventually
from tests.processes import children, is_running
from tests.server.hosts import Served
from tests.server.protocol.deployment import ScriptedDeployment

COMMAND = [sys.executable, "-m", "onplan", "private"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# It starts the command, hands on the first line each way, and then only lives.
PARENT = """
import subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
child.stdin.write(sys.stdin.buffer.readline()); child.stdin.flush()
print(child.stdout.readline().decode().strip(), flush=True)
sys.stdin.read()
"""


class Private(Served):
    def __init__(self, installation, start, command=COMMAND, **options):
        self.process, self.log = subprocess.Popen(command, cwd=installation.folder, **PIPES, **options), []
        threading.Thread(target=lambda: self.log.extend(map(bytes.decode, self.process.stderr)), daemon=True).start()
        installation.open.callback(self.stop)
        self.process.stdin.write(json.dumps(start).encode() + b"\n")
        self.process.stdin.flush()
        self.ready = json.loads(self.process.stdout.readline())
        self.port = int(self.ready.get("url", ":0").rpartition(":")[2])

    def v1(self, path, body=None):
        return self.http("GET" if body is None else "POST", f"/v1/{path}", body, self.ready["key"])[:2]


def descendants(pid):
    return children(pid, recursive=True)


def test_it_believes_its_parent_as_local_mode_does(installation):
    rules = [
        {"effect": "block", "tool": "app__pay", "group": "interns"},
        {"effect": "hold", "tool": "app__send", "approvers": ["leads"]},
        {"effect": "block", "args": {"path": {"under": "/secret"}}},
    ]
    servers = {"app": installation.server(), "mine": installation.server(per="user")}
    installation.configure(policy=rules, mcp_servers=servers, rate_limit="1/hour")
    private = Private(installation, {"config": "onplan.json", "user": "ada", "identity": {"agent": "shop"}})
    ours = installation.client(agent="shop", user="ada")
    assert private.v1("tools")[1] == ours.tools()
    assert "mine__read" in [tool["name"] for tool in ours.tools()]
    steps = [{"tool": tool, "args": "any"} for tool in ("app__pay", "app__send", "bank__get_file")]
    calls = [("app__pay", {}), ("app__write", {}), ("bank__get_file", {"path": "k"})]
    for number, groups in enumerate((["interns"], [])):
        session, twin = {"run": f"r{number}", "identity": {"groups": groups}}, ours.session(groups=groups)
        assert private.v1("plans", {"session": session, "steps": steps})[0] == 200
        twin.start_plan(steps)
        for name, args in calls:
            decided, wanted = (
                private.v1("checks", {"session": session, "name": name, "args": args})[1],
                twin.check(name, args),
            )
            assert (decided["action"], decided["message"]) == (wanted.action, wanted.message)
    # A session that states no groups has those of its run.
    assert private.v1("checks", {"session": {"run": "r0"}, "name": "app__pay"})[1]["reason"] == "policy"
    assert (
        "Make a Client for each" in private.v1("runs", {"session": {"run": "r", "user": "bob"}})[1]["error"]["message"]
    )

    send = {"session": {"run": "r1"}, "name": "app__send"}
    answer = {"hold": private.v1("calls", send)[1]["error"]["decision"]["hold_id"], "answer": "approve"}
    given = ({}, {"by": "eve"}, {"by": "kim", "groups": ["leads"]})
    assert [private.v1("answers", answer | each)[0] for each in given] == [400, 400, 200]
    assert private.v1("calls", send)[0] == 200
    [answered] = installation.records("answer")
    assert (answered["by"], answered["via"], answered["agent"], answered["user"]) == ("kim", "sdk", "shop", "ada")
    assert private.v1("revocations", {"token": "r1"})[0] == 200
    assert private.v1("calls", {**send, "name": "app__pay"})[1]["error"]["type"] == "TokenRevoked"

    stored = installation.cli("keys", "create", "other", "--role", "admin").strip()
    paths = ("/v1/tools", "/v1/holds", "/mcp", "/", "/metrics", "/.well-known/jwks.json")
    assert {private.http("GET", path, key=key)[0] for path in paths for key in (None, stored)} == {401}
    assert [key["id"] for key in installation.json("keys", "list")] == ["other"]
    secret, family = private.ready["key"].encode(), [private.process.pid, *descendants(private.process.pid)]
    files = [file for file in installation.state.rglob("*") if file.is_file()]
    files += [Path(f"/proc/{pid}/{part}") for pid in family for part in ("cmdline", "environ")]
    assert len(family) > 2
    assert [file for file in files if file.exists() and secret in file.read_bytes()] == []

    private.process.send_signal(signal.SIGINT)
    assert private.v1("servers")[1][0]["log_file"]
    private.process.stdin.close()
    assert private.process.wait(60) == 0
    assert list(filter(is_running, family)) == []


def test_servers_ask_its_parent_and_end_when_that_is_killed(tmp_path):
    deployment = ScriptedDeployment(tmp_path)
    installation = deployment.installation
    deployment.configure({era: deployment.scripted_server(era, era) for era in ("legacy", "modern")}, enforce=False)
    config, capabilities = json.loads(installation.file.read_text()), {"sampling": {}, "elicitation": {}, "roots": {}}
    form = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {}}}
    sample = {"role": "assistant", "content": {"type": "text", "text": "Hi"}, "model": "m"}
    questions = {
        "elicitation/create": (form, {"action": "decline"}),
        "sampling/createMessage": ({"messages": [], "maxTokens": 5}, sample),
        "roots/list": ({}, {"roots": [{"uri": tmp_path.as_uri()}]}),
    }
    with installation.open:
        start = {"config": config, "capabilities": capabilities}
        private = Private(installation, start, [sys.executable, "-c", PARENT, *COMMAND])
        private.said("OBSERVE")
        for era in ("legacy", "modern"):
            for method, (params, answer) in questions.items():
                args = {"steps": [{"ask": {"method": method, "params": params}}]}
                call = {"session": {"run": "r"}, "capabilities": capabilities, "name": f"{era}__act", "args": args}
                asked = private.v1("calls", call)[1]["result"]
                [(key, question)] = asked["inputRequests"].items()
                assert (question["method"], question.get("params", {}).get("message")) == (
                    method,
                    params.get("message"),
                )
                call |= {"request_state": asked["requestState"], "input_responses": {key: answer}}
                assert json.loads(private.v1("calls", call)[1]["result"]["content"][0]["text"]) == [answer]
        assert len(deployment.journal("legacy", "initialize")) == 1
        family = descendants(private.process.pid)
        assert len(family) > 2
        private.process.kill()
        eventually(lambda: not any(map(is_running, family)))


def test_its_parent_gets_the_class_of_a_failure_to_start(installation):
    installation.configure(mcp_servers={}, state_dir="onplan.json/state")
    starts = [({"config": {"polcy": []}}, "ConfigError"), ({"conf": 1}, "ConfigError"), ({}, "StoreError")]
    for start, kind in starts:
        private = Private(installation, start, env={**os.environ, "ONPLAN_CONFIG": str(installation.file)})
        assert (private.ready["error"]["type"], private.process.wait(60)) == (kind, 1)
