"""Liveness and readiness, as a load balancer asks for them."""

import asyncio
import resource
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import onplan
from onplan.server.web import probes
from tests.installation import eventually
from tests.server.hosts import MODERN, HttpHost, Served


@pytest.mark.sqlite
def test_readiness_follows_the_database_and_the_shutdown(installation):
    installation.configure(mcp_servers={"app": installation.server(), "dead": {"command": "false"}})
    served = Served(installation)
    host = HttpHost(served, served.key("agent"), MODERN)

    def ask(path, method="GET"):
        return served.http(method, path, headers={"Host": "pod-7:8750"})[:2]

    assert ask("/readyz") == ask("/healthz") == (200, {"status": "ok"})
    assert ask("/readyz", "HEAD") == (200, None)
    assert ask("/v1/openapi.json")[0] == 403

    database, away = installation.state / "onplan.db", installation.state / "away.db"
    database.rename(away)
    eventually(lambda: "cannot be written" in ask("/readyz")[1].get("cause", ""))
    status, reply = ask("/readyz")
    assert (status, reply["status"], "/" in reply["cause"]) == (503, "unready", False)
    assert ask("/healthz")[0] == 200
    served.said("not ready.*onplan.db")
    away.rename(database)
    eventually(lambda: ask("/readyz")[0] == 200)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(host.call, "app__read", {"until": "go"})
        eventually(installation.calls)
        served.process.terminate()
        eventually(lambda: "shutting down" in ask("/readyz")[1].get("cause", ""))
        assert ask("/healthz")[0] == 200
        (installation.served / "go").touch()
        running.result()
    served.process.wait()


@pytest.mark.sqlite
def test_a_gateway_that_cannot_record_a_call_is_not_ready(installation):
    served = Served(installation.configure(mcp_servers={}))
    session, approver = (
        served.client(served.key("bot")).session(unplanned="ask"),
        served.key("ann", "--role", "approver"),
    )

    def becomes(status):
        eventually(lambda: served.http("GET", "/readyz")[0] == status)

    # As on a full disk, no file can grow.
    size = (installation.state / "onplan.db-wal").stat().st_size
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    with pytest.raises(onplan.StoreError):
        for _ in range(1000):
            session.dispatch("bank__get_balance", via=lambda: 1)
    assert served.http("GET", "/readyz")[0] == 503
    assert [served.http("GET", path, key=approver)[0] for path in ("/healthz", "/v1/holds")] == [200, 200]
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    becomes(200)
    assert session.dispatch("bank__get_balance", via=lambda: 1) == 1

    installation.sql("UPDATE audit_head SET size = 0")
    becomes(503)


def test_a_database_that_hangs_gets_one_write(monkeypatch):
    monkeypatch.setattr(probes, "_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(probes, "_FRESH_SECONDS", 600)

    async def run():
        writes, statuses, answering = [], [], asyncio.Event()

        async def write(work, run):
            writes.append(work)
            await answering.wait()

        def reply(status, body):
            statuses.append(status)

        asked = probes.Probes(SimpleNamespace(stopping=False, write=write))
        for number in range(6):
            if number == 3:
                answering.set()
                await asyncio.sleep(0)
            await asked.answer(SimpleNamespace(path="/readyz", reply=reply))
        return len(writes), statuses

    assert asyncio.run(run()) == (1, [503, 503, 503, 200, 200, 200])
