"""Keeps open SQLite connections out of a forked child.

SQLite tracks its file locks in the memory of the process. A child inherits that memory but not the locks, so a new
connection in the child takes none, and another process may delete the WAL file that it writes to. Closing an inherited
connection is unsafe too (https://sqlite.org/howtocorrupt.html). So the parent closes its connections before it forks,
and each opens again at its next transaction.
"""

import threading
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from onplan.config import posix

WAIT_SECONDS = 5
"""How long a fork waits for work in other threads to end."""


class Reopenable(Protocol):
    file: Path

    @property
    def is_open(self) -> bool: ...

    def disconnect(self) -> None: ...


class _Connections:
    """The SQLite connections of this process."""

    def __init__(self) -> None:
        self._inherited: set[Path] = set()
        self._start()
        posix.at_fork(before=self._before, after_in_parent=self._in_parent, after_in_child=self._in_child)

    def _start(self) -> None:
        self._changed = threading.Condition()
        self._all: WeakSet[Reopenable] = WeakSet()
        self._busy: set[Reopenable] = set()
        self._forking: set[int] = set()

    def add(self, connection: Reopenable) -> None:
        with self._changed:
            self._all.add(connection)

    def enter(self, connection: Reopenable) -> None:
        """Call this before using the connection. It waits while another thread forks."""
        with self._changed:
            while self._forking and connection not in self._busy:
                self._changed.wait()
            self._busy.add(connection)

    def leave(self, connection: Reopenable) -> None:
        with self._changed:
            self._busy.discard(connection)
            if self._forking:
                self._changed.notify_all()

    def is_inherited(self, file: Path) -> bool:
        """Whether this process was forked in the middle of a transaction on the file, and so cannot lock it."""
        return bool(self._inherited) and file.resolve() in self._inherited

    def _before(self) -> None:
        with self._changed:
            self._forking.add(threading.get_ident())
            self._changed.wait_for(lambda: not self._busy, WAIT_SECONDS)
            for connection in set(self._all) - self._busy:
                connection.disconnect()

    def _in_parent(self) -> None:
        with self._changed:
            self._forking.discard(threading.get_ident())
            self._changed.notify_all()

    def _in_child(self) -> None:
        for connection in self._all:
            if connection.is_open or connection in self._busy:
                self._inherited.add(connection.file.resolve())
                never_finalize(connection)
        self._start()


def never_finalize(inherited: object) -> None:
    """Keeps an object alive, even at exit. Its finalizers would act on files and sockets that the parent still uses."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


connections = _Connections()
