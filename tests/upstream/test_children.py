"""What a child process is given, what is kept of its output, and that it never outlives onplan."""

import asyncio
import json
import signal
import stat
import subprocess
import sys

import pytest

from onplan.upstream.stderr_log import MAX_LOG_BYTES, TAIL_LINES
from onplan.upstream.transports.child_process import ProcessGroup
from tests.processes import is_running
from tests.upstream.harness import eventually, tool_value

SECRET = "correct-horse-battery"


def test_a_child_gets_a_filtered_environment(faulty_server, sdk_client, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("ANYTHING_ELSE", SECRET)
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:{SECRET}@127.0.0.1:9")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    env = tool_value(sdk_client({**faulty_server().config, "env": {"GIVEN": "yes"}}).call("environment"))
    assert not {"AWS_SECRET_ACCESS_KEY", "ANYTHING_ELSE", "HTTPS_PROXY"} & set(env)
    assert (env["GIVEN"], env["http_proxy"]) == ("yes", "http://127.0.0.1:9")
    assert "PATH" in env


def test_a_child_finds_the_screen_the_browser_and_docker_but_no_secret(faulty_server, sdk_client, monkeypatch):
    needed = {
        "DISPLAY": ":7",
        "WAYLAND_DISPLAY": "wayland-7",
        "XAUTHORITY": "/run/user/7/xauth",
        "XDG_RUNTIME_DIR": "/run/user/7",
        "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/7/bus",
        "DOCKER_HOST": "ssh://ada@build.example",
        "DOCKER_CONTEXT": "rootless",
        "DOCKER_TLS_VERIFY": "1",
        "PLAYWRIGHT_BROWSERS_PATH": "/opt/browsers",
        "JAVA_HOME": "/opt/java",
    }
    secret = {
        "CONTAINER_HOST": f"ssh://ada:{SECRET}@build.example",
        "DOCKER_AUTH_CONFIG": SECRET,
        "DOCKER_PASSWORD": SECRET,
        "AWS_SESSION_TOKEN": SECRET,
    }
    for name, value in {**needed, **secret, "PYTHONHASHSEED": "random"}.items():
        monkeypatch.setenv(name, value)
    env = tool_value(sdk_client(faulty_server().config).call("environment"))
    assert env.items() >= {**needed, "PYTHONHASHSEED": "0"}.items()
    assert SECRET not in json.dumps(env)


def test_a_child_is_first_asked_to_leave_by_closing_its_stdin(faulty_server, bare_upstream):
    peer = faulty_server()
    bare_upstream(peer.config).ready().close()
    assert peer.noted("stdin_closed") == [True]


def test_no_process_is_left_after_close_even_if_it_ignores_sigterm(faulty_server, sdk_client):
    peer = faulty_server(stubborn=True)
    client = sdk_client(peer.config)
    client.call("echo")
    [processes] = peer.noted("started")
    assert all(map(is_running, processes))
    client.close()
    assert eventually(lambda: not any(map(is_running, processes)))


def test_no_process_is_left_by_a_server_that_crashed(faulty_server, bare_upstream):
    peer = faulty_server(stubborn=True)
    client = bare_upstream({**peer.config, "protocol": "2025-11-25"})
    assert client.failure("crash").kind == "disconnected"
    assert eventually(lambda: not any(map(is_running, peer.noted("started")[0])))


def test_no_process_is_left_after_onplan_is_killed(faulty_server, tmp_path, cleanup):
    peer = faulty_server(stubborn=True)
    config = {"state_dir": str(tmp_path / "state"), "mcp_servers": {"s": peer.config}}
    program = "import json, sys, onplan; c = onplan.Client(json.loads(sys.argv[1])); c.tools(); print(); input()"
    command = [sys.executable, "-u", "-c", program, json.dumps(config)]
    host = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert host.stdout.readline() == b"\n"
    [processes] = peer.noted("started")
    assert all(map(is_running, processes))
    host.kill()
    assert eventually(lambda: not any(map(is_running, processes)))


FORKING = """
import json, os, sys, onplan
client = onplan.Client(json.loads(sys.argv[1]))
session = client.session()
session.start_plan([{"tool": "s__echo", "args": "any"}])
if os.fork() == 0:
    os.read(0, 1)
    os._exit(0)
print(session.dispatch("s__echo", {"after": "fork"}).text)
os.wait()
"""


def test_no_process_is_left_after_onplan_is_killed_while_its_forked_child_lives(faulty_server, tmp_path, cleanup):
    peer = faulty_server(stubborn=True)
    config = {"state_dir": str(tmp_path / "state"), "mcp_servers": {"s": peer.config}}
    command = [sys.executable, "-u", "-c", FORKING, json.dumps(config)]
    host = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert json.loads(host.stdout.readline()) == {"after": "fork"}
    [processes] = peer.noted("started")
    host.kill()
    assert eventually(lambda: not any(map(is_running, processes)))
    assert peer.noted("stdin_closed") == [True]


def test_no_process_is_left_by_closing_in_the_middle_of_connecting(faulty_server, bare_upstream):
    peer = faulty_server(pages={"tools/list": "silent"})
    client = bare_upstream(peer.config)
    waiting = client.begin("echo")
    eventually(lambda: peer.received("tools/list"))
    client.close()
    assert not is_running(peer.noted("started")[0][0])
    assert (waiting.exception().kind, waiting.exception().sent) == ("unavailable", False)


def test_secrets_are_masked_in_the_log_errors_and_events(faulty_server, bare_upstream):
    key = "-----BEGIN PRIVATE KEY-----\nTUlJRXZR\n-----END PRIVATE KEY-----"
    two_lines = "first-half\nsecond-half"
    peer = faulty_server(stderr=f"token {SECRET}\n{key}\n{two_lines}\nstill here\n")
    client = bare_upstream({**peer.config, "env": {"PAIR": two_lines}}, secrets=[SECRET, two_lines])
    stray = f"stray {SECRET}\n{key}\n{key.replace('PRIVATE KEY', 'PGP PRIVATE KEY BLOCK')}\n{two_lines}".split("\n")
    client.call("raw", {"lines": [*stray, '{"jsonrpc": "2.0", "id": $ID, "result": {}}']})
    refused = client.failure("fail", {"code": 1, "message": "x" * 490 + SECRET, "data": [{"k": SECRET}]})
    crashed = client.failure("crash")
    status = client.status()
    shown = repr([refused, refused.data, crashed, client.events, status, status.log_file.read_text()])
    for fragment in ("correct-", "TUlJRXZR", "first-half", "second-half"):
        assert fragment not in shown
    assert "still here" in status.stderr
    assert "stray [redacted]" in client.details("malformed_message")


@pytest.mark.parametrize("listening", [True, False])
def test_secrets_in_a_url_are_never_shown(faulty_server, bare_upstream, listening):
    http = faulty_server("http").http
    if not listening:
        http.stop()
    client = bare_upstream({"url": http.origin.replace("//", "//me:hunter2@") + "/hunter2/mcp?k=hunter2"})
    shown = repr([client.why_down(), client.events, client.status()])
    assert http.origin in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("name", ["plain", "../../up and/out", "ü" * 300])
def test_the_log_is_private_and_inside_its_folder_whatever_the_name(faulty_server, bare_upstream, tmp_path, name):
    client = bare_upstream(faulty_server(stderr="no newline at the end").config, name=name).ready()
    client.close()
    log = client.status().log_file
    assert log.read_text() == "no newline at the end\n"
    assert log.parent == tmp_path / "logs"
    assert (stat.S_IMODE(log.stat().st_mode), stat.S_IMODE(log.parent.stat().st_mode)) == (0o600, 0o700)


def test_the_log_is_bounded(faulty_server, bare_upstream, tmp_path):
    client = bare_upstream(faulty_server().config)
    client.call("complain", {"words": "x" * 99 + "\n", "times": 40_000})
    client.call("complain", {"words": "y", "times": 3_000_000})
    client.close()
    assert [log.stat().st_size <= MAX_LOG_BYTES for log in (tmp_path / "logs").iterdir()] == [True, True]
    assert len(client.status().stderr) == TAIL_LINES
    assert "left out" in client.status().stderr[-1]


def test_a_child_that_comes_only_after_its_start_was_cancelled_is_killed():
    group = ProcessGroup()
    asyncio.run(group.end())
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as child:
        group.adopt(child.pid)
        assert child.wait() == -signal.SIGKILL
