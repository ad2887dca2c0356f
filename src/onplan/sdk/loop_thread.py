"""The background thread whose event loop owns all of a client's connections."""

import asyncio
import concurrent.futures.thread  # noqa: F401 - its fork hook takes a lock, so it must be registered before ours
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

from onplan.config import posix
from onplan.core.errors import OnplanError
from onplan.store import forking

T = TypeVar("T")

_CLOSED = "The client is closed. Make a new one."


class LoopThread:
    """Runs coroutines for callers on any thread or event loop. After `close` or a fork it raises OnplanError."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._closed = False
        self._thread = threading.Thread(target=self._loop.run_forever, name="onplan", daemon=True)
        self._thread.start()
        _running.add(self)

    @property
    def is_inherited(self) -> bool:
        """True in a forked child, where the thread does not exist and any lock may be held for ever."""
        return os.getpid() != self._process

    def require_usable(self) -> None:
        if self.is_inherited:
            raise OnplanError("A client does not survive fork(). Make a new one in the child process.")
        if self._closed:
            raise OnplanError(_CLOSED)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is self._thread:
            work.close()
            raise OnplanError("An async callback cannot call the synchronous Client. Make it a plain function.")
        future = self.submit(work)
        try:
            return future.result()
        except CancelledError:
            raise OnplanError(_CLOSED) from None
        finally:
            future.cancel()  # after Ctrl-C, this cancels the request at the server

    async def run_async(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(self.submit(work))
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            raise OnplanError(_CLOSED) from None

    def close(self, last: Coroutine[Any, Any, None]) -> None:
        """Runs `last`, cancels all other tasks, and stops the thread. A second caller waits for the first."""
        if self.is_inherited:
            forking.never_finalize((self, last))  # `last` refers to all the connections, which are the parent's
            return
        with self._lock:
            first = not self._closed
            self._closed = True
        if not first:
            last.close()
            self._thread.join()
            return
        try:
            asyncio.run_coroutine_threadsafe(self._finish(last), self._loop).result()
        finally:
            _running.discard(self)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        try:
            self.require_usable()
            with self._lock:
                self.require_usable()
                return asyncio.run_coroutine_threadsafe(work, self._loop)
        except OnplanError:
            work.close()
            raise

    def pause_until(self, resumed: threading.Event) -> None:
        """Blocks the loop between two callbacks, until `resumed` is set."""
        paused = threading.Event()

        def pause() -> None:
            paused.set()
            resumed.wait()

        if threading.current_thread() is not self._thread:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(pause)
                paused.wait(forking.WAIT_SECONDS)

    async def _finish(self, last: Coroutine[Any, Any, None]) -> None:
        try:
            await last
        finally:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)


_running: set[LoopThread] = set()
_fork = threading.local()


def _pause_for_fork() -> None:
    """Pauses every loop. One may be importing a module or starting a server, and a child would hang on that work."""
    _fork.is_over = threading.Event()
    for loop_thread in _running.copy():
        loop_thread.pause_until(_fork.is_over)


# The hooks that are registered last run first, so the loops pause before the store closes its connections.
posix.at_fork(before=_pause_for_fork, after_in_parent=lambda: _fork.is_over.set(), after_in_child=_running.clear)
