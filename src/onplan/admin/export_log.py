"""Exports the audit log as JSON Lines, or as CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from onplan.core.jsonvalue import Json, JsonObject, dumps
from onplan.core.text.visible import visible
from onplan.store import Store
from onplan.store.record_ids import RecordIds
from onplan.store.tables.log import LogEntry
from onplan.store.tables.records import DROPPED, UNREADABLE

Format = Literal["jsonl", "csv"]

_COLUMNS = (
    *("id", "time", "kind", "tool", "action", "reason", "rule", "run", "agent", "user", "tenant"),
    *("request_id", "hold_id", "status", "duration_ms", "error_class", "by", "message", "args"),
)
# Older records have a counter there, of a connection that tenants may share.
_NOT_FOR_TENANTS = ("upstream_id",)
_BATCH_BYTES = 2_000_000
_NEIGHBOURS = 32
_CELL_CHARS = 32_000  # Excel's limit is 32,767
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one, within quotes too.
_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def batches(store: Store, last: int, first: int = 1) -> Iterator[list[LogEntry]]:
    """The records in batches. Each has its own snapshot, so that a slow reader does not keep the journal growing."""
    while True:
        with store.read() as tx:
            batch = tx.log.batch(first, last)
        if not batch:
            return
        yield batch
        first = batch[-1].id + 1


def batches_of(store: Store, ids: Sequence[int]) -> Iterator[list[LogEntry]]:
    """The records with these ids, which ascend. Neighbours are read together."""
    place = 0
    while place < len(ids):
        batch, size = [], 0
        with store.read() as tx:
            while place < len(ids) and size < _BATCH_BYTES:
                near = ids[place : bisect_right(ids, ids[place] + _NEIGHBOURS, place)]
                entries = tx.log.batch(near[0], near[-1])
                batch += [entry for entry in entries if entry.id in near]
                size += sum(len(entry.body) + len(entry.leaf) for entry in entries)
                place = bisect_right(ids, entries[-1].id if entries else near[-1], place)
        yield batch


def heading(kind: Format) -> bytes:
    # The BOM is what makes Excel read UTF-8.
    return b"" if kind == "jsonl" else f"{','.join(_COLUMNS)},other,altered\r\n".encode("utf-8-sig")


def encoded(entries: Iterable[LogEntry], kind: Format) -> bytes:
    if kind == "jsonl":
        return b"".join(_line(entry) + b"\n" for entry in entries)
    return _csv(_row(entry, _fields(entry)) for entry in entries)


def encoded_for_a_tenant(entries: Iterable[LogEntry], kind: Format, ids: RecordIds, tenant: str) -> bytes:
    """The lines are not the tree's leaves, so no checkpoint can prove them. Each says if its record was altered."""
    shown = ((entry, for_a_tenant(entry, ids, tenant)) for entry in entries)
    if kind == "csv":
        return _csv(_row(entry, fields) for entry, fields in shown)
    marked = (fields if entry.is_intact else fields | {"altered": True} for entry, fields in shown)
    return b"".join(dumps(fields).encode() + b"\n" for fields in marked)


def for_a_tenant(entry: LogEntry, ids: RecordIds, tenant: str) -> JsonObject:
    """A record's fields, without the numbers that grow with other tenants' work."""
    fields = {name: value for name, value in _fields(entry).items() if name not in _NOT_FOR_TENANTS}
    return fields | {"id": ids.shown_to(tenant, entry.id)}


def _csv(rows: Iterable[list[Json]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _line(entry: LogEntry) -> bytes:
    return entry.body or dumps({"id": entry.id, "kind": DROPPED, "leaf_hash": entry.leaf.hex()}).encode()


def _fields(entry: LogEntry) -> JsonObject:
    try:
        return msgspec.json.decode(_line(entry), type=dict)
    except (ValueError, RecursionError):
        return {"id": entry.id, "kind": UNREADABLE}


def _row(entry: LogEntry, fields: JsonObject) -> list[Json]:
    return [
        *(_cell(fields.pop(column, None)) for column in _COLUMNS),
        _cell(fields),
        None if entry.is_intact else "yes",
    ]


def _cell(value: Json) -> Json:
    if value is None or isinstance(value, int | float):
        return value
    text = _FORMULA.sub(r"\1'", visible(value if isinstance(value, str) else dumps(value)))
    return text if len(text) <= _CELL_CHARS else f"{text[:_CELL_CHARS]}[{len(text) - _CELL_CHARS} more characters]"
