"""The environment of a server's process, and the ending of its whole process group."""

import asyncio
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from onplan.config import posix
from onplan.config.inherited_variables import is_inherited
from onplan.upstream.transports.forks import keep_from_forks, no_fork

GRACE_SECONDS = 2.0


def child_environment(configured: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if is_inherited(name, value)}
    # With a fixed seed, what a Python server builds from a set has the same order at each start.
    return {"PYTHONHASHSEED": "0", **inherited, **configured}


# The second read returns when onplan's end of the pipe closes, which even SIGKILL brings about.
_WATCHDOG = """
read group || exit
read nothing
for signal in 0 TERM KILL; do kill -s $signal -- "-$group" || exit; sleep 1; done
"""


class ProcessGroup:
    """Ends a server and all it started: by `end`, or through a tiny watchdog if onplan dies first."""

    def __init__(self) -> None:
        self._id: int | None = None
        with no_fork:
            # In its own session, so that a signal to onplan's group spares it.
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "onplan-watchdog"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
                start_new_session=True,
            )
            assert self._watchdog.stdin is not None
            keep_from_forks(self._watchdog.stdin.fileno())

    def adopt(self, leader: int) -> None:
        """If a start is cancelled, its process may come only after `end`. That one is killed at once."""
        self._id = leader
        assert self._watchdog.stdin is not None
        if self._watchdog.stdin.closed:
            self._signal("SIGKILL")
        else:
            self._watchdog.stdin.write(b"%d\n" % leader)

    async def end(self) -> None:
        try:
            await self.kill()
        finally:
            self._watchdog.kill()
            self._watchdog.communicate()

    async def kill(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS):
                    self._signal("SIGTERM")
                    # No event tells when the last member of a group has gone.
                    while self._signal(None):
                        await asyncio.sleep(0.02)
        finally:
            self._signal("SIGKILL")

    def _signal(self, name: Literal["SIGTERM", "SIGKILL"] | None) -> bool:
        """False once the group is empty. Its id may then be reused, so it is never signalled again."""
        if self._id is not None:
            try:
                posix.signal_group(self._id, name)
            except (ProcessLookupError, PermissionError):
                self._id = None
        return self._id is not None
