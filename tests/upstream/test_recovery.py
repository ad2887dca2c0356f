"""Servers that stop, restart or forget: only what provably did not run is sent again."""

import os
import signal
import sys

import pytest

import onplan
from onplan.upstream import supervisor
from tests.processes import is_running
from tests.upstream.harness import LEGACY, MODERN, eventually, every_transport_and_era, tool_value


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_call_that_crashed_its_server_is_never_sent_twice(faulty_server, sdk_client, revision):
    peer = faulty_server(revision=revision)
    client = sdk_client(peer.config)
    error = client.failure("crash")
    assert (error.kind, error.sent) == ("disconnected", True)
    assert "status 3" in str(error)
    assert "out of cheese" in str(error)
    assert tool_value(client.call("echo")) == {}
    assert len(peer.calls("crash")) == 1


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_call_that_may_have_run_over_http_is_never_sent_twice(faulty_server, sdk_client, revision):
    not_found = '{"jsonrpc": "2.0", "id": $ID, "error": {"code": -32602, "message": "No such row"}}'
    faults = [
        ("drop", "disconnected"),
        ("cut", "disconnected"),
        ({"status": 202}, "malformed_reply"),
        ({"status": 200, "text": "<html>"}, "malformed_reply"),
        ({"status": 307, "headers": {"Location": "/mcp"}}, "http_error"),
        ({"status": 404, "text": not_found}, "rpc_error"),
        *(({"status": status}, "http_error") for status in (400, 401, 429, 500, 503)),
    ]
    peer = faulty_server("http", revision)
    client = sdk_client(peer.config)
    for count, (fault, kind) in enumerate(faults, start=1):
        peer.http.faults["tools/call"] = [fault]
        error = client.failure("echo")
        assert (error.kind, error.sent, len(peer.calls("echo"))) == (kind, True, count), fault
    assert tool_value(client.call("echo")) == {}


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_calls_to_an_expired_session_each_run_once_in_one_new_session(faulty_server, bare_upstream, transport):
    peer = faulty_server(transport)
    client = bare_upstream(peer.config).ready()
    peer.http.sessions.clear()
    running = [client.begin("echo", {"n": number}) for number in range(8)]
    assert [tool_value(call.result().result)["n"] for call in running] == list(range(8))
    assert len(peer.calls("echo")) == 8
    assert peer.methods().count("initialize") == 2
    assert len(client.details("session_expired")) == 1


def test_a_broken_legacy_stream_is_resumed_from_its_last_whole_event(faulty_server, sdk_client):
    peer = faulty_server("http")
    client = sdk_client(peer.config)
    peer.http.faults["tools/call"] = ["resume"]
    assert tool_value(client.call("echo", {"a": 1})) == {"a": 1}
    assert "primer" in peer.noted("get")
    assert len(peer.calls("echo")) == 1


def test_a_call_that_finds_its_process_dead_goes_to_a_new_one(faulty_server, bare_upstream):
    peer = faulty_server()
    client = bare_upstream(peer.config).ready()
    [[first]] = peer.noted("started")
    sends = []

    def kill_before_the_loop_can_notice():
        sends.append(None)
        if len(sends) == 1:
            os.kill(first, signal.SIGKILL)
            eventually(lambda: not is_running(first))

    assert tool_value(client.call("echo", before_send=kill_before_the_loop_can_notice)) == {}
    assert (len(sends), len(peer.calls("echo")), len(client.details("retry"))) == (2, 1, 1)


@every_transport_and_era
def test_a_server_that_stops_is_recovered_without_being_asked(faulty_server, bare_upstream, transport, revision):
    peer = faulty_server(transport, revision)
    client = bare_upstream(peer.config).ready()
    if peer.http:
        peer.http.stop()
        eventually(lambda: client.status().state == "down")
        error = client.failure("echo")
        assert (error.kind, error.sent) == ("unavailable", False)
        peer.http.start()
    else:
        os.kill(peer.noted("started")[0][0], signal.SIGKILL)
    eventually(lambda: len(client.details("connected")) == 2)
    assert len(client.details("disconnected")) == 1
    assert tool_value(client.call("echo")) == {}


def test_a_missing_command_is_explained(bare_upstream):
    why = bare_upstream({"command": "no-such-server", "env": {"PATH": "/nowhere:/else"}}).why_down()
    assert "'no-such-server' was not found" in why
    assert "PATH is /nowhere:/else" in why


def test_a_wrapper_that_misses_its_command_is_explained_with_its_stderr(bare_upstream):
    why = bare_upstream({"command": "/bin/sh", "args": ["-c", "no-such-runtime"], "env": {"PATH": "/else"}}).why_down()
    assert "status 127" in why
    assert "PATH is /else" in why
    assert "no-such-runtime" in why


def test_a_missing_folder_is_not_taken_for_a_missing_command(bare_upstream, tmp_path):
    assert "`cwd`" in bare_upstream({"command": sys.executable, "cwd": str(tmp_path / "gone")}).why_down()


def test_a_program_that_never_answers_is_given_up(bare_upstream):
    client = bare_upstream(
        {"command": "/bin/sh", "args": ["-c", "while read line; do :; done"], "connect_timeout": 0.2}
    )
    assert "`connect_timeout`" in client.why_down()


def test_a_failing_server_is_not_restarted_in_a_tight_loop(bare_upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "back_off", lambda failures: 600)
    starts = tmp_path / "starts"
    client = bare_upstream({"command": "/bin/sh", "args": ["-c", 'read line; echo >> "$0"; exit 1', str(starts)]})
    assert len({client.why_down() for _ in range(20)}) == 1
    # One attempt, which opens once with each era's first message.
    assert starts.read_text() == "\n\n"
    assert len(client.details("connect_failed")) == 1


def test_a_program_that_prints_one_endless_line_is_given_up(bare_upstream):
    config = {"command": "/bin/sh", "args": ["-c", "read line; exec cat /dev/zero"], "max_result_bytes": 1}
    assert "more than 16,777,216 bytes" in bare_upstream(config).why_down()


def test_a_dead_a_silent_and_a_flooding_server_take_nothing_from_a_good_one(faulty_server, tmp_path):
    servers = {
        "dead": {"command": "no-such-server"},
        "silent": {"command": "/bin/sh", "args": ["-c", "while read line; do :; done"], "connect_timeout": 1},
        "flooding": {"command": "yes", "connect_timeout": 1},
        "good": faulty_server().config,
    }
    with onplan.Client({"state_dir": str(tmp_path / "state"), "mcp_servers": servers}) as client:
        assert "good__echo" in [tool["name"] for tool in client.tools()]
        assert [report["state"] for report in client.servers()] == ["down", "down", "down", "ready"]
