"""Tells other processes which holds the calls of this one are waiting on.

A wait costs a write when it begins and one when it ends. In between, one write for the whole process renews them all.
"""

import asyncio
import secrets
import time
from types import TracebackType
from typing import Literal, Self

from onplan.core.limits import WAIT_LEASE_SECONDS
from onplan.store import Store, Transaction


class WaitingCalls:
    """The waits of one process. No write is awaited: a wait that is not stored only misinforms, and soon lapses."""

    def __init__(self, store: Store) -> None:
        self.write = store.write
        self.process = secrets.token_hex(8)
        self._renewed = 0.0

    def renew_if_due(self) -> None:
        """It is called from the event loop while some call sleeps, so the renewals stop when that loop does."""
        if time.monotonic() - self._renewed >= WAIT_LEASE_SECONDS / 3:
            self._renewed = time.monotonic()
            self.write(self._renew, run=self.process)  # a lock that nothing else takes

    def _renew(self, tx: Transaction) -> None:
        tx.waits.renew(self.process, time.time(), time.time() + WAIT_LEASE_SECONDS)


class WaitingCall:
    """One call that may come to wait, until `deadline` on the monotonic clock. Leaving its context ends the wait."""

    _holds: tuple[str, ...] = ()
    """Each that it has waited on, be it in a transaction that was then undone."""
    _id = ""
    _run = ""
    _ended: Literal["cancelled", "stopped"] | None = None

    def __init__(self, calls: WaitingCalls, deadline: float) -> None:
        self._calls, self.deadline = calls, deadline

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        self._ended = "cancelled" if kind and issubclass(kind, asyncio.CancelledError) else "stopped"
        if self._holds:
            self._calls.write(self._end, run=self._run)

    def wait_on(self, tx: Transaction, hold: str, run: str) -> None:
        """Call it in the transaction that holds the call, so that nobody sees the hold without its wait."""
        left, now = self.deadline - time.monotonic(), time.time()
        if left <= 0:
            return
        self._end(tx)
        self._run, self._id = run, self._id or secrets.token_hex(8)
        self._holds = tuple({*self._holds, hold})
        tx.waits.begin(hold, self._id, self._calls.process, run, now, now + WAIT_LEASE_SECONDS, now + left)
        if self._ended:  # the caller left while this transaction was on its way
            self._end(tx)

    def _end(self, tx: Transaction) -> None:
        for hold in self._holds:
            tx.waits.end(hold, self._id, self._ended or "stopped")
