"""Drives two replicas on PostgreSQL through faults, then compares what the servers ran with the audit log."""

import argparse
import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import aiohttp
import psycopg
import uvloop

from benchmarks.rig import SERVER, Replica, call, new_http
from tests.postgres import Cluster
from tests.postgres_proxy import PostgresProxy

CALLERS, RUNS_AT_ONCE, USES, TOTAL = 32, 8, 25, 1000
# A tenth of them are payments, so each run asks for three times its budget.
CALLS_A_RUN = 30 * USES
ANY = {"any": True}
PLAN = [
    {"tool": "app__note", "args": "any", "uses": "unlimited"},
    {"tool": "app__wire", "args": "any", "uses": "unlimited"},
    {"tool": "app__pay", "uses": USES, "args": {"id": ANY, "amount": {"total": TOTAL}}},
]
REFUSAL = "onplan's database cannot be used"
# No fault here edits the log, so a replica that says so has raised a false alarm.
ALARM = re.compile(r"(?m)^.*(Traceback|onplan audit verify)")
# How the process that joins a batch of records to the tree is stopped, and whether PostgreSQL gets its COMMIT.
MID_BATCH = [("kill", False), ("kill", True), ("cut off", False), ("cut off", True)]


class Drive:
    def __init__(self, http, replicas, proxies, cluster, runs, seed):
        self.http, self.replicas, self.proxies, self.cluster, self.runs = http, replicas, proxies, cluster, runs
        self.chance, self.numbers = random.Random(seed), itertools.count()
        self.succeeded, self.probes, self.faults, self.problems = set(), set(), Counter(), []
        self.is_over, self.longest_join, self.checkpoint = False, 0, None

    @property
    def busy_runs(self):
        """New runs take the place of old ones, so that there are budgets to race for until the end."""
        first = max(0, min(len(self.succeeded) // CALLS_A_RUN - RUNS_AT_ONCE // 2, len(self.runs) - RUNS_AT_ONCE))
        return self.runs[first : first + RUNS_AT_ONCE]

    async def caller(self):
        while not self.is_over:
            run, dice = self.chance.choice(self.busy_runs), self.chance.random()
            args = {"id": f"{run}/{next(self.numbers)}"}
            if dice < 0.1:
                await self.attempt(run, "app__pay", {**args, "amount": self.chance.randrange(1, 80)})
            elif dice < 0.12:
                await self.approve_and_race(run, args)
            else:
                fault = "crash" if dice > 0.9995 else "hang" if dice > 0.997 else ""
                await self.with_retries(run, {**args, "fault": fault})

    async def attempt(self, run, tool, args, key=None, replica=None):
        try:
            text, is_ok = await call(self.http, replica or self.chance.choice(self.replicas), run, tool, args, key)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            text, is_ok = "", False
        if is_ok:
            self.succeeded.add(text)
            self.expect(text == args["id"], f"{args['id']} got the result of {text}")
        elif not text or REFUSAL in text:
            await asyncio.sleep(0.1)
        self.expect(not ALARM.search(text), f"{args['id']} was told: {text}")
        return text

    async def with_retries(self, run, args):
        """As a careful client does after a lost reply, on whichever replica."""
        for _ in range(3):
            if await self.attempt(run, "app__note", args, key=args["id"]):
                return

    async def approve_and_race(self, run, args):
        if hold := re.search(r"h_[0-9a-f]+", await self.attempt(run, "app__wire", args)):
            with suppress(aiohttp.ClientError, TimeoutError):
                url, answer = (
                    f"{self.chance.choice(self.replicas).url}/v1/answers",
                    {"hold": hold[0], "answer": "approve"},
                )
                (await self.http.post(url, json=answer)).release()
            await asyncio.gather(*(self.attempt(run, "app__wire", args, replica=each) for each in self.replicas * 2))

    async def break_things(self, calls, rounds):
        """Each fault waits for its share of the calls, so that all of them strike under load."""
        faults = [self.kill_a_replica, self.crash_postgres, self.kill_a_replica, self.fill_the_disk]
        faults = [*faults, self.stop_the_trees_writer] * rounds
        for number, fault in enumerate([*faults, None], 1):
            while len(self.succeeded) < calls * number / (len(faults) + 1):
                await asyncio.sleep(0.05)
            if number == len(faults) // 2 + 1:
                self.checkpoint = await asyncio.to_thread(self.replicas[0].cli, "audit", "checkpoint")
            if fault:
                await fault()
        self.is_over = True

    async def kill_a_replica(self):
        replica = self.replicas[self.faults["kill a replica"] % 2]
        replica.process.kill()
        self.faults["kill a replica"] += 1
        await asyncio.to_thread(lambda: (replica.process.wait(), replica.start()))

    async def stop_the_trees_writer(self):
        for how, commits in MID_BATCH:
            replica = await asyncio.to_thread(self.strike_mid_batch, how, commits)
            self.faults[f"{how} the tree's writer {'after' if commits else 'before'} its COMMIT"] += 1
            # Before a killed replica is back, so that its records are joined by the other.
            self.longest_join = max(self.longest_join, await asyncio.to_thread(self.wait_until_joined))
            if how == "kill":
                await asyncio.to_thread(lambda replica=replica: (replica.process.wait(), replica.start()))

    def strike_mid_batch(self, how, commits):
        """Waits until a replica has read a batch of waiting records and sends its COMMIT. Returns that replica.

        The replica never learns whether the batch was stored.
        """
        first, struck, is_struck = threading.Lock(), [], threading.Event()

        def strike(replica, link, data):
            is_batch = link.transaction.joins_the_tree and b"DELETE FROM audit_pending" in link.transaction.sent
            if is_batch and b"COMMIT" in data and first.acquire(blocking=False):
                (link.cut_at_reply if commits else link.cut)()
                if how == "kill":
                    replica.process.kill()
                struck.append(replica)
                is_struck.set()

        for replica, proxy in zip(self.replicas, self.proxies, strict=True):
            proxy.watcher = partial(strike, replica)
        assert is_struck.wait(60), "no replica joined records to the tree"
        for proxy in self.proxies:
            proxy.watcher = None
        return struck[0]

    def wait_until_joined(self):
        """Returns the seconds until all records that wait now are in the tree. Nobody reads the log meanwhile."""
        began, query = time.monotonic(), "SELECT xmin::text FROM audit_pending"
        with psycopg.connect(self.cluster.url, autocommit=True) as database:
            waiting = set(database.execute(query))
            while waiting := waiting & set(database.execute(query)):
                assert time.monotonic() < began + 60, "records were left outside the tree"
                time.sleep(0.02)
        return time.monotonic() - began

    async def crash_postgres(self):
        self.faults["crash PostgreSQL"] += 1
        await self.without_database(self.cluster.crash)

    async def fill_the_disk(self):
        self.faults["fill the disk"] += 1
        await self.without_database(self.cluster.fill_disk)

    async def without_database(self, take_away):
        await asyncio.to_thread(take_away)
        for replica in self.replicas:
            self.probes.add(probe := f"probe/{next(self.numbers)}")
            text = await self.attempt(self.runs[0], "app__note", {"id": probe}, replica=replica)
            self.expect(REFUSAL in text, f"with the database away, a call got: {text!r}")
        await asyncio.to_thread(lambda: (self.cluster.crash(), self.cluster.start()))
        for replica in self.replicas:
            await self.wait_for_recovery(replica)

    async def wait_for_recovery(self, replica):
        deadline = time.monotonic() + 60
        while True:
            args = {"id": f"back/{next(self.numbers)}"}
            if (text := await self.attempt(self.runs[0], "app__note", args, replica=replica)) == args["id"]:
                return
            said = (replica.folder / "log").read_text()[-3000:]
            assert time.monotonic() < deadline, (
                f"It has not recovered: {text!r}, status {replica.process.poll()}\n{said}"
            )
            await asyncio.sleep(0.1)

    def expect(self, holds, problem):
        if not holds:
            self.problems.append(problem)


def read_log(replica):
    """The allowed calls, each with the statuses of its outcomes; how often each hold was approved; and what is amiss.

    Records join the log as they arrive, so nothing here depends on their order.
    """
    allowed, statuses, approvals = [], defaultdict(list), Counter()
    problems = []
    with subprocess.Popen(replica.command("audit", "export"), stdout=subprocess.PIPE) as export:
        for record in map(json.loads, export.stdout):
            if record["kind"] == "decision" and record["action"] == "allow":
                kept = {key: record.get(key) for key in ("request_id", "args", "time", "hold_id")}
                allowed.append({**kept, "statuses": statuses[record["request_id"]]})
            elif record["kind"] == "outcome":
                statuses[record["request_id"]].append(record["status"])
            elif record["kind"] == "answer":
                approvals[record["hold_id"]] += 1
            elif record["kind"] == "tampering":
                problems.append(f"a false alarm: {record}")
    assert export.returncode == 0
    decisions = Counter(record["request_id"] for record in allowed)
    problems += [f"{each} has {decisions[each]} records of its decision" for each in statuses if decisions[each] != 1]
    problems += [f"{each} has the outcomes {ends}" for each, ends in statuses.items() if is_doubled(ends)]
    return allowed, approvals, problems


def is_doubled(statuses):
    """A call has one real outcome at most. It may also have been marked as unknown while that was on its way."""
    return len(statuses) > 2 or (len(statuses) == 2 and "unknown" not in statuses)


def compare(drive, ran, allowed, approvals, problems):
    drive.problems += problems
    expect, times = drive.expect, Counter(entry["id"] for entry in ran)
    sent, spent = defaultdict(list), defaultdict(list)
    for record in allowed:
        call_id, statuses = record["args"]["id"], record["statuses"]
        expect(statuses, f"{call_id} has no outcome")
        expect("ok" not in statuses or call_id in times, f"{call_id} is recorded as ok, and never ran")
        if "not_sent" not in statuses:
            sent[call_id].append(record)
    for entry in ran:
        records, call_id = sent[entry["id"]], entry["id"]
        expect(times[call_id] == 1, f"{call_id} ran {times[call_id]} times")
        is_prior = [datetime.fromisoformat(record["time"]).timestamp() <= entry["at"] for record in records]
        expect(is_prior == [True], f"{call_id} ran without its one prior record")
        possible = {"unknown"} if entry.get("fault") else {"ok", "unknown"}
        expect(all(set(record["statuses"]) <= possible for record in records), f"{call_id} has a wrong outcome")
        if entry["tool"] == "pay":
            spent[call_id.partition("/")[0]].append(entry["amount"])
        if entry["tool"] == "wire":
            expect(all(approvals[record["hold_id"]] == 1 for record in records), f"{call_id} ran unapproved")
    for run, amounts in spent.items():
        expect(len(amounts) <= USES and sum(amounts) <= TOTAL, f"{run} overspent: {amounts}")
    expect(drive.succeeded <= times.keys(), "a caller was told of a success that never ran")
    expect(not drive.probes & times.keys(), "a call ran while the database was away")
    full = sum(len(amounts) == USES or sum(amounts) > TOTAL - 80 for amounts in spent.values())
    unknown = sum(set(record["statuses"]) == {"unknown"} for record in allowed)
    tools, faults = Counter(entry["tool"] for entry in ran), Counter(entry.get("fault") for entry in ran)
    print(f"{len(ran):,} calls ran, {tools['wire']} of them on an approval.")
    print(f"{full} of {len(drive.runs)} budgets were used up.")
    print(f"Faults: {dict(drive.faults)}, {faults['hang']} hung calls, {faults['crash']} crashed servers.")
    print(f"Once the tree's writer was stopped, the waiting records joined within {drive.longest_join:.2f} s.")
    print(f"{unknown} calls are marked as unknown.")
    expect(tools["wire"] and full, "no approval or budget was put to the test")


async def run(replicas, proxies, cluster, options):
    key = replicas[0].cli("keys", "create", "chaos", "--role", "admin")
    count = max(1, options.calls // CALLS_A_RUN)
    runs = await asyncio.to_thread(replicas[0].planned_runs, key, PLAN, count)
    async with (
        new_http(key) as http,
        asyncio.timeout(120 + 60 * options.rounds + options.calls / 20),
        asyncio.TaskGroup() as tasks,
    ):
        drive = Drive(http, replicas, proxies, cluster, runs, options.seed)
        for work in (drive.break_things(options.calls, options.rounds), *(drive.caller() for _ in range(CALLERS))):
            tasks.create_task(work)
    return drive


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000, help="how many must succeed")
    parser.add_argument("--rounds", type=int, default=4, help="of eight faults each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as stack:
        folder, cluster = Path(stack.enter_context(tempfile.TemporaryDirectory())), Cluster(durable=True)
        stack.callback(cluster.remove)
        settings = {
            "unplanned": "block",
            "hold_wait": 0,
            "max_pending_holds": 100_000,
            "mcp_servers": {
                "app": {"command": sys.executable, "args": [str(SERVER), str(folder / "ran")], "timeout": 2}
            },
            "policy": [{"effect": "hold", "tool": "app__wire"}],
        }
        proxies = [stack.enter_context(PostgresProxy(cluster.url)) for _ in range(2)]
        replicas = [Replica(folder / "one", {**settings, "database_url": proxies[0].url})]
        stack.callback(replicas[0].start().stop)
        replicas.append(Replica(folder / "other", {**settings, "database_url": proxies[1].url}, keys_from=replicas[0]))
        stack.callback(replicas[1].start().stop)
        drive = uvloop.run(run(replicas, proxies, cluster, options))
        for _ in range(15):  # a call that lost its outcome is marked once its time-out has passed
            log = read_log(replicas[1])
            if all(record["statuses"] for record in log[0]):
                break
            time.sleep(2)
        compare(drive, list(map(json.loads, (folder / "ran").read_text().splitlines())), *log)
        (folder / "checkpoint").write_text(f"{drive.checkpoint}\n")
        verify = replicas[1].command("audit", "verify", "--checkpoint", str(folder / "checkpoint"))
        drive.expect(subprocess.run(verify, check=False).returncode == 0, "the log does not verify")
        for replica in replicas:
            if alarm := ALARM.search(said := (replica.folder / "log").read_text()):
                drive.problems.append(said[alarm.start() :][:3000])
    print("\n".join(drive.problems[:20]) or "Nothing ran twice, unrecorded, unapproved or over its budget.")
    return bool(drive.problems)


if __name__ == "__main__":
    sys.exit(main())
