"""Checks the audit log against its seals, its head and any checkpoint kept elsewhere."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import chain

import msgspec

from onplan.core.errors import OnplanError
from onplan.core.log.checkpoint import Checkpoint, LogKeys
from onplan.core.log.merkle import Frontier, leaf_hash
from onplan.core.text.wording import counted
from onplan.store import Transaction
from onplan.store.tables.log import LogEntry

_PROGRESS_RECORDS = 1000
_START_BYTES = 90  # a record's kind comes within these, and nothing that a user wrote does


class AuditFailure(OnplanError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The audit log does not verify: {finding}. Keep a copy, and compare it with a backup.")


class _Numbered(msgspec.Struct):
    id: int


def verify(tx: Transaction, keys: LogKeys, kept: Checkpoint | None, progress: Callable[[int], None]) -> Checkpoint:
    """Returns the log's size and root, or raises AuditFailure at the first record that is wrong."""
    tree = Frontier()
    entries, dropped, droppable = tx.log.entries(), 0, 0
    for entry in entries:
        expected = tree.size + 1
        dropped += not entry.body and dropped == tree.size  # only from the start, and only as a record says
        is_as_hashed = dropped == expected or entry.leaf == leaf_hash(entry.body)
        intact = is_as_hashed and keys.is_sealed(expected, entry.leaf, entry.seal)
        if entry.id != expected or not intact:
            raise AuditFailure(_what_happened(expected, entry, entries))
        tree.append(entry.leaf)
        if dropped and b'"retention"' in entry.body and (record := json.loads(entry.body))["kind"] == "retention":
            droppable = max(droppable, record["through"])
        if b'"kind":"tampering"' in entry.body[:_START_BYTES]:
            raise AuditFailure(f"record {entry.id} says that {json.loads(entry.body)['detail']}")
        if tree.size % _PROGRESS_RECORDS == 0:
            progress(tree.size)
        if kept and kept.size == tree.size and kept.root != tree.root():
            raise AuditFailure(f"its first {kept.size} records are not those of the checkpoint, so it was rewritten")
    if dropped > droppable:
        raise AuditFailure(f"record {droppable + 1} was emptied, and not by retention")
    head = tx.log.head()
    if head and head.size > tree.size:
        raise AuditFailure(f"record {tree.size + 1} was removed, with all after it up to record {head.size}")
    if kept and kept.size > tree.size:
        raise AuditFailure(f"it was rolled back to {tree.size} records, and the checkpoint shows {kept.size}")
    if head is None or (head.size, head.root()) != (tree.size, tree.root()):
        raise AuditFailure(f"its head was edited, so record {tree.size + 1} and later ones may have been removed")
    if any(record.generation > tx.keys.log.generation for record in tx.pending.oldest(1)):
        raise AuditFailure("the next record to join it was edited, or sealed with a key that keys.json lacks here")
    return Checkpoint(tree.size, tree.root())


def in_words(verified: Checkpoint, size: int, now: float) -> str:
    """What a verification that passed has shown. `size` is the log's size by now."""
    at = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M:%S} UTC"
    since = f" {counted(size - verified.size, 'record')} came since." if size > verified.size else ""
    extent = f"up to record {verified.size}" if verified.size else "with no record yet"
    return f"The audit log verifies {extent}, as of {at}.{since} Its root is {verified.root.hex()}."


def _what_happened(expected: int, found: LogEntry, later: Iterator[LogEntry]) -> str:
    claimed = _own_id(found)
    if found.id < expected:
        return f"record {found.id} was added by someone else"
    if found.id == expected and claimed in (None, expected):
        return f"record {expected} was edited"
    for entry in chain([found], later):
        if _own_id(entry) == expected:
            return f"record {expected} was reordered, and now stands at place {entry.id}"
    moved_up = found.id > expected or found.leaf == leaf_hash(found.body)
    return f"record {expected} was {'removed' if moved_up else 'edited'}"


def _own_id(entry: LogEntry) -> int | None:
    try:
        return msgspec.json.decode(entry.body, type=_Numbered).id
    except ValueError:
        return None
