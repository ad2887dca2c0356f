"""Deletes finished runs, lapsed holds and expired plans, by default and in every mode. The log keeps its records."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from onplan.core.errors import StoreError
from onplan.mediator.state.installation import Installation
from onplan.store import Store, Transaction
from onplan.store.tables.finished import Batch
from onplan.store.tables.hook_calls import KEPT_SECONDS
from onplan.store.tables.runs import ACTIVITY_SECONDS

Kind = Callable[[Transaction], Batch | None]
"""Finds the next batch of one kind of row."""

_DAY = 86400
_RATE_EVENTS_KEPT = 2 * _DAY  # twice the longest window
_FIRST_PAUSE_SECONDS, _PAUSE_SECONDS = 5, 600
_BRIEF_SECONDS = 0.1


def confirmed_time(installation: Installation) -> float:
    """Takes a reading of the clock, and returns a time that has surely passed, or 0. It blocks."""
    readings = installation.store.peek(lambda tx: tx.clock.stored())
    if readings.after(time.time()) != readings:
        readings = installation.store.write(lambda tx: tx.clock.note(time.time())).result()
    return readings.confirmed


def clean(installation: Installation, keep_going: Callable[[], bool] = lambda: True) -> None:
    """It blocks, but writes in batches so that calls go on. If nothing is old even by the clock, it writes nothing."""
    store, days = installation.store, installation.config.settings.keep_finished_days
    upgraded = float(store.peek(lambda tx: tx.metadata.get("upgraded")) or 0)
    if any(map(store.peek, _kinds(time.time(), days, upgraded))):
        delete_all(store, _kinds(confirmed_time(installation), days, upgraded), keep_going)


def clean_briefly(installation: Installation) -> None:
    """For a process that is about to end. What it has no time for is left to the next one."""
    deadline = time.monotonic() + _BRIEF_SECONDS
    with suppress(StoreError):  # calls report the failure already
        clean(installation, lambda: time.monotonic() < deadline)


def delete_all(store: Store, kinds: Iterable[Kind], keep_going: Callable[[], bool]) -> None:
    """`keep_going` is asked after each batch, so that even the slowest process deletes one."""
    for kind in kinds:
        while batch := store.peek(kind):
            store.write(partial(_delete, batch)).result()
            if not keep_going():
                return


def _delete(batch: Batch, tx: Transaction) -> None:
    batch(tx.finished)


def _kinds(now: float, days: int | None, upgraded: float) -> list[Kind]:
    """In the order of deletion: a plan stays while a hold or a run names it. What ended before an upgrade stays."""
    kinds: list[Kind] = [
        lambda tx: tx.finished.keyed_calls(now),
        lambda tx: tx.finished.used_tickets(now),
        lambda tx: tx.finished.hooked_calls(now - KEPT_SECONDS),
        lambda tx: tx.finished.rate_events(now - _RATE_EVENTS_KEPT),
    ]
    if days is None:
        return kinds
    before = now - days * _DAY
    return [
        *kinds,
        lambda tx: tx.finished.holds(upgraded, before),
        lambda tx: tx.finished.sightings(upgraded, before),
        lambda tx: tx.finished.runs(upgraded, before, idle_since=before - ACTIVITY_SECONDS),
        lambda tx: tx.finished.unused_plans(upgraded, before),
    ]


class Cleaner:
    """A thread that cleans up until it is closed. A process too short-lived for a turn cleans briefly at its end."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._work, name="onplan-cleanup", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ended.set()
        self._thread.join()

    def _work(self) -> None:
        if self._ended.wait(_FIRST_PAUSE_SECONDS):
            clean_briefly(self._installation)
        while not self._ended.is_set():
            with suppress(StoreError):  # calls report the failure already, and the next turn tries again
                clean(self._installation, lambda: not self._ended.is_set())
            self._ended.wait(_PAUSE_SECONDS)
