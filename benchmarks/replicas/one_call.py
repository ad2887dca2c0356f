"""What one call asks of the database: its round trips, and the locks that it shares with other runs."""

import asyncio
from collections import Counter

from benchmarks.replicas.deployment import deployed, keep_calling
from benchmarks.replicas.tables import heading, program, row
from tests.postgres_proxy import round_trips

RUNS, STUCK_SECONDS = 40, 2
LIMITS = {
    "with `rate_limit: 600/minute`": {"rate_limit": "600/minute"},
    "under a rule with `over`": {"policy": [{"effect": "block", "tool": "app__pay", "over": "99999/hour"}]},
}
HELD_LOCKS = """
SELECT classid, objid, objsubid FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted AND client_port = %s
"""


async def count_round_trips(cluster, options):
    heading("Round trips a call", "All traffic", "Of that, joining the tree", "The rest", "Under a lock of all runs")
    for before in (False, True)[: 1 + options.before]:
        async with deployed(cluster, options.delay, before=before) as deployment:
            await (await deployment.callers(1))[0].call()  # it connects to the database and the server
            callers = await deployment.callers(RUNS)
            first = await _one_call_each(deployment, callers)
            shared = await _under_a_shared_lock(deployment, await deployment.callers(RUNS // 4))
            row(f"{program(before)}: a plan's first call", *first, shared)
            await _later_calls(deployment, callers, f"{program(before)}: later calls")
    for name, settings in LIMITS.items():
        async with deployed(cluster, options.delay, **settings) as deployment:
            await _one_call_each(deployment, callers := await deployment.callers(RUNS))
            await _later_calls(deployment, callers, f"onplan: later calls, {name}")


async def _later_calls(deployment, callers, name):
    counts = await _one_call_each(deployment, callers)
    row(name, *counts, await _under_a_shared_lock(deployment, callers[: RUNS // 4]))


async def _one_call_each(deployment, callers):
    """One at a time, so that calls share no round trip but those of joining."""
    with deployment.proxy.recording() as seen:
        for caller in callers:
            await caller.call()
    everything, joining = round_trips(seen), round_trips(each for each in seen if each.joins_the_tree)
    return [f"{count / len(callers):.2f}" for count in (everything, joining, everything - joining)]


async def _under_a_shared_lock(deployment, callers):
    """Asks PostgreSQL which locks a connection holds as each round trip begins. A shared one is held for every run."""
    held, begun = [], set()

    def look(link, _):
        trip = link.transaction, link.transaction.round_trips
        if trip not in begun and not link.transaction.joins_the_tree:
            begun.add(trip)
            held[-1].update(deployment.database.execute(HELD_LOCKS, [link.port]).fetchall())

    for caller in callers:
        held.append(Counter())
        deployment.proxy.watcher = look
        await caller.call()
    deployment.proxy.watcher = None
    shared = set.intersection(*map(set, held))
    return f"{sum(max((each[lock] for lock in shared), default=0) for each in held) / len(callers):.2f}"


async def beside_a_stuck_run(cluster, options):
    heading("Calls a second of 8 runs", "Usually", f"While a ninth run's transaction is stuck for {STUCK_SECONDS} s")
    for before in (False, True)[: 1 + options.before]:
        async with deployed(cluster, options.delay, before=before) as deployment:
            stuck, *others = await deployment.callers(9)
            await keep_calling([stuck, *others], 0.5)
            usual, _ = await keep_calling(others, STUCK_SECONDS)
            with deployment.proxy.stalling(stuck.run) as is_stuck:
                late = asyncio.create_task(stuck.call())
                assert await asyncio.to_thread(is_stuck.wait, 30)
                calling = asyncio.create_task(keep_calling(others, STUCK_SECONDS))
                await asyncio.sleep(STUCK_SECONDS)
            (beside, _), _ = await asyncio.gather(calling, late)
            # Each caller's last call ends after the time is up.
            row(program(before), *(f"{(len(each) - len(others)) / STUCK_SECONDS:,.0f}" for each in (usual, beside)))
