"""Edits while it runs, shutdown, and what is left afterwards."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.installation import eventually
from tests.processes import ending_in, is_running
from tests.server.hosts import MODERN, HttpHost, Served, StdioHost, decision

ALLOW = [{"effect": "allow"}]
SLOW = {"name": "app__echo", "arguments": {"until": "go"}}


def processes_of(installation):
    """The ledger servers of this installation."""
    return ending_in(f"ledger_server.py {installation.served}")


def test_an_edit_takes_effect_and_a_broken_one_keeps_the_old(installation):
    host = StdioHost(installation.configure(policy=ALLOW))
    assert decision(host.call("app__pay")) is None
    before = processes_of(installation)
    installation.configure(policy=[*ALLOW, {"effect": "block", "tool": "app__pay"}])
    assert decision(host.call("app__pay")) == ("block", "policy")
    assert "app__pay" not in host.tools()
    assert "notifications/tools/list_changed" in [message.get("method") for message in host.heard]

    for broken, why in [
        ({"polcy": []}, "Did you mean 'policy'"),
        ({"state_dir": "other"}, "`state_dir` cannot change"),
    ]:
        installation.configure(**broken)
        host.said(f"NOT applied.*{why}")
    for gone in (lambda: installation.file.write_text(""), installation.file.unlink):
        gone()
        assert decision(host.call("app__pay")) == ("block", "policy")
    assert processes_of(installation) == before != []


def test_servers_come_and_go_with_the_config_and_a_running_call_finishes(installation):
    served = Served(installation.configure(policy=ALLOW))
    host = HttpHost(served, served.key("bot"), MODERN)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(host.result, "tools/call", SLOW)
        eventually(installation.calls)
        installation.configure(policy=ALLOW, mcp_servers={"new": installation.server()})
        assert {name.partition("__")[0] for name in host.tools()} == {"declare_plan", "new"}
        (installation.served / "go").touch()
        assert not running.result().get("isError")
    eventually(lambda: len(processes_of(installation)) == 1)
    assert decision(host.call("new__send")) is None


def test_serve_lets_running_calls_finish_and_answers_held_ones(installation):
    served = Served(installation.configure(policy=[{"effect": "allow", "tool": "app__echo"}], hold_wait=600))
    host = HttpHost(served, served.key("bot"))
    with ThreadPoolExecutor() as pool:
        running, held = pool.submit(host.result, "tools/call", SLOW), pool.submit(host.call, "app__send")
        served.said("waits for you")
        eventually(installation.calls)
        served.process.terminate()
        assert decision(held.result()) == ("hold", "not_in_plan")
        assert host.post(host.message("tools/call", {"name": "app__read"}))[0] == 503
        (installation.served / "go").touch()
        assert not running.result().get("isError")
    assert served.process.wait(60) == 0
    assert ([record["status"] for record in installation.records("outcome")], processes_of(installation)) == (
        ["ok"],
        [],
    )


@pytest.mark.parametrize("ending", ["end of input", "signal"])
def test_stdio_lets_running_calls_finish(installation, ending):
    host = StdioHost(installation.configure(policy=ALLOW))
    host.send(request := host.message("tools/call", SLOW))
    eventually(installation.calls)
    host.process.terminate() if ending == "signal" else host.process.stdin.close()
    (installation.served / "go").touch()
    assert not host.reply_to(request["id"])["result"].get("isError")
    assert (host.process.wait(60), processes_of(installation)) == (0, [])


def test_stdio_works_on_files(installation, tmp_path):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}}
    read = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "app__read"}}
    (tmp_path / "in").write_text(f"{json.dumps(hello)}\n{json.dumps(read)}")
    with (tmp_path / "in").open() as requests:
        done = installation.run("stdio", stdin=requests)
    replies = [message for message in map(json.loads, done.stdout.splitlines()) if "id" in message]
    assert sorted((reply["id"], "result" in reply) for reply in replies) == [(1, True), (2, True)]


HOST = """
import subprocess, sys, time
gateway = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
print(sys.argv[1], file=gateway.stdin, flush=True)
print(gateway.pid, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("victim", ["host", "gateway"])
def test_no_process_outlives_the_gateway_when_it_or_its_host_is_killed(installation, victim):
    installation.configure(policy=ALLOW)
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    stuck = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {**SLOW, "_meta": meta}})
    command = [
        sys.executable,
        "-c",
        HOST,
        stuck,
        sys.executable,
        "-m",
        "onplan",
        "stdio",
        "--config",
        installation.file,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as host:
        gateway = int(host.stdout.readline())
        eventually(installation.calls)
        children = processes_of(installation)
        os.kill(host.pid if victim == "host" else gateway, signal.SIGKILL)
        try:
            eventually(lambda: not any(map(is_running, [gateway, *children])))
        finally:
            host.kill()
    assert children
