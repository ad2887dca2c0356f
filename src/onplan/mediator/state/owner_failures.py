"""Why each owner's copy of a `per` server last failed, for the console and `onplan status`.

Only the process that serves an owner starts that owner's copy. It keeps the cause in a file beside the copy's log, and
not in the audit log, which the owner's tenant can read. The file goes when the copy connects.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from onplan.config import Config, posix
from onplan.core.call import Owner
from onplan.upstream.stderr_log import file_name, make_folder

KEPT_SECONDS = 7 * 24 * 3600


class OwnerFailure(msgspec.Struct, frozen=True):
    tenant: str | None
    user: str | None
    cause: str
    at: float

    @property
    def owner(self) -> Owner:
        return Owner(self.tenant, self.user)


def note(config: Config, server: str, owner: Owner, cause: str | None) -> None:
    """A `cause` of None says that the copy works. A full disk must not stop the server, so errors are ignored."""
    file = config.state_dir / "logs" / owner.key / _file_name(server)
    with suppress(OSError):
        if cause is None:
            file.unlink(missing_ok=True)
            return
        make_folder(file)
        failure = OwnerFailure(owner.tenant, owner.user, config.masker.mask(cause), time.time())
        with os.fdopen(posix.open_no_follow(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as stream:
            stream.write(msgspec.json.encode(failure))


def of_server(config: Config, server: str) -> list[OwnerFailure]:
    """The failures of the last week, the newest first."""
    failures = []
    for file in (config.state_dir / "logs").glob(f"*/{_file_name(server)}"):
        with suppress(OSError, ValueError):  # it is being written, or has just been removed
            failures.append(msgspec.json.decode(file.read_bytes(), type=OwnerFailure))
    recent = (failure for failure in failures if failure.at > time.time() - KEPT_SECONDS)
    return sorted(recent, key=lambda failure: -failure.at)


def _file_name(server: str) -> Path:
    return Path(file_name(server)).with_suffix(".failure")
