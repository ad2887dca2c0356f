"""Replicas on a database of their own, which they reach through the counting proxy."""

import asyncio
import itertools
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psycopg

from benchmarks.rig import SERVER, Replica, new_http
from benchmarks.speed.callers import HttpCaller
from benchmarks.speed.contenders import ONPLAN_BEFORE
from tests.pgbouncer import PgBouncer
from tests.postgres_proxy import PostgresProxy

PLAN = [{"tool": "app__pay", "uses": 10**9, "args": {"id": {"max_length": 40}, "amount": {"min": 0, "max": 100}}}]
SETTINGS = {"mcp_servers": {"app": {"command": sys.executable, "args": ["-S", str(SERVER)]}}, "unplanned": "block"}
_numbers = itertools.count()


class Caller(HttpCaller):
    """One connection, in one run."""

    async def call(self, tool="app__pay", name=None):
        name = name or str(next(_numbers))
        result = await self.ask("tools/call", {"name": tool, "arguments": {"id": name, "amount": 5}})
        assert result["content"][0]["text"] == name, result


class Deployment(NamedTuple):
    replicas: list[Replica]
    proxy: PostgresProxy
    database: psycopg.Connection
    """Straight to PostgreSQL, so it is neither delayed nor counted."""
    http: aiohttp.ClientSession
    stack: AsyncExitStack

    async def post(self, replica, path, body):
        async with self.http.post(replica.url + path, json=body) as response:
            assert response.ok, await response.text()

    async def callers(self, count, plan=PLAN, replicas=None):
        """Each has a new run with this plan. They are spread evenly over the replicas."""
        chosen = itertools.islice(itertools.cycle(replicas or self.replicas), count)
        return await asyncio.gather(*(self._caller(replica, plan) for replica in chosen))

    async def _caller(self, replica, plan):
        run = f"run-{next(_numbers):08}"
        await self.post(replica, "/v1/plans", {"session": {"run": run}, "steps": plan})
        headers = {"Authorization": self.http.headers["Authorization"], "Onplan-Run": run}
        caller = await Caller.connect("modern", replica.port, headers)
        caller.run = run
        self.stack.push_async_callback(caller.leave)
        return caller

    def cpu_seconds(self):
        """Of the gateways and their workers, but not of their MCP servers."""
        parents = [replica.process.pid for replica in self.replicas]
        children = [pid for each in parents for pid in Path(f"/proc/{each}/task/{each}/children").read_text().split()]
        workers = [pid for pid in children if SERVER.name not in Path(f"/proc/{pid}/cmdline").read_text()]
        return cpu_seconds(parents + workers)


def cpu_seconds(pids):
    """Of these processes, in the kernel too, and of their children that have ended."""
    ticks = 0
    for pid in pids:
        try:
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return ticks / os.sysconf("SC_CLK_TCK")


@asynccontextmanager
async def deployed(cluster, delay_ms, *, before=False, replicas=1, workers=1, pooled=False, **settings):
    """`before` runs the earlier commit. `pooled` puts PgBouncer between the proxy and PostgreSQL."""
    name = f"bench{next(_numbers)}"
    with psycopg.connect(cluster.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = f"{cluster.url.rpartition('/')[0]}/{name}"
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxy = stack.enter_context(PostgresProxy(stack.enter_context(PgBouncer(url, 20)).url if pooled else url))
        settings = SETTINGS | settings | {"database_url": proxy.url}
        python = ONPLAN_BEFORE.with_name("python") if before else sys.executable
        started = [Replica(folder / "0", settings, python=python)]
        key = started[0].cli("keys", "create", "bench", "--role", "admin")
        started += [Replica(folder / str(number), settings, started[0]) for number in range(1, replicas)]
        for replica in started:
            stack.callback(replica.stop)
            replica.start("--workers", str(workers))
        proxy.delay = delay_ms / 1000
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        yield Deployment(started, proxy, database, await stack.enter_async_context(new_http(key)), stack)


async def keep_calling(callers, seconds):
    """Each caller makes one call after another. Returns the seconds that each call took, and those of the whole."""
    waits, began = [], time.perf_counter()

    async def repeat(caller):
        while (sent := time.perf_counter()) < began + seconds:
            await caller.call()
            waits.append(time.perf_counter() - sent)

    await asyncio.gather(*map(repeat, callers))
    return waits, time.perf_counter() - began
