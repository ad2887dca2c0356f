"""Tells the threads and tasks of a process about the changes that any process announces."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager

from onplan.core.errors import StoreError
from onplan.store.sql import Database
from onplan.store.tables import changes
from onplan.store.tables.changes import EVERYTHING, Cursor

_LINGER_SECONDS = 60
_TOPICS_REMEMBERED = 10_000


class ChangeFeed:
    """One thread reads the table `changes` for the whole process, when the database says to or a pause has passed.

    To miss no change, take `mark` first, then read the state, and then `watch` since that mark. A watcher may be woken
    with no cause, as when the thread starts or the database fails. The thread runs only while the feed is in use.
    """

    def __init__(self, database: Database, read: Callable[[Cursor | None], tuple[Cursor, set[str]]]) -> None:
        self.mark = 0
        """Counts the reads that found a change."""
        self._database = database
        self._read = read
        self._lock = threading.Lock()
        self._heard: OrderedDict[str, int] = OrderedDict()
        """The mark of each topic's last change, oldest first."""
        self._known_since = 0
        """Anything may have changed before this mark."""
        self._watchers: dict[str, set[Callable[[], object]]] = {}
        self._due = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_current = False
        """Whether the thread runs, and has made its first read."""
        self._used = 0.0
        self._is_closed = False

    def has_changed(self, topics: Collection[str], since: int) -> bool:
        """Whether a change has been heard of. It asks no database, so a very recent one may be missing."""
        with self._lock:
            self._keep_reading()
            return not self._is_current or self._has_changed(topics, since)

    @contextmanager
    def watch(self, topics: Collection[str], since: int, wake: Callable[[], object]) -> Iterator[None]:
        """Calls `wake`, on any thread, when one of the topics has changed since the mark. It must be quick."""
        watched = {*topics, EVERYTHING}
        with self._lock:
            self._keep_reading()
            if self._has_changed(topics, since):
                wake()
            for topic in watched:
                self._watchers.setdefault(topic, set()).add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._used = time.monotonic()
                for topic in watched:
                    self._watchers[topic].discard(wake)
                    if not self._watchers[topic]:
                        del self._watchers[topic]

    def wait(self, topics: Collection[str], since: int, seconds: float) -> None:
        """Blocks until one of the topics has changed since the mark, or the time is up."""
        changed = threading.Event()
        with self.watch(topics, since, changed.set):
            changed.wait(seconds)

    def close(self) -> None:
        with self._lock:
            self._is_closed, thread = True, self._thread
        self._due.set()
        if thread:
            thread.join()

    def _has_changed(self, topics: Collection[str], since: int) -> bool:
        return since < self._known_since or any(self._heard.get(topic, 0) > since for topic in topics)

    def _keep_reading(self) -> None:
        self._used = time.monotonic()
        if not (self._thread or self._is_closed):
            self._thread = threading.Thread(target=self._follow, name="onplan-changes", daemon=True)
            self._thread.start()

    def _follow(self) -> None:
        cursor, read_at = None, time.time()

        def read_soon() -> None:
            self._due.set()

        changes.readers.add(read_soon)
        with closing(self._database.listen(read_soon)) as listener:
            while self._is_in_use():
                self._due.clear()
                is_stale, read_at = time.time() - read_at > changes.KEPT_SECONDS / 2, time.time()
                try:
                    cursor, topics = self._read(None if is_stale else cursor)
                except StoreError:  # each watcher's own look tells it what is wrong
                    cursor, topics = None, {EVERYTHING}
                if topics:
                    self._publish(topics)
                self._due.wait(listener.pause)
        changes.readers.discard(read_soon)

    def _is_in_use(self) -> bool:
        with self._lock:
            if self._is_closed or not (self._watchers or time.monotonic() - self._used < _LINGER_SECONDS):
                self._thread, self._is_current = None, False
            return self._thread is not None

    def _publish(self, topics: set[str]) -> None:
        with self._lock:
            self.mark += 1
            for topic in topics:
                self._heard[topic] = self.mark
                self._heard.move_to_end(topic)
            while len(self._heard) > _TOPICS_REMEMBERED:
                self._known_since = max(self._known_since, self._heard.popitem(last=False)[1])
            if EVERYTHING in topics:
                self._known_since, self._is_current = self.mark, True
            for wake in {wake for topic in topics for wake in self._watchers.get(topic, ())}:
                wake()
