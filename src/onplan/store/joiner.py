"""The thread that joins waiting records to the audit log's tree. Every process on PostgreSQL has one."""

import logging
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from onplan.core.errors import StoreError
from onplan.store import joining
from onplan.store.keyring import KeyRing
from onplan.store.pool import Pool
from onplan.store.sql import SharedDatabase
from onplan.store.tables.log import LOG_LOCK, TAMPERED
from onplan.store.tables.pending import Backlog, any_wait
from onplan.store.writer import Job

_INTERVAL_SECONDS = 0.5


class Joiner:
    """Joins the records of all replicas, a dead one's too, and sees to it that none of its own process is missing.

    It has a connection of its own, so that a full pool does not hold it up.
    """

    def __init__(self, database: SharedDatabase, keys: KeyRing, backlog: Backlog) -> None:
        self._database = database
        self._backlog = backlog
        self._pool = Pool(database, keys, backlog, 1)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._join_until_closed, name="onplan-joiner", daemon=True)
        self._thread.start()

    def catch_up(self) -> None:
        """Returns once every record that was stored before has joined, or that has failed. It blocks."""
        with suppress(StoreError):  # calls and `audit verify` say what is wrong, and the records wait
            expected = self._backlog.unconfirmed()
            if expected or self._backlog.is_stuck or self._database.peek(any_wait):
                while not self._join_a_batch(expected):
                    pass
                self._backlog.confirm(expected)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._backlog.unconfirmed():
            self.catch_up()
        self._pool.close()

    def _join_until_closed(self) -> None:
        while not self._closed.wait(_INTERVAL_SECONDS):
            try:
                self.catch_up()
            except Exception:  # this thread must go on
                logging.getLogger("onplan").exception("onplan could not add waiting records to the audit log.")

    def _join_a_batch(self, expected: dict[str, int]) -> bool:
        """True if it was the last."""
        done: Future[joining.Batch] = Future()
        work = partial(joining.join_a_batch, expected=expected)
        self._pool.enqueue(Job(work, lambda jobs: jobs[0].resolve(done), LOG_LOCK, joining.read_ahead))
        batch = done.result()
        self._backlog.is_stuck = batch == "stuck"
        if batch == "stuck":
            raise StoreError(TAMPERED)
        return batch == "last"
