"""`serve --workers`, and replicas behind a balancer that knows no affinity."""

import json
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from tests.installation import eventually
from tests.processes import children, is_running
from tests.sdk.test_server_features import NOTEBOOK
from tests.server.hosts import LEGACY, MODERN, HttpHost, Served, decision


def workers_of(served):
    return children(served.process.pid)


def test_workers_share_budgets_and_sessions_and_a_dead_one_is_replaced(installation):
    installation.configure(runs_start="clean", unplanned="block")
    served = Served(installation, "--workers", "2")
    key = served.key("bot")
    host = HttpHost(served, key, LEGACY)
    host.declare([{"tool": "app__send", "args": "any", "uses": 10}, {"tool": "app__read", "args": "any"}])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: decision(host.call("app__send")), range(40))).count(None) == 10
    assert len(installation.calls()) == 10

    def decisions():
        scraped = urlopen(f"{served.url}/metrics").read().decode()
        return sum(map(float, re.findall(r"^onplan_decisions_total.* (.*)", scraped, re.MULTILINE)))

    eventually(lambda: decisions() == 40)

    workers = workers_of(served)
    os.kill(workers[int(host.headers["Mcp-Session-Id"][1])], signal.SIGKILL)
    served.said("is started again")
    assert host.post(host.message("tools/list"))[0] == 404
    eventually(lambda: len(workers_of(served)) == 2)
    workers = workers_of(served)
    served.process.kill()
    eventually(lambda: not any(map(is_running, workers)))


def test_a_session_works_whichever_worker_takes_its_request(installation):
    old = {"command": sys.executable, "args": [str(NOTEBOOK)], "protocol": LEGACY}
    installation.configure(mcp_servers={"old": old}, policy=[{"effect": "allow"}])
    served = Served(installation, "--workers", "2")
    key, hosts = served.key("bot"), {}
    with ThreadPoolExecutor(8) as pool:
        while len(hosts) < 2:
            hosts |= {host.headers["Mcp-Session-Id"][:2]: host for host in pool.map(HttpHost, [served] * 8, [key] * 8)}
        # One connection belongs to one worker, so one of the two sessions is always the other's.
        connection = served.connect()
        for host in hosts.values():
            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json", **host.headers}
            connection.request("POST", "/mcp", '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', headers)
            assert b"old__visit" in connection.getresponse().read()

        def post(connection, path, body):
            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
            connection.request("POST", path, json.dumps(body), headers)
            response = connection.getresponse()
            return json.loads(response.read()), response.headers

        def with_its_worker(_):
            hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
            opening = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
            return post(connection := served.connect(), "/mcp", opening)[1]["Mcp-Session-Id"][:2], connection

        connections = {}
        while len(connections) < 2:
            connections |= pool.map(with_its_worker, range(8))
    # A call of /v1 that a legacy server has parked at one worker is answered at the other.
    one, other = connections.values()
    call = {"name": "old__visit", "capabilities": {"elicitation": {"url": {}}}}
    call["args"] = {"id": "v1", "url": "https://example.com/"}
    call["session"] = {"run": "job", "unplanned": "ask"}
    asked = post(one, "/v1/calls", call)[0]["result"]
    answers = {name: {"action": "accept"} for name in asked["inputRequests"]}
    reply = post(other, "/v1/calls", call | {"request_state": asked["requestState"], "input_responses": answers})[0]
    assert "accept" in reply["result"]["content"][0]["text"]


def test_any_replica_takes_a_stateless_request_and_a_foreign_session_is_told_to_start_again(installation):
    one, other = Served(installation.configure(hold_wait=0)), Served(installation)
    key = one.key("bot")
    session = one.client(key).session()
    session.start_plan([{"tool": "app__send", "args": "any"}])
    assert decision(HttpHost(other, key, MODERN, Onplan_Run=session.run).call("app__send")) is None
    assert session.check("app__send").reason == "uses_spent"
    legacy = HttpHost(one, key, LEGACY)
    legacy.served = other
    assert legacy.post(legacy.message("tools/list"))[0] == 404
    parked = HttpHost(other, key, MODERN).ask("tools/call", {"name": "app__read", "requestState": "parked.abc"})
    assert (parked["error"]["code"], "afresh" in parked["error"]["message"]) == (-32602, True)


def test_a_worker_that_is_started_again_keeps_the_database_of_the_others(installation):
    served = Served(installation, "--workers", "2")
    key = served.key("bot")
    installation.configure(state_dir="elsewhere")
    for worker in workers_of(served):
        os.kill(worker, signal.SIGKILL)
    assert served.http("GET", "/v1/tools", key=key)[0] == 200
    assert not (installation.folder / "elsewhere").exists()
