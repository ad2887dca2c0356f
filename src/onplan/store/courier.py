"""An event loop's writes. Those of calls go to the store a group at a time: all that came during the last commit."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from onplan.store.engine import Store
from onplan.store.transaction import Transaction
from onplan.store.writer import GROUP_SIZE, Outcome, Work

T = TypeVar("T")
Unclaimed = Callable[[Any, Exception | None], None]
"""Gets the result or the error that nobody waits for, on either thread."""
_Job = tuple[Work, asyncio.Future[Any] | None, Unclaimed | None]
_Awaited = list[tuple[asyncio.Future[Any], Unclaimed | None, Any, Exception | None]]

_LINGER_SECONDS = 0.002


class Courier:
    """Work goes on if its caller is cancelled."""

    def __init__(self, store: Store) -> None:
        self.loop = asyncio.get_running_loop()
        self._store = store
        self._brief: list[_Job] = []
        self._taking = threading.Lock()
        self._is_due = False
        self._is_busy = False
        """A group is on its way."""
        self._lingering: asyncio.TimerHandle | None = None

    def write(self, work: Callable[[Transaction], T], unclaimed: Unclaimed | None = None) -> asyncio.Future[T]:
        future = self.loop.create_future()
        self._store.submit([work], partial(self._committed, [(work, future, unclaimed)], _deliver))
        return future

    def write_brief(self, work: Callable[[Transaction], T], unclaimed: Unclaimed | None) -> asyncio.Future[T]:
        """For work that takes so little time that the loop itself may run it."""
        self._brief.append((work, future := self.loop.create_future(), unclaimed))
        self._is_due = True
        if not self._is_busy:
            self._go_on()
        return future

    def post(self, work: Work, unclaimed: Unclaimed) -> None:
        """Brief work that nobody waits for. It lingers for a moment, to share the next call's sync."""
        self._brief.append((work, None, unclaimed))
        if not (self._is_busy or self._lingering):
            self._go_on()

    def hand_in(self) -> None:
        """From any thread, before the store closes."""
        with self._taking:
            jobs, self._brief = self._brief, []
        for job in jobs:
            self._store.submit([job[0]], partial(self._committed, [job], _deliver))

    def _go_on(self) -> None:
        self._is_busy = self._is_due
        if self._is_due:
            self.loop.call_soon(self._send)
        elif self._brief and not self._lingering:
            self._lingering = self.loop.call_later(_LINGER_SECONDS, self._stop_lingering)

    def _stop_lingering(self) -> None:
        self._lingering, self._is_due = None, True
        if not self._is_busy:
            self._go_on()

    def _send(self) -> None:
        if self._lingering:
            self._lingering.cancel()
        with self._taking:
            jobs, self._brief = self._brief[:GROUP_SIZE], self._brief[GROUP_SIZE:]
        self._lingering, self._is_busy, self._is_due = None, bool(jobs), bool(self._brief)
        if jobs:
            self._store.submit_brief([job[0] for job in jobs], partial(self._committed, jobs, self._deliver_and_go_on))

    def _committed(self, jobs: Sequence[_Job], deliver: Callable[[_Awaited], None], outcomes: list[Outcome]) -> None:
        """On the writing thread, since the loop of a caller who has left may never run again."""
        awaited = []
        for (_, future, unclaimed), outcome in zip(jobs, outcomes, strict=True):
            if future and not future.cancelled():
                awaited.append((future, unclaimed, *outcome))
            elif unclaimed:
                unclaimed(*outcome)
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(deliver, awaited)

    def _deliver_and_go_on(self, awaited: _Awaited) -> None:
        _deliver(awaited)
        self._go_on()


def _deliver(awaited: _Awaited) -> None:
    for future, unclaimed, result, error in awaited:
        if not future.cancelled():
            future.set_exception(error) if error else future.set_result(result)
        elif unclaimed:
            unclaimed(result, error)
