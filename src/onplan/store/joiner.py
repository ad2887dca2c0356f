"""The thread that joins waiting records to the audit log's tree. Every process on PostgreSQL has one."""

import logging
import threading
import time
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
_FAILING_SECONDS = 30


class Joiner:
    """Joins the records of all replicas, a dead one's too, and sees to it that none of its own process is missing.

    It has a connection of its own, so that a full pool does not hold it up.
    """

    def __init__(self, database: SharedDatabase, keys: KeyRing, backlog: Backlog) -> None:
        self._database = database
        self._backlog = backlog
        self._pool = Pool(database, keys, backlog, 1)
        self._failing_since: float | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._join_until_closed, name="onplan-joiner", daemon=True)
        self._thread.start()

    def catch_up(self) -> None:
        """Returns once every record that was stored before has joined, or that has failed. It blocks."""
        try:
            expected = self._backlog.unconfirmed()
            if expected or self._backlog.refusal or self._database.peek(any_wait):
                while not self._join_a_batch(expected):
                    pass
                self._backlog.confirm(expected)
            else:
                self._failing_since = None
        except StoreError as error:  # the records wait
            self._note_failure(error)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._backlog.unconfirmed():
            self.catch_up()
        self._pool.close()

    def _note_failure(self, error: StoreError) -> None:
        """Stops calls if joining alone keeps failing. In an outage they fail by themselves, and go on as it ends."""
        since, self._failing_since = self._failing_since, None
        with suppress(StoreError):
            if not self._backlog.refusal and self._database.peek(any_wait):
                self._failing_since = since = since or time.monotonic()
                if time.monotonic() - since >= _FAILING_SECONDS:
                    self._backlog.refusal = f"Records cannot join the audit log. Run `onplan audit verify`. {error}"
                    logging.getLogger("onplan").error("onplan: %s", self._backlog.refusal)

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
        self._failing_since = None
        self._backlog.refusal = TAMPERED if batch == "stuck" else None
        if batch == "stuck":
            raise StoreError(TAMPERED)
        return batch == "last"
