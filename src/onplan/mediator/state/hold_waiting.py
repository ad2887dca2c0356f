"""Lets a call sleep until a change is announced that it waits for, whichever process makes that."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from onplan.store import Store

_TICK_SECONDS = 0.25


class Wait(msgspec.Struct, frozen=True, kw_only=True):
    """What a call waits on."""

    topics: tuple[str, ...]
    """See `store.tables.changes`."""
    until: float
    """The time at which the answer may change by itself, as when a hold or a plan expires."""


class HoldWaiter:
    """Puts the waiting calls of one event loop to sleep. Meanwhile it calls `keep_alive` several times a second."""

    def __init__(self, store: Store, keep_alive: Callable[[], None]) -> None:
        self._store = store
        self._keep_alive = keep_alive
        self._sleeping: dict[asyncio.Event, Callable[[], bool]] = {}
        self._task: asyncio.Task[None] | None = None

    async def sleep(
        self, wait: Wait, since: int, deadline: float, is_interrupted: Callable[[], bool] = lambda: False
    ) -> None:
        """`since` is `store.changes.mark` from before the call read the state. `deadline` is on the monotonic clock.

        `is_interrupted` is for changes that are not stored. It must ask no database.
        """
        changed, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(changed.set)

        if is_interrupted():
            return
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._tick())
        self._sleeping[changed] = is_interrupted
        try:
            with self._store.changes.watch(wait.topics, since, wake), suppress(TimeoutError):
                async with asyncio.timeout(min(deadline - time.monotonic(), wait.until - time.time())):
                    await changed.wait()
        finally:
            del self._sleeping[changed]

    async def _tick(self) -> None:
        while self._sleeping:
            self._keep_alive()
            for changed, is_interrupted in self._sleeping.items():
                if is_interrupted():
                    changed.set()
            await asyncio.sleep(_TICK_SECONDS)
