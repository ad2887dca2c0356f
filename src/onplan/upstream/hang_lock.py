"""Tells `onplan status`, which starts its own copy of each server, that another process's copy has hung.

That process holds a lock on a file beside the server's log. The lock ends with the process, so it is never stale.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onplan.config import posix
from onplan.upstream.stderr_log import file_name, make_folder

_SUFFIX = ".hung"


@contextmanager
def held(log_file: Path) -> Iterator[None]:
    make_folder(log_file)
    with os.fdopen(posix.open_no_follow(log_file.with_suffix(_SUFFIX), os.O_RDONLY | os.O_CREAT)) as file:
        posix.flock(file, "shared")
        try:
            yield
        finally:
            posix.flock(file, "release")  # closing is not enough if a forked child has the file open


def is_held(logs: Path, server: str) -> bool:
    """Whether any copy of the server has hung, including one that belongs to a user or a tenant."""
    return any(map(_is_locked, logs.rglob(Path(file_name(server)).with_suffix(_SUFFIX).name)))


def _is_locked(path: Path) -> bool:
    with suppress(OSError), path.open() as file:
        try:
            posix.flock(file, "exclusive")
        except BlockingIOError:
            return True
    return False
