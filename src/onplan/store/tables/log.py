"""The audit log. Its records are the leaves of an RFC 9162 Merkle tree."""

import time
from collections.abc import Iterator
from itertools import count

import msgspec

from onplan.core.errors import StoreError
from onplan.core.jsonvalue import JsonObject, encoded
from onplan.core.log.checkpoint import LogKeys
from onplan.core.log.merkle import Frontier, leaf_hash
from onplan.store.cached_sql import CachedSql, Table, cached
from onplan.store.keyring import KeyRing
from onplan.store.tables.clock import Clock
from onplan.store.tables.pending import Pending

RECORD_VERSION = 1
LOG_LOCK = "log"
_PIECE_BYTES = 2_000_000
_PAGE = 250
_BUFFERED_RECORDS = 64
_CLOCK_NOTED_SECONDS = 60
_LAST = 2**63 - 1
_DROPPED = "CASE WHEN body = '' THEN (SELECT value FROM marks WHERE name = 'dropped') END"
TAMPERED = (
    "The audit log's head is not the one onplan sealed, so nothing more can be recorded and no call runs. "
    "If the keys were rotated on another replica, copy its keys.json. Otherwise run `onplan audit verify`, "
    "then restore from a backup."
)


class LogEntry(msgspec.Struct, frozen=True):
    id: int
    body: bytes
    """The record as JSON. It is empty once retention has dropped the record."""
    leaf: bytes
    seal: bytes
    dropped: str | None
    """For an empty record: the id of the last one that retention has dropped."""
    keys: LogKeys

    @property
    def is_intact(self) -> bool:
        """Whether this is the record that onplan wrote at this place. Only `verify` can tell that one is missing."""
        is_as_hashed = self.leaf == leaf_hash(self.body) if self.body else self.id <= _number(self.dropped)
        return is_as_hashed and self.keys.is_sealed(self.id, self.leaf, self.seal)


Savepoint = tuple[Frontier | None, list[tuple[bytes, int]], int, float]


class Log(Table):
    """Appends records and reads them. New records are buffered, to be hashed, sealed and inserted together.

    A *seal* is a MAC that ties a record's hash to its position. The *head* is the tree's size and right edge, and is
    sealed too. Nothing is appended to a log whose head does not match its seal.
    """

    def __init__(self, sql: CachedSql, keys: KeyRing) -> None:
        super().__init__(sql)
        self._keys = keys
        self._sealing: LogKeys
        self._head: Frontier | None = None
        """The head after the inserted records, once this transaction has appended. It is replaced, never changed."""
        self._unsaved: list[tuple[bytes, int]] = []
        """Each record with its reference."""
        self._clock_noted = 0.0

    def start(self) -> None:
        statement = "INSERT INTO audit_head (id, size, frontier, seal) VALUES (1, ?, ?, ?)"
        self._sql.run(statement, *_sealed(Frontier(), self._keys.log))

    def head(self) -> Frontier | None:
        """None if the stored head is missing or its seal is wrong."""
        self._save()
        return self._head or self._stored_head(self._keys.log)

    def is_open(self) -> bool:
        """Whether records can be appended."""
        return (self._head or self._cached_head(self._keys.log)) is not None

    def flush(self) -> None:
        self._save()
        if head := self._head:
            statement = "UPDATE audit_head SET size = ?, frontier = ?, seal = ?"
            self._sql.run(statement, *_sealed(head, self._sealing), keeps_cache=True)
            self._sql.remember(Log._cached_head, (self._sealing,), head)
            self._note_the_clock()
        self._head = None

    def _note_the_clock(self) -> None:
        """A process that writes records gives `Clock` a reading each minute, and at once if the clock went back."""
        if not 0 <= (now := time.time()) - self._clock_noted < _CLOCK_NOTED_SECONDS:
            Clock(self._sql).note(now)
            self._clock_noted = now

    def savepoint(self) -> Savepoint:
        return self._head, self._unsaved, len(self._unsaved), self._clock_noted

    def restore(self, savepoint: Savepoint) -> None:
        self._head, unsaved, size, self._clock_noted = savepoint
        self._unsaved = unsaved[:size]

    def append(self, record: JsonObject) -> int:
        return self.append_encoded(encoded(record))

    def append_encoded(self, record: bytes, reference: int = 0) -> int:
        """Puts a JSON object in the tree, and returns its id. `reference` is what it was known by while it waited."""
        if self._head is None:
            self._sql.lock(LOG_LOCK)
            self._sealing = self._keys.log
            self._head = self._cached_head(self._sealing)
            if self._head is None:
                raise StoreError(TAMPERED)
        record_id = self._head.size + len(self._unsaved) + 1
        self._unsaved.append((_numbered(record, record_id), reference))
        if len(self._unsaved) >= _BUFFERED_RECORDS:
            self._save()
        return record_id

    def _save(self) -> None:
        if self._unsaved and self._head:
            bodies, references = zip(*self._unsaved, strict=True)
            first, leaves = self._head.size + 1, list(map(leaf_hash, bodies))
            rows = zip(count(first), map(bytes.decode, bodies), leaves, self._sealing.seals(first, leaves), references)
            statement = "INSERT INTO audit (id, body, leaf, seal, reference) VALUES (?, ?, ?, ?, ?)"
            self._sql.run_many(statement, rows, keeps_cache=True)
            self._head, self._unsaved = self._head.copy(), []
            self._head.append(*leaves)

    def _stored_head(self, keys: LogKeys) -> Frontier | None:
        row = self._sql.row("SELECT size, frontier, seal FROM audit_head")
        return Frontier(row[0], row[1]) if row and keys.is_sealed(~row[0], row[1], row[2]) else None

    _cached_head = cached(_stored_head)

    def size(self) -> int:
        """The number of records. If the head is damaged, the rows are counted."""
        head = self.head()
        return head.size if head else int((self._sql.row("SELECT count(*) FROM audit") or (0,))[0])

    def entries(self, *, newest_first: bool = False) -> Iterator[LogEntry]:
        return self._between(-_LAST - 1, _LAST, newest_first=newest_first)

    def batch(self, first: int, last: int) -> list[LogEntry]:
        """The first few megabytes of the records with ids from `first` to `last`."""
        entries, size = [], 0
        for entry in self._between(first, last):
            entries.append(entry)
            if (size := size + len(entry.body) + len(entry.leaf)) > _PIECE_BYTES:
                break
        return entries

    def get(self, record_id: int) -> LogEntry | None:
        """Also takes the reference that `Transaction.record` gave. While its record waits, that is the entry's id."""
        if record_id >= 0:
            return next(self._entries("WHERE id = ?", record_id), None)
        if waiting := Pending(self._sql).get(record_id):  # first, since it may join between the two queries
            keys, body = self._keys.log, _numbered(waiting.body, record_id)
            seal = keys.seal(record_id, leaf_hash(body)) if waiting.is_sealed(keys) else b""
            return LogEntry(record_id, body, leaf_hash(body), seal, None, keys)
        return next(self._entries("WHERE reference = ? AND reference < 0 ORDER BY id DESC LIMIT 1", record_id), None)

    def drop_bodies(self, first: int, last: int) -> None:
        self._sql.run("UPDATE audit SET body = '' WHERE id BETWEEN ? AND ?", first, last)

    def _between(self, first: int, last: int, *, newest_first: bool = False) -> Iterator[LogEntry]:
        """Reads page by page, since PostgreSQL's client loads a whole result into memory."""
        clauses = f"WHERE id BETWEEN ? AND ? ORDER BY id {'DESC' if newest_first else 'ASC'} LIMIT {_PAGE}"
        while page := list(self._entries(clauses, first, last)):
            yield from page
            if len(page) < _PAGE:
                return
            first, last = (first, page[-1].id - 1) if newest_first else (page[-1].id + 1, last)

    def _entries(self, clauses: str, *values: object) -> Iterator[LogEntry]:
        self._save()
        # Read as bytes: an edited record need not be valid text.
        rows = self._sql.rows(f"SELECT id, CAST(body AS BLOB), leaf, seal, {_DROPPED} FROM audit {clauses}", *values)
        keys = self._keys.log  # after the query, so that a key which sealed one of its rows is among them
        return (LogEntry(place, body, leaf, seal, dropped, keys) for place, body, leaf, seal, dropped in rows)


def _numbered(record: bytes, record_id: int) -> bytes:
    return b'{"v":%d,"id":%d,%b' % (RECORD_VERSION, record_id, record[1:])


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() else 0


def _sealed(head: Frontier, keys: LogKeys) -> tuple[int, bytes, bytes]:
    """Negative positions keep a head's seal apart from any record's."""
    packed = head.packed()
    return head.size, packed, keys.seal(~head.size, packed)
