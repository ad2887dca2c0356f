"""All the tables, as one transaction sees them."""

import logging
from collections.abc import Callable

from onplan.core.errors import InvalidToken, StoreError
from onplan.core.jsonvalue import JsonObject, encoded
from onplan.core.plans.tokens import SignedPlan
from onplan.store.cached_sql import CachedSql
from onplan.store.keyring import KeyRing
from onplan.store.sql import Sql
from onplan.store.tables import log
from onplan.store.tables.api_keys import ApiKeys
from onplan.store.tables.changes import Changes
from onplan.store.tables.clock import Clock
from onplan.store.tables.credentials import Credentials
from onplan.store.tables.finished import Finished
from onplan.store.tables.holds import Holds
from onplan.store.tables.hook_calls import HookCalls
from onplan.store.tables.idempotency import Idempotency
from onplan.store.tables.labels import Labels
from onplan.store.tables.maintenance import Maintenance
from onplan.store.tables.metadata import Metadata
from onplan.store.tables.outbox import Outbox
from onplan.store.tables.pending import Pending, Stream
from onplan.store.tables.pins import Pins
from onplan.store.tables.plans import Plans, Unsaved
from onplan.store.tables.rates import Rates
from onplan.store.tables.request_buckets import RequestBuckets
from onplan.store.tables.runs import Runs
from onplan.store.tables.sightings import Sightings
from onplan.store.tables.standing import Standing
from onplan.store.tables.tasks import Tasks
from onplan.store.tables.used_tickets import UsedTickets
from onplan.store.tables.waits import Waits

Savepoint = tuple[Unsaved, log.Savepoint, int, int]


class Transaction:
    """What the work of a write or a read is given. It is valid only while that work runs, and only on its thread.

    Audit records and spent uses are buffered, so that a whole group of jobs saves them with a few statements. The
    tables' methods read the buffers too, so no caller can tell.
    """

    loaded_plans: dict[str, SignedPlan | InvalidToken] | None = None
    """Set for work that may use only the plans that were verified before it took the lock."""

    def __init__(self, connection: Sql, keys: KeyRing, stream: Stream | None = None) -> None:
        """With a `stream`, new records wait to join the log. Without, they join it in this transaction."""
        self.keys = keys
        self._stream = stream
        self.sql = sql = CachedSql(connection)
        self.changes = Changes(sql, self.after_commit)
        self.runs = Runs(sql)
        self.plans = Plans(sql)
        self.tasks = Tasks(sql)
        self.holds = Holds(sql, self.changes)
        self.standing = Standing(sql)
        self.waits = Waits(sql)
        self.sightings = Sightings(sql)
        self.labels = Labels(sql)
        self.credentials = Credentials(sql)
        self.rates = Rates(sql)
        self.request_buckets = RequestBuckets(sql)
        self.pins = Pins(sql)
        self.api_keys = ApiKeys(sql)
        self.used_tickets = UsedTickets(sql)
        self.idempotency = Idempotency(sql, self.changes)
        self.hook_calls = HookCalls(sql)
        self.outbox = Outbox(sql)
        self.metadata = Metadata(sql)
        self.clock = Clock(sql)
        self.finished = Finished(sql)
        self.maintenance = Maintenance(sql)
        self.log = log.Log(sql, keys)
        self.pending = Pending(sql)
        self._after_commit: list[Callable[[], object]] = []

    def record(self, record: JsonObject) -> int:
        """Stores an audit record. Returns what `log.get` finds it by: its id, or else a negative reference."""
        if self._stream:
            return self.pending.add(self._stream, encoded(record), self.keys.log)
        return self.log.append(record)

    def require_log(self) -> None:
        """Raises StoreError if no record can join the log."""
        if not self.log.is_open():
            raise StoreError(log.TAMPERED)
        if self._stream and (refusal := self._stream.backlog.refusal):
            raise StoreError(refusal)

    def after_commit(self, effect: Callable[[], object]) -> None:
        """For what cannot be undone. It runs on the writing thread once the work is on disk, so keep it quick."""
        self._after_commit.append(effect)

    def committed(self) -> None:
        effects, self._after_commit = self._after_commit, []
        for effect in effects:
            try:
                effect()
            except Exception:  # the work is stored, and must be reported as such
                logging.getLogger("onplan").exception("onplan could not follow up on a write.")

    def flush(self) -> None:
        """Saves the buffers, before the commit."""
        self.plans.flush()
        self.log.flush()
        self.changes.flush()

    def savepoint(self) -> Savepoint:
        """The present state of the buffers, for `restore`."""
        return self.plans.savepoint(), self.log.savepoint(), self.sql.writes, len(self._after_commit)

    def restore(self, savepoint: Savepoint) -> None:
        """Does for the buffers and the cache what a rollback does for the database."""
        plans, records, writes, effects = savepoint
        del self._after_commit[effects:]
        if self._stream:
            self._stream.numbered = self._stream.stored
        self.plans.restore(plans)
        self.log.restore(records)
        if self.sql.writes != writes:
            self.sql.clear_cache()
