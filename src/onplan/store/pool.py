"""The threads that write to PostgreSQL. Each has a connection, and gives each job a transaction of its own."""

import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Final

from onplan.core.errors import StoreError
from onplan.store.keyring import KeyRing
from onplan.store.sql import CLOSED, PooledConnection, Row, SharedDatabase, Statement
from onplan.store.tables.pending import Backlog, Stream
from onplan.store.transaction import Transaction
from onplan.store.writer import Job

# Each attempt holds all the locks that the earlier ones asked for, so only work on rows that keep changing needs many.
_MOST_ATTEMPTS = 20
_KEEPS_CHANGING = "Other work kept changing what this request needs, and nothing was stored. Try again."
_NO_THREAD = "onplan could start no thread to write to the database. Raise the limit on threads, or restart it."

_running = threading.local()


class Pool:
    """Runs up to `size` jobs at once. Jobs that name the same lock run one by one, in the order of their arrival.

    So a run whose transaction is slow takes up one connection, and other runs go past it. A thread and its connection
    start only when no other is free.
    """

    def __init__(self, database: SharedDatabase, keys: KeyRing, backlog: Backlog, size: int) -> None:
        self._new_worker = partial(_Worker, self, database, keys, backlog)
        self._size = size
        self._changing = threading.Lock()
        self._by_lock: dict[str, deque[Job]] = {}
        """The jobs that have not ended. The first of each lock is running, or `_ready`."""
        self._ready: deque[Job] = deque()
        self._idle: list[queue.SimpleQueue[Job | None]] = []
        """The inbox of each thread that has no job. The last to finish is used first, so that few are ever needed."""
        self._threads: list[threading.Thread] = []
        self._closed = False

    def enqueue(self, job: Job) -> None:
        with self._changing:
            if not self._closed and (job.lock in self._by_lock or self._start(job)):
                self._by_lock.setdefault(job.lock, deque()).append(job)
                return
        job.error = StoreError(CLOSED if self._closed else _NO_THREAD)
        job.report([job])

    def wake(self) -> None:
        """Jobs start as they arrive."""

    def current_transaction(self) -> Transaction | None:
        """None unless it is a running job that asks."""
        worker: _Worker | None = getattr(_running, "worker", None)
        return worker.current if worker and worker.pool is self else None

    def close(self) -> None:
        """Finishes the waiting jobs, and refuses later ones."""
        with self._changing:
            self._closed = True
            for inbox in self._idle:
                inbox.put(None)
        for thread in self._threads:
            thread.join()

    def _start(self, job: Job) -> bool:
        """False if no thread will run it."""
        if self._idle:
            self._idle.pop().put(job)
            return True
        if len(self._threads) < self._size:
            thread = threading.Thread(target=self._serve, args=(job,), name="onplan-store", daemon=True)
            with suppress(RuntimeError):  # the system has no more threads, or Python is exiting
                thread.start()
                self._threads.append(thread)
                return True
        if self._threads:
            self._ready.append(job)
        return bool(self._threads)

    def _serve(self, job: Job | None) -> None:
        inbox: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        worker = _running.worker = self._new_worker()
        while job:
            worker.run(job)
            self._take_next(job.lock, inbox)  # before the report, so that its caller's next job finds this thread free
            job.report([job])
            job = None  # an idle thread must not keep a call's arguments alive
            job = inbox.get()
        worker.close()

    def _take_next(self, ended: str, inbox: queue.SimpleQueue[Job | None]) -> None:
        with self._changing:
            jobs = self._by_lock[ended]
            jobs.popleft()
            if jobs:
                self._ready.append(jobs[0])
            else:
                del self._by_lock[ended]
            if self._ready:
                inbox.put(self._ready.popleft())
            elif self._closed:
                inbox.put(None)
            else:
                self._idle.append(inbox)


class _Worker:
    """One thread's connection, and its way of running a job."""

    def __init__(self, pool: Pool, database: SharedDatabase, keys: KeyRing, backlog: Backlog) -> None:
        self.pool = pool
        self.current: Transaction | None = None
        self._database = database
        self._keys = keys
        self._stream = Stream(backlog)
        self._open: tuple[PooledConnection, Transaction] | None = None
        self._foreseen = _Foreseen()
        self._rehearsal = Transaction(self._foreseen, keys)

    def run(self, job: Job) -> None:
        try:
            if self._open is None:
                connection = self._database.connect_to_write()
                self._open = connection, Transaction(connection, self._keys, self._stream)
            self._attempt_until_done(job, *self._open)
        except Exception as error:  # noqa: BLE001 - it belongs to whoever submitted the work
            job.result, job.error = None, error
        self.current = None
        if self._open:
            self._open[1].committed()

    def close(self) -> None:
        if self._open:
            self._open[0].close()

    def _attempt_until_done(self, job: Job, connection: PooledConnection, tx: Transaction) -> None:
        locks, queries = self._foresee(job)
        self.current, start = tx, tx.savepoint()
        for _ in range(_MOST_ATTEMPTS):
            try:
                connection.begin_writing(self._keys.origin, locks, queries)
                job.result = job.work(tx)
                tx.flush()
                with self._stream.committing(lambda: connection.must_run_again):
                    connection.commit()
            except Exception:
                connection.roll_back()
                tx.restore(start)
                if not connection.must_run_again:
                    raise
                locks, queries = connection.locks, list(dict.fromkeys(connection.queries))
            else:
                return
            finally:
                tx.sql.clear_cache()
        raise StoreError(_KEEPS_CHANGING)

    def _foresee(self, job: Job) -> tuple[set[str], list[Statement]]:
        foreseen = self._foreseen
        foreseen.locks, foreseen.queries = {job.lock}, {}
        if job.reads:
            self.current = self._rehearsal
            self._rehearsal.sql.clear_cache()
            job.reads(self._rehearsal)
        return foreseen.locks, list(foreseen.queries)


class _Foreseen:
    """An `Sql` that notes which queries and locks it is asked for. It finds no rows, and stores nothing."""

    dialect: Final = "postgres"
    locks: set[str]
    queries: dict[Statement, None]

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        self.queries[query, values] = None
        return iter(())

    def row(self, query: str, *values: object) -> Row | None:
        return next(self.rows(query, *values), None)

    def lock(self, name: str) -> None:
        self.locks.add(name)

    def run(self, statement: str, *values: object) -> None: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def lock_tables(self, tables: Sequence[str]) -> None: ...

    def scan(self, table: str) -> Iterator[Row]:
        return iter(())
