"""Calls that wait on holds: what they cost the database, and how soon an approval reaches one."""

import asyncio
import random
import time

from benchmarks.replicas.deployment import deployed
from benchmarks.replicas.tables import heading, median_and_worst, row
from tests.postgres_proxy import round_trips

APPROVALS, OPENED_AT_ONCE = 20, 50
# Housekeeping comes every 5 s. It must have read the last calls' records, and each count must span whole turns of it.
SETTLING_SECONDS, COUNTING_SECONDS = 7, 10
PLAN = [{"tool": "app__wire", "args": "any"}]
SETTINGS = {"policy": [{"effect": "hold", "tool": "app__wire"}], "hold_wait": 600, "max_pending_holds": 100_000}


async def on_holds(cluster, options):
    rates = "Round trips a second: idle", f"Added by {options.waiting:,} waiting calls"
    heading("Two replicas", *rates, "From an approval to the call's result: median ms", "Worst ms")
    for name, pooled in (("Straight to PostgreSQL", False), ("Behind PgBouncer in transaction mode", True)):
        async with deployed(cluster, options.delay, replicas=2, pooled=pooled, **SETTINGS) as deployment:
            for caller in await deployment.callers(2):
                await caller.call()
            idle = await _round_trips_a_second(deployment)
            waiting = await _held_calls(deployment, options.waiting)
            busy = await _round_trips_a_second(deployment)
            assert not any(call.done() for call in waiting.values())
            row(name, f"{idle:.1f}", f"{busy - idle:.1f}", *median_and_worst(await _approve_some(deployment, waiting)))
            for call in waiting.values():
                call.cancel()


async def _round_trips_a_second(deployment):
    await asyncio.sleep(SETTLING_SECONDS)
    with deployment.proxy.recording() as seen:
        await asyncio.sleep(COUNTING_SECONDS)
    return round_trips(seen) / COUNTING_SECONDS


async def _held_calls(deployment, count):
    """Each waits on the first replica, in its own run, on its own hold. Returns their tasks, by their `id` argument."""
    waiting = {}
    while len(waiting) < count:
        for caller in await deployment.callers(
            min(OPENED_AT_ONCE, count - len(waiting)), PLAN, deployment.replicas[:1]
        ):
            waiting[caller.run] = asyncio.create_task(caller.call("app__wire", caller.run))
        while deployment.database.execute("SELECT count(*) FROM holds").fetchone()[0] < len(waiting):
            assert not (ended := [call.result() for call in waiting.values() if call.done()]), ended
            await asyncio.sleep(0.05)
    return waiting


async def _approve_some(deployment, waiting):
    """On the other replica. The time includes the approval's own transaction, and the call's decision and outcome."""
    other, chance, waits = deployment.replicas[1], random.Random(1), []
    async with deployment.http.get(f"{other.url}/v1/holds") as response:
        holds = await response.json()
    for hold in holds[:APPROVALS]:
        await asyncio.sleep(chance.uniform(0, 0.3))  # so as not to fall in step with a poll
        began = time.perf_counter()
        await deployment.post(other, "/v1/answers", {"hold": hold["id"], "answer": "approve"})
        await asyncio.wait_for(waiting[hold["args"]["id"]], 30)
        waits.append(time.perf_counter() - began)
    return waits
