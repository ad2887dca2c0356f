"""Keeps a forked child of this process from holding on to the servers' pipes.

A server and its watchdog learn that onplan has gone when their stdin closes, which it never does while a forked child
has a copy. In the child, each such descriptor is pointed at /dev/null, so that its number stays taken.
"""

import os
import threading
from contextlib import suppress

from onplan.config import posix

no_fork = threading.RLock()
"""Hold this lock from making a pipe until `keep_from_forks` has registered it."""

# Each descriptor with its pipe's device and inode, since the number is used again once the pipe has closed.
_pipes: dict[int, tuple[int, int]] = {}


def keep_from_forks(descriptor: int) -> None:
    with no_fork, suppress(OSError):  # it has closed already
        _pipes[descriptor] = _identity(descriptor)


def _identity(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino


def _release_in_child() -> None:
    no_fork.release()
    if not _pipes:
        return
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor, identity in _pipes.items():
        with suppress(OSError):
            if _identity(descriptor) == identity:
                os.dup2(nowhere, descriptor, inheritable=False)
    os.close(nowhere)
    _pipes.clear()


posix.at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_release_in_child)
