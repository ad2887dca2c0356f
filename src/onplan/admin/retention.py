"""Drops the content of old records. Their hashes stay, so the log and every checkpoint still verify."""

import time
from collections.abc import Callable
from functools import partial

from onplan.admin.cleanup import Kind, delete_all
from onplan.admin.verify_log import AuditFailure
from onplan.core.log.merkle import leaf_hash
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.timestamps import iso_time
from onplan.store import Transaction
from onplan.store.index.database import forget_dropped
from onplan.store.tables.clock import SKEW_SECONDS
from onplan.store.tables.records import record_of


def prune(installation: Installation, before: float, by: str, keep_going: Callable[[], bool] = lambda: True) -> int:
    """Drops the records older than `before`, and counts them. It blocks, but writes in batches so that calls go on."""
    with installation.store.read() as tx:
        first, (last, last_time) = _dropped(tx), _last_before(tx, before, keep_going)
    if last > first:
        facts = {"through": last, "before": iso_time(before), "by": by}
        installation.store.write(lambda tx: installation.record(tx, "retention", **facts)).result()
    while keep_going() and installation.store.write(partial(_drop_piece, last=last, last_time=last_time)).result():
        pass
    of_that_time: list[Kind] = [
        lambda tx: tx.finished.holds(0, before),
        lambda tx: tx.finished.plans(before),
        lambda tx: tx.finished.sightings(0, before),
        lambda tx: tx.finished.credentials(before),
    ]
    delete_all(installation.store, of_that_time, keep_going)
    return clear_index(installation) - first


def clear_index(installation: Installation, cleared: int = 0) -> int:
    """Clears dropped records from this replica's search index. Returns the last one's id, to pass as `cleared`."""
    if (dropped := installation.store.peek(_dropped)) != cleared:
        forget_dropped(installation.config.state_dir, dropped)
    return dropped


def has_record_before(installation: Installation, before: float) -> bool:
    """Whether the oldest record that still has its content was written before that time."""
    oldest = installation.store.peek(lambda tx: tx.log.get(_dropped(tx) + 1))
    return oldest is not None and record_of(oldest).time.timestamp() < before


def _dropped(tx: Transaction) -> int:
    return int(tx.metadata.get("dropped") or 0)


def _last_before(tx: Transaction, before: float, keep_going: Callable[[], bool]) -> tuple[int, float]:
    """The id and time of the last record to drop.

    A record that is dated in the future, or before an earlier record, was written under a wrong clock. It neither
    ends the search nor counts as old, and is dropped together with the first old record after it.
    """
    last, last_time = _dropped(tx), float(tx.metadata.get("dropped_time") or 0)
    reached, size, future = last, tx.log.size(), max(before, time.time()) + SKEW_SECONDS
    last_time = last_time if last_time < future else 0
    while keep_going() and (batch := tx.log.batch(reached + 1, size)):
        for entry in batch:
            reached, written = entry.id, record_of(entry).time.timestamp()
            if before <= written <= future:
                return last, last_time
            if last_time - SKEW_SECONDS <= written < before:
                last, last_time = entry.id, max(last_time, written)
    return last, last_time


def _drop_piece(tx: Transaction, last: int, last_time: float) -> bool:
    batch = tx.log.batch(_dropped(tx) + 1, last)
    for entry in batch:
        if entry.leaf != leaf_hash(entry.body):  # dropping it would hide that
            raise AuditFailure(f"record {entry.id} was edited, so it is not dropped")
    if batch:
        tx.log.drop_bodies(batch[0].id, batch[-1].id)
        tx.metadata.set("dropped", str(batch[-1].id))
        if batch[-1].id == last:
            tx.metadata.set("dropped_time", str(last_time))
    return bool(batch)
