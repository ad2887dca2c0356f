"""The thread that writes to SQLite. It commits waiting jobs in groups, so that they share one disk sync."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from onplan.core.errors import StoreError
from onplan.store.keyring import KeyRing
from onplan.store.sql import CLOSED, INSTALLATION_LOCK, SoleConnection, run_lock
from onplan.store.transaction import Transaction

GROUP_SIZE = 60

Reads = Callable[[Transaction], object] | None


class Job(msgspec.Struct):
    """One piece of work, and in the end its result or its error."""

    work: Callable[[Transaction], Any]
    report: Callable[[list[Any]], None]
    """Called with the job once it has ended, together with its neighbours that have the same `report`. Never raises."""
    lock: str = INSTALLATION_LOCK
    """The lock that it begins with, where writers work side by side."""
    reads: Reads = None
    """Makes the queries that the work is likely to make. See `Store.write`."""
    result: Any = None
    error: Exception | None = None

    def resolve(self, future: Any) -> None:
        """Takes a future of asyncio or of concurrent.futures."""
        future.set_result(self.result) if self.error is None else future.set_exception(self.error)


def lock_for(run: str | None) -> str:
    return INSTALLATION_LOCK if run is None else run_lock(run)


class Writer:
    """Runs jobs in the order of their arrival, up to GROUP_SIZE in one transaction. It owns the connection.

    A job that raises is rolled back alone. If the transaction itself is lost, every job in it gets that error.
    """

    def __init__(self, connection: SoleConnection, keys: KeyRing) -> None:
        self._connection = connection
        self._tx = Transaction(connection, keys)
        self._in_transaction = False
        self._waiting: deque[Job] = deque()
        self._wakeups: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Each says whether the store is still open."""
        self._closing = threading.Lock()
        self._closed = False
        self._thread = threading.Thread(target=self._write_until_closed, name="onplan-store", daemon=True)
        self._thread.start()

    def enqueue(self, job: Job) -> None:
        """Gives the job its place in the order. Call `wake` afterwards, or it may wait until `close`."""
        with self._closing:
            if not self._closed:
                self._waiting.append(job)
                return
        job.error = StoreError(CLOSED)
        job.report([job])

    def wake(self) -> None:
        self._wakeups.put(True)

    def current_transaction(self) -> Transaction | None:
        """None unless it is a running job that asks."""
        return self._tx if self._in_transaction and threading.current_thread() is self._thread else None

    def close(self) -> None:
        """Finishes the waiting jobs, and refuses later ones."""
        with self._closing:
            self._closed = True
        self._wakeups.put(False)
        self._thread.join()

    def _write_until_closed(self) -> None:
        with closing(self._connection):
            is_open = True
            while is_open:
                is_open = self._wakeups.get()
                for left in range(len(self._waiting), 0, -GROUP_SIZE):  # later jobs wait for their own wake-up
                    self._write([self._waiting.popleft() for _ in range(min(left, GROUP_SIZE))])

    def _write(self, group: Sequence[Job]) -> None:
        tx, start = self._tx, self._tx.savepoint()
        self._in_transaction = True
        try:
            self._connection.begin_writing()
            if self._connection.changed_by_others():
                tx.sql.clear_cache()
            if len(group) == 1:  # a lone job needs no SAVEPOINT, since its failure can end the transaction
                group[0].result = group[0].work(tx)
            else:
                for job in group:
                    self._run_among_others(job)
            tx.flush()
            self._connection.commit()
        except Exception as error:  # noqa: BLE001 - it belongs to whoever submitted the work
            self._connection.roll_back()
            tx.restore(start)
            for job in group:
                job.result, job.error = None, error
        self._in_transaction = False
        tx.committed()
        for report, jobs in groupby(group, attrgetter("report")):
            report(list(jobs))

    def _run_among_others(self, job: Job) -> None:
        """Most jobs write only to the transaction's buffers, so the SAVEPOINT waits for a job's first statement."""
        tx, start = self._tx, self._tx.savepoint()
        tx.sql.before_next_write = "SAVEPOINT job"
        try:
            job.result = job.work(tx)
        except Exception as error:  # noqa: BLE001 - as in `_write`
            try:
                # If the job wrote nothing, the SELECT shows whether the transaction has survived its error.
                self._connection.run("SELECT 1" if tx.sql.before_next_write else "ROLLBACK TO job")
            except StoreError as lost:
                raise (error if isinstance(error, StoreError) else lost) from None
            tx.restore(start)
            job.error = error
        finally:
            tx.sql.before_next_write = None
