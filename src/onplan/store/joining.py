"""Moves waiting records into the audit log's tree. One that was edited, removed or repeated leaves a record of that."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal

from onplan.core.errors import StoreError
from onplan.core.jsonvalue import encoded
from onplan.core.text.wording import counted
from onplan.store.tables.log import LOG_LOCK, TAMPERED
from onplan.store.transaction import Transaction

Batch = Literal["more", "last", "stuck"]
"""`stuck` means that the head, or the next record, was sealed with no key that this process has."""

_RECORDS_AT_A_TIME = 1000


def read_ahead(tx: Transaction) -> None:
    tx.log.head()
    tx.pending.oldest(_RECORDS_AT_A_TIME)


def join_all(tx: Transaction) -> None:
    """For work that needs every record so far in the tree."""
    while (batch := join_a_batch(tx, {})) != "last":
        if batch == "stuck":
            raise StoreError(TAMPERED)


def join_a_batch(tx: Transaction, expected: Mapping[str, int]) -> Batch:
    """`expected` says how many records each stream of this process had stored before this transaction began."""
    tx.sql.lock(LOG_LOCK)
    waiting, keys = tx.pending.oldest(_RECORDS_AT_A_TIME), tx.keys.log
    if tx.log.head() is None:
        return "stuck"
    # After a rotation, a record under the new key is left to a replica that has that key.
    records = list(takewhile(lambda record: record.generation <= keys.generation, waiting))
    before = tx.pending.joined({*expected, *(record.stream for record in records)}, keys)
    joined = before.copy()
    for record in records:
        if not record.is_sealed(keys):
            _report(tx, "edited", 1)
        elif record.number <= joined[record.stream]:
            _report(tx, "repeated or reordered", 1)
        else:
            _report(tx, "removed", record.number - joined[record.stream] - 1)
            tx.log.append_encoded(record.body, record.reference)
            joined[record.stream] = record.number
    batch: Batch = "stuck" if len(records) < len(waiting) else "more" if len(waiting) == _RECORDS_AT_A_TIME else "last"
    if batch == "last":
        for stream, stored in expected.items():
            _report(tx, "removed", stored - joined[stream])
            joined[stream] = max(joined[stream], stored)
    tx.pending.delete(records)
    tx.pending.set_joined({stream: count for stream, count in joined.items() if count != before[stream]}, keys)
    return batch


def _report(tx: Transaction, event: str, count: int) -> None:
    if count > 0:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        detail = f"{counted(count, 'record')} {'was' if count == 1 else 'were'} {event} while waiting to join the log"
        record = {"time": now, "kind": "tampering", "tool": None, "action": None, "reason": None}
        tx.log.append_encoded(encoded({**record, "event": event, "size": count, "detail": detail}))
        tx.after_commit(lambda: logging.getLogger("onplan").error("onplan: %s. Run `onplan audit verify`.", detail))
