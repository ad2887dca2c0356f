"""On PostgreSQL a record waits, sealed, before it joins the tree. Tampering with it meanwhile must show."""

import json
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from onplan.admin.verify_log import AuditFailure, verify
from onplan.core.errors import StoreError
from onplan.store import joiner, open_state
from onplan.store.tables.records import record_of
from tests.installation import eventually
from tests.postgres_proxy import PostgresProxy

NOON = "2026-01-01T12:00:00.000Z"


class Replica:
    def __init__(self, folder, url):
        self.keys, self.store = open_state(folder, url, 4)

    def record(self, note, run=None):
        record = {"time": NOON, "kind": "test", "note": str(note)}
        return self.store.write(lambda tx: tx.record(record), run=run).result()

    def notes(self):
        with self.store.read() as tx:
            verify(tx, self.keys.log, None, lambda _: None)
            return [json.loads(entry.body)["note"] for entry in tx.log.entries()]


@pytest.fixture
def url(cluster):
    return cluster.new_url()


@pytest.fixture
def start(installation, url, monkeypatch):
    """Starts a replica, which joins records only when its log is read."""
    monkeypatch.setattr(joiner, "_INTERVAL_SECONDS", 3600)

    def start(folder=installation.state, through=url):
        replica = Replica(folder, through)
        installation.open.enter_context(closing(replica.store))
        return replica

    return start


@pytest.fixture
def sql(url):
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection.execute


def test_a_record_is_found_by_its_reference_before_and_after_it_joins(start):
    replica = start()
    reference = replica.record("first")
    waiting = record_of(replica.store.peek(lambda tx: tx.log.get(reference)))
    assert (waiting.id, waiting.note, waiting.altered) == (reference, "first", False)
    assert replica.notes() == ["first"]
    assert replica.store.peek(lambda tx: tx.log.get(reference).id) == 1


def test_a_live_replica_joins_what_another_has_left(start, sql, monkeypatch):
    start().record("left")
    monkeypatch.setattr(joiner, "_INTERVAL_SECONDS", 0.01)
    start()
    eventually(lambda: sql("SELECT count(*) FROM audit").fetchone() == (1,))
    assert sql("SELECT count(*) FROM audit_pending").fetchone() == (0,)


def test_each_run_s_records_keep_their_order_whichever_replica_writes_and_joins_them(start):
    replicas = [start() for _ in range(3)]

    def write(run):
        choose = random.Random(run).choice
        for number in range(25):
            choose(replicas).record(f"{run} {number:02}", run)
            if number % 10 == 9:
                choose(replicas).store.log_size()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, "abcdef"))
    for replica in replicas:
        by_run = sorted(replica.notes(), key=lambda note: note[0])
        assert by_run == [f"{run} {number:02}" for run in "abcdef" for number in range(25)]


@pytest.mark.parametrize(
    ("edit", "finding"),
    [
        ("UPDATE audit_pending SET body = replace(body, 'second', 'better')", "was edited"),
        ("UPDATE audit_pending SET number = 7 WHERE number = 3", "was edited"),
        ("DELETE FROM audit_pending WHERE number = 1", "1 record was removed"),
        ("DELETE FROM audit_pending WHERE number < 3", "2 records were removed"),
        ("UPDATE audit_pending SET arrival = 9 WHERE number = 1", "was removed"),
        ("UPDATE audit_pending SET generation = 9 WHERE number = 2", "was edited, or sealed with a key"),
        ("INSERT INTO audit_pending SELECT 9, stream, number, reference, generation, body, seal "
         "FROM audit_pending WHERE number = 2", "was repeated"),
    ],
)  # fmt: skip
def test_another_replica_finds_a_waiting_record_that_was_tampered_with(start, sql, edit, finding):
    writer, other = start(), start()
    for note in ("first", "second", "third"):
        writer.record(note)
    sql(edit)
    with pytest.raises(AuditFailure, match=finding):
        other.notes()


@pytest.mark.parametrize("cover", ["SELECT 1", "UPDATE audit_streams SET joined = 2", "DELETE FROM audit_streams"])
def test_its_writer_finds_that_the_last_record_was_removed(start, sql, cover):
    writer, other = start(), start()
    writer.record("first")
    assert writer.notes() == ["first"]
    writer.record("last")
    sql("DELETE FROM audit_pending")
    sql(cover)
    assert other.notes() == ["first"]  # the window that remains if the writer dies now
    writer.store.close()
    with pytest.raises(AuditFailure, match="removed while waiting"):
        other.notes()


def test_work_that_fails_or_runs_again_leaves_no_gap(start):
    replica, attempts = start(), []

    def fail(tx):
        tx.record({"time": NOON, "kind": "test", "note": "lost"})
        tx.runs.get("a")
        raise LookupError

    def find_another_run(tx):
        attempts.append(tx.runs.get("a"))
        tx.record({"time": NOON, "kind": "test", "note": "once"})
        tx.runs.expose("b")

    assert isinstance(replica.store.write(fail, run="a").exception(), LookupError)
    replica.store.write(find_another_run, run="a").result()
    assert (len(attempts), replica.notes()) == (2, ["once"])


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_commit_that_gets_no_reply_raises_no_alarm(start, sql, url, is_stored):
    with PostgresProxy(url) as proxy:
        replica = start(through=proxy.url)
        replica.record("before")
        proxy.watcher = lambda link, _: link.cut_at_reply() if is_stored else link.cut()
        with pytest.raises(StoreError):
            replica.record("unsure")
        proxy.watcher = None
        replica.record("after")
        assert replica.notes() == ["before", *["unsure"] * is_stored, "after"]
        replica.store.close()


def test_a_replica_without_the_newest_key_stops_and_raises_no_alarm(start, installation):
    current = start()
    stale = start(shutil.copytree(installation.state, installation.folder / "stale"))
    current.keys.rotate()
    current.record("under the new key")
    assert stale.store.log_size() == 0
    assert "copy its keys.json" in str(stale.store.write(lambda tx: tx.require_log()).exception())
    assert current.notes() == ["under the new key"]
    shutil.copy(installation.state / "keys.json", installation.folder / "stale")
    assert stale.notes() == ["under the new key"]
    assert stale.store.write(lambda tx: tx.require_log()).exception() is None


def test_a_replica_of_an_earlier_release_can_record_nothing_and_so_runs_no_call(start, sql):
    start()
    with pytest.raises(psycopg.errors.NotNullViolation):
        sql("INSERT INTO audit (id, body, leaf, seal) VALUES (1, '', '', '')")


def test_no_call_runs_while_joining_keeps_failing(start, sql, monkeypatch, caplog):
    replica = start()
    replica.record("first")
    sql("INSERT INTO audit VALUES (1, '', '', '', 0)")  # it takes the first record's place

    def refusal():
        replica.store.log_size()
        return replica.store.write(lambda tx: tx.require_log()).exception()

    assert refusal() is None  # a passing failure stops nothing
    monkeypatch.setattr(joiner, "_FAILING_SECONDS", 0)
    assert "duplicate key" in str(refusal())
    assert "cannot join the audit log" in caplog.text
    sql("DELETE FROM audit")
    assert (refusal(), replica.notes()) == (None, ["first"])


def test_a_process_that_can_start_no_thread_loses_nothing_and_closes(start, monkeypatch):
    """From Python 3.12 on, that is so in an `atexit` function, which is where a client that was left open closes."""
    replica, other = start(), start()
    replica.record("first")

    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        writes = [replica.store.write(lambda tx: tx.runs.get("a"), run=run) for run in "abc"]
        assert [write.result() for write in writes] == [None] * 3
        replica.store.close()
    assert other.notes() == ["first"]
