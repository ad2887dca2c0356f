"""The calls that Windows lacks, for the modules that a gateway's client loads too.

On Windows onplan is only such a client. These modules must import there, and whatever needs more points to WSL.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Literal

from onplan.core.errors import needs_wsl

LockAction = Literal["exclusive", "shared", "release"]

if sys.platform == "win32":

    def at_fork(**hooks: Callable[[], object]) -> None:
        """Windows has no fork."""

    def flock(file: IO[Any], action: LockAction) -> None:
        raise needs_wsl("Locking a file")

    def open_no_follow(path: Path, flags: int) -> int:
        raise needs_wsl("Writing to the state folder")

    def signal_group(group: int, name: Literal["SIGTERM", "SIGKILL"] | None) -> None:
        raise needs_wsl("Running a server")

else:
    import fcntl
    import signal

    _FLAGS = {"exclusive": fcntl.LOCK_EX, "shared": fcntl.LOCK_SH, "release": fcntl.LOCK_UN}

    def at_fork(**hooks: Callable[[], object]) -> None:
        os.register_at_fork(**hooks)

    def flock(file: IO[Any], action: LockAction) -> None:
        """Never waits: raises BlockingIOError if another process has the lock."""
        fcntl.flock(file, _FLAGS[action] | fcntl.LOCK_NB)

    def open_no_follow(path: Path, flags: int) -> int:
        """Refuses a symbolic link. A new file is its owner's alone."""
        return os.open(path, flags | os.O_NOFOLLOW, 0o600)

    def signal_group(group: int, name: Literal["SIGTERM", "SIGKILL"] | None) -> None:
        """With None, it only finds out whether the group has a process, and raises if not."""
        os.killpg(group, signal.Signals[name] if name else 0)
