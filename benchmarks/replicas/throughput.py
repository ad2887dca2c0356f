"""Calls a second and their CPU, for callers that each have a run, and how soon their records join the tree."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

from benchmarks.replicas.deployment import cpu_seconds, deployed, keep_calling
from benchmarks.replicas.tables import heading, median_and_worst, row
from tests.postgres_proxy import round_trips

FAR_MS, SMALL_POOL = 10, 2


async def at_each_number_of_workers(cluster, options):
    figures = ["Calls a second", "p50 ms", "p99 ms", "Round trips a call", "CPU ms a call: onplan", "PostgreSQL"]
    heading("Workers", *figures, "The callers and proxy", *["Before: calls a second", "Times that"] * options.before)
    for workers in options.workers:
        variants = [{"workers": workers, "before": before} for before in (False, True)[: 1 + options.before]]
        ours, *before = await _side_by_side(cluster, options, options.delay, variants)
        cells = [f"{ours[key]:,.0f}" for key in ("rate", "p50", "p99")]
        cells += [f"{ours[key]:.2f}" for key in ("round_trips", "onplan_cpu", "postgres_cpu", "own_cpu")]
        for each in before:
            cells += [f"{each['rate']:,.0f}", f"{ours['rate'] / each['rate']:.1f}"]
        row(workers, *cells)


async def with_a_second_replica(cluster, options):
    heading(f"Replicas, at {FAR_MS} ms with `database_pool: {SMALL_POOL}`", "Calls a second", "Times one")
    variants = [{"replicas": count, "database_pool": SMALL_POOL} for count in (1, 2)]
    found = await _side_by_side(cluster, options, FAR_MS, variants)
    for count, each in enumerate(found, 1):
        row(count, f"{each['rate']:,.0f}", f"{each['rate'] / found[0]['rate']:.2f}")


async def _side_by_side(cluster, options, delay_ms, variants):
    """The variants take turns, so that a change in the machine's speed meets them alike. Returns their medians."""
    async with AsyncExitStack() as stack:
        contenders = []
        for variant in variants:
            deployment = await stack.enter_async_context(deployed(cluster, 0, **variant))
            callers = await deployment.callers(options.callers)
            await keep_calling(callers, 1)
            deployment.proxy.delay = delay_ms / 1000
            contenders.append((deployment, callers, []))
        for turn in range(options.rounds):
            for deployment, callers, rounds in contenders[:: -1 if turn % 2 else 1]:
                rounds.append(await _round(cluster, deployment, callers, options.seconds))
    return [{key: statistics.median(each[key] for each in rounds) for key in rounds[0]} for *_, rounds in contenders]


async def _round(cluster, deployment, callers, seconds):
    onplan, postgres, own = deployment.cpu_seconds(), cpu_seconds(cluster.processes()), time.process_time()
    with deployment.proxy.recording() as seen:
        waits, took = await keep_calling(callers, seconds)
    return {
        "rate": len(waits) / took,
        "p50": 1000 * statistics.median(waits),
        "p99": 1000 * sorted(waits)[int(len(waits) * 0.99)],
        "round_trips": round_trips(seen) / len(waits),
        "onplan_cpu": 1000 * (deployment.cpu_seconds() - onplan) / len(waits),
        "own_cpu": 1000 * (time.process_time() - own) / len(waits),
        "postgres_cpu": 1000 * (cpu_seconds(cluster.processes()) - postgres) / len(waits),
    }


async def until_records_join(cluster, options):
    heading("From a record's commit until it is in the tree", "Median ms", "Worst ms")
    async with deployed(cluster, options.delay, replicas=2) as deployment:
        callers = await deployment.callers(options.callers)
        await keep_calling(callers, 1)
        for name, busy in (("One caller", callers[:1]), (f"{len(callers)} callers on two replicas", callers)):
            calling = asyncio.create_task(keep_calling(busy, 2 * options.seconds))
            row(name, *median_and_worst(await asyncio.to_thread(_times_pending, deployment.database, calling.done)))
            await calling


def _times_pending(database, is_over):
    """Looks every 10 ms at which transactions' records wait. One that joins sooner may not be seen."""
    since, waited = {}, []
    while since or not is_over():
        pending, now = set(database.execute("SELECT xmin::text FROM audit_pending")), time.perf_counter()
        waited += [now - since.pop(each) for each in since.keys() - pending]
        since |= dict.fromkeys(pending - since.keys(), now)
        assert now - min(since.values(), default=now) < 30, "a record has not joined the tree"
        time.sleep(0.01)
    return waited
