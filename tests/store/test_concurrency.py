"""The guarantees of `Store` and `AsyncWriter` among threads, loops and processes, on either database."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from onplan.admin.verify_log import verify
from onplan.config import load_config
from onplan.core.call import Caller
from onplan.core.errors import StoreError
from onplan.store import open_state
from onplan.store.async_writer import AsyncWriter
from onplan.store.writer import GROUP_SIZE
from tests.installation import eventually
from tests.store.pausing import TIMEOUT, writer_paused

COUNTING_PROGRAM = """
import sys
from onplan.config import load_config
from onplan.store import open_state

def increment(tx):
    tx.metadata.set("probe", str(value := int(tx.metadata.get("probe") or 0) + 1))
    tx.log.append({"kind": "test", "note": value})

config = load_config(sys.argv[1])
_, store = open_state(config.state_dir, config.database_url)
print(flush=True)
input()
for _ in range(50):
    store.write(increment).result()
store.close()
"""


@pytest.fixture
def open_store(installation):
    """Each call opens one more store on the same database."""
    config = load_config(installation.file)
    return lambda: installation.open.enter_context(closing(open_state(config.state_dir, config.database_url)[1]))


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def notes(installation):
    """The notes in the audit log, which must verify, as a newly opened store reads them."""

    def read():
        config = load_config(installation.file)
        keys, store = open_state(config.state_dir, config.database_url)
        with closing(store), store.read() as tx:
            verify(tx, keys.log, None, lambda _: None)
            return [json.loads(entry.body)["note"] for entry in tx.log.entries()]

    return read


def counter(tx):
    return int(tx.metadata.get("probe") or 0)


def increment(tx):
    """Reads through the cache, writes a row, and buffers a record."""
    tx.metadata.set("probe", str(value := counter(tx) + 1))
    append(value, tx)
    return value


def append(note, tx):
    return tx.log.append({"kind": "test", "note": note})


def failing(work):
    def work_and_fail(tx):
        work(tx)
        raise LookupError

    return work_and_fail


def in_one_group(store, *works):
    """Each job's result, or the class of its error."""
    with writer_paused(store):
        futures = [store.write(work) for work in works]
    return [type(future.exception()) if future.exception(TIMEOUT) else future.result() for future in futures]


def test_work_runs_in_the_order_of_its_submission_from_a_loop_or_not(store, notes):
    numbers = list(range(1, 3 * GROUP_SIZE))

    async def submit():
        writer = AsyncWriter(store)
        writes = [(writer if number % 3 else store).write(partial(append, number)) for number in numbers]
        return await asyncio.gather(*map(asyncio.wrap_future, writes))

    assert asyncio.run(submit()) == numbers
    assert notes() == numbers


@pytest.mark.sqlite
def test_all_work_runs_on_one_thread_that_is_not_the_loop_s(store):
    async def threads():
        writer = AsyncWriter(store)
        return {await writer.write(lambda _: threading.get_ident()) for _ in range(5)}

    assert asyncio.run(threads()) == {store.write(lambda _: threading.get_ident()).result()} != {threading.get_ident()}


@pytest.mark.sqlite
def test_a_group_commits_together_and_answers_only_then(store):
    with ThreadPoolExecutor(1) as pool:
        with writer_paused(store):
            first = store.write(increment)
            second = store.write(lambda tx: (counter(tx), pool.submit(store.peek, counter).result(), first.done()))
        assert second.result(TIMEOUT) == (1, 0, False)
    assert store.peek(counter) == 1


def test_a_loop_that_never_stops_writing_still_gets_its_answers(store):
    async def write_in_every_iteration():
        writer = AsyncWriter(store)
        futures = [writer.write(counter) for _ in range(10)]
        async with asyncio.timeout(TIMEOUT):
            while not futures[0].done():
                futures.append(writer.write(counter))
                await asyncio.sleep(0)
            return set(await asyncio.gather(*futures))

    assert asyncio.run(write_in_every_iteration()) == {0}


def violate_a_constraint(tx):
    for _ in range(2):
        tx.runs.start("twice", Caller("agent"), "program", 0)


@pytest.mark.parametrize(
    ("work", "error"),
    [
        pytest.param(failing(counter), LookupError, id="only read"),
        pytest.param(failing(increment), LookupError, id="wrote a row"),
        pytest.param(failing(partial(append, "lost")), LookupError, id="buffered a record"),
        pytest.param(failing(lambda tx: [append("lost", tx) for _ in range(200)]), LookupError, id="filled the buffer"),
        pytest.param(violate_a_constraint, StoreError, id="refused by the database"),
    ],
)
def test_a_failing_job_leaves_the_others_of_its_group_whole(store, notes, work, error):
    assert in_one_group(store, increment, work, increment, work) == [1, error, 2, error]
    assert in_one_group(store, work) == [error]
    assert (notes(), store.peek(counter), store.peek(lambda tx: tx.runs.get("twice"))) == ([1, 2], 2, None)


@pytest.mark.sqlite
def test_a_failed_commit_fails_the_whole_group_and_the_next_one_goes_on(open_store, notes, monkeypatch):
    connect = sqlite3.connect

    def checking_foreign_keys(*args, **more):
        (database := connect(*args, **more)).execute("PRAGMA foreign_keys = ON")
        return database

    monkeypatch.setattr(sqlite3, "connect", checking_foreign_keys)
    store = open_store()
    table = "CREATE TABLE nodes (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES nodes DEFERRABLE INITIALLY DEFERRED)"
    store.write(lambda tx: tx.sql.run(table)).result()

    def break_the_commit(tx):
        tx.sql.run("INSERT INTO nodes VALUES (1, 2)")

    assert in_one_group(store, increment, break_the_commit, increment) == [StoreError] * 3
    assert in_one_group(store, increment, increment) == [1, 2]
    assert notes() == [1, 2]


@pytest.mark.sqlite
def test_once_sqlite_has_rolled_back_by_itself_no_later_job_of_the_group_is_kept(store, notes):
    assert in_one_group(store, increment, lambda tx: tx.sql.run("ROLLBACK"), increment) == [StoreError] * 3
    assert (notes(), store.write(counter).result()) == ([], 0)


def test_a_cancelled_caller_s_work_runs_and_its_end_goes_to_unclaimed(store, notes):
    unclaimed = []

    async def cancel_two():
        writer = AsyncWriter(store)
        with writer_paused(store):
            works = increment, failing(increment), increment
            *cancelled, awaited = [writer.write(work, lambda *end: unclaimed.append(end)) for work in works]
            for future in cancelled:
                future.cancel()
        return await awaited

    assert asyncio.run(cancel_two()) == 2
    assert [(result, type(error)) for result, error in unclaimed] == [(1, type(None)), (None, LookupError)]
    assert notes() == [1, 2]


def test_a_caller_that_is_cancelled_after_the_commit_is_unclaimed_once(store):
    unclaimed = []

    async def cancel_late():
        writer = AsyncWriter(store)
        future = writer.write(increment, lambda *end: unclaimed.append(end))
        store.write(counter).result()  # blocks the loop, so that the first result waits for it
        future.cancel()
        await writer.write(counter)

    asyncio.run(cancel_late())
    assert unclaimed == [(1, None)]


def test_unclaimed_is_called_after_the_loop_has_closed(store):
    unclaimed = []

    async def leave():
        AsyncWriter(store).write(increment, lambda *end: unclaimed.append(end)).cancel()

    with writer_paused(store):
        asyncio.run(leave())
    eventually(lambda: unclaimed == [(1, None)])
    assert store.write(increment).result(TIMEOUT) == 2


def test_an_unclaimed_that_raises_is_logged_and_harms_no_other_job(store, caplog):
    async def write():
        writer = AsyncWriter(store)
        with writer_paused(store):
            writer.write(increment, lambda *_: 1 / 0).cancel()
            awaited = writer.write(increment)
        return await asyncio.wait_for(awaited, TIMEOUT)

    assert asyncio.run(write()) == 2
    assert "ZeroDivisionError" in caplog.text


def test_a_thread_s_write_cannot_be_cancelled(store):
    with writer_paused(store):
        assert not (future := store.write(increment)).cancel()
    assert future.result(TIMEOUT) == 1


def test_close_finishes_the_waiting_work_and_refuses_more(store, notes):
    with ThreadPoolExecutor(1) as pool, writer_paused(store):
        waiting = [store.write(increment) for _ in range(2 * GROUP_SIZE)]
        closed = pool.submit(store.close)
        eventually(lambda: store.write(counter).done())
        assert not closed.done()
    assert [future.result(0) for future in waiting] == notes() == list(range(1, 2 * GROUP_SIZE + 1))
    with pytest.raises(StoreError, match="closed"):
        store.write(increment).result(0)


def test_close_finishes_what_a_loop_has_only_just_submitted(store, notes):
    async def write_and_close():
        writer = AsyncWriter(store)
        before = writer.write(increment)
        store.close()
        return await asyncio.gather(before, writer.write(increment), return_exceptions=True)

    before, after = asyncio.run(write_and_close())
    assert (before, type(after), notes()) == (1, StoreError, [1])


@pytest.mark.parametrize("stores", [1, 2])
def test_threads_and_loops_lose_no_update(open_store, notes, stores):
    def from_a_thread(store):
        return [store.write(increment).result(TIMEOUT) for _ in range(20)]

    async def from_a_loop(store):
        writer = AsyncWriter(store)
        return [value for _ in range(4) for value in await asyncio.gather(*(writer.write(increment) for _ in range(5)))]

    opened = [open_store() for _ in range(stores)] * (4 // stores)
    with ThreadPoolExecutor(8) as pool:
        threads = pool.map(from_a_thread, opened)
        seen = [*pool.map(asyncio.run, map(from_a_loop, opened)), *threads]
    assert all(own == sorted(own) for own in seen)
    assert sorted(value for own in seen for value in own) == notes() == list(range(1, 161))


def test_processes_lose_no_update(installation, notes):
    command = [sys.executable, "-c", COUNTING_PROGRAM, installation.file]
    start = partial(subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    with start() as first, start() as second:
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
    assert (first.returncode, second.returncode, notes()) == (0, 0, list(range(1, 101)))


def test_no_cached_answer_outlives_another_store_s_write(open_store):
    first, second = open_store(), open_store()
    for value in (1, 2):
        assert first.write(counter).result() == first.peek(counter) == value - 1
        second.write(increment).result()
    assert first.write(partial(append, "third")).result() == 3


def test_a_writer_holds_up_no_reader_and_shows_it_nothing_uncommitted(open_store):
    store = open_store()
    store.write(increment).result()
    with writer_paused(store, increment):
        for reader in (store, open_store()):
            with reader.read() as tx:
                assert (counter(tx), reader.peek(counter), tx.log.size()) == (1, 1, 1)
    assert store.peek(counter) == 2


def test_a_reader_holds_up_no_writer_and_keeps_its_snapshot(store):
    with store.read() as tx:
        assert tx.log.size() == 0
        assert store.write(increment).result(TIMEOUT) == 1
        assert (counter(tx), list(tx.log.entries())) == (0, [])


def test_a_peek_within_a_write_sees_that_write(store):
    assert store.write(lambda tx: (increment(tx), store.peek(counter))).result() == (1, 1)


JOBS = st.tuples(
    st.lists(st.sampled_from(["increment", "read", "append", "append many", "size"]), max_size=4), st.booleans()
)
GROUPS = st.lists(st.tuples(st.sampled_from([0, 1]), st.lists(JOBS, min_size=1, max_size=6)), min_size=1, max_size=4)


def test_any_groups_of_jobs_act_as_if_each_job_ran_alone(open_store, notes):
    """Two stores take turns. The model is a number and a list, which only a job that succeeds changes."""
    stores, names = [open_store(), open_store()], count()
    model = {"counter": 0, "notes": []}

    def act(step, name, tx):
        if step.startswith("append"):
            return [append(name, tx) for _ in range(1 if step == "append" else 40)][-1]
        return {"increment": increment, "read": counter, "size": lambda tx: tx.log.size()}[step](tx)

    def expected(steps, name, fails):
        value, log, results = model["counter"], list(model["notes"]), []
        for step in steps:
            value += step == "increment"
            log += {"increment": [value], "append": [name], "append many": [name] * 40}.get(step, [])
            results.append(value if step in ("increment", "read") else len(log))
        if fails:
            return LookupError
        model.update(counter=value, notes=log)
        return results

    def job(steps, name, tx):
        return [act(step, name, tx) for step in steps]

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(GROUPS)
    def check(groups):
        for which, jobs in groups:
            named = [(steps, f"job {next(names)}", fails) for steps, fails in jobs]
            works = [(failing if fails else partial)(partial(job, steps, name)) for steps, name, fails in named]
            assert in_one_group(stores[which], *works) == [expected(*each) for each in named]

    check()
    assert (stores[0].peek(counter), notes()) == (model["counter"], model["notes"])
