"""One account's tokens on disk, and the lock that lets one process at a time change them."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakSet

import msgspec

from onplan.config import posix
from onplan.config.fsync import sync
from onplan.core.text.masking import learn_secrets
from onplan.upstream.oauth.account import Account

_VERSION = 1
_RENEW_AHEAD_SECONDS = 60
# Longer than a holder may spend on discovery and a token request.
_LOCK_WAIT_SECONDS = 120
_LOCK_POLL_SECONDS = 0.025

_locks: WeakSet[BinaryIO] = WeakSet()


def _close_inherited_locks() -> None:
    """A forked child's copy of a lock file would keep the lock after the parent has released it."""
    for handle in _locks:
        handle.close()


posix.at_fork(after_in_child=_close_inherited_locks)


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Login(msgspec.Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    server: str
    terms: str
    """The account's `settings_digest` when the tokens were issued."""
    issuer: str
    client_id: str | None
    access_token: str
    refresh_token: str | None
    issued_at: float
    expires_at: float | None
    grant: dict[str, Any]
    """The rest of the SDK's record: scopes, the issuer's endpoints, and a client that onplan registered."""

    def __repr__(self) -> str:
        return f"<Login to {self.server!r}>"

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and time.time() >= self.expires_at

    @property
    def is_due(self) -> bool:
        if self.expires_at is None:
            return False
        return time.time() >= self.expires_at - min(_RENEW_AHEAD_SECONDS, (self.expires_at - self.issued_at) / 2)


class TokenFile:
    def __init__(self, state_dir: Path, account: Account) -> None:
        self.account = account
        self._state_dir = state_dir
        self._file = state_dir / "logins" / f"{account.key}.json"

    def content(self) -> bytes | None:
        """The file's bytes, or None. Reading needs no lock, since a write replaces the whole file."""
        with self._explained(), suppress(FileNotFoundError):
            return self._file.read_bytes()
        return None

    def decode(self, content: bytes | None) -> Login | None:
        """A damaged file counts as a missing one: either way, the user must sign in again."""
        if content is None:
            return None
        try:
            if msgspec.json.decode(content, type=_Versioned).version > _VERSION:
                raise self.account.error(f"has a sign-in from a later release in {self._file}. Upgrade onplan.")
            login = msgspec.json.decode(content, type=Login)
        except ValueError:
            return None
        learn_secrets(self._file.name, filter(None, (login.access_token, login.refresh_token)))
        return login

    def read(self) -> Login | None:
        return self.decode(self.content())

    async def lock(self) -> BinaryIO:
        """Takes the lock. Closing the returned file releases it, and so does the end of the process."""
        with self._explained():
            for folder in (self._state_dir, self._file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle = open(self._file.with_suffix(".lock"), "ab", opener=_owner_only)  # noqa: SIM115
            _locks.add(handle)
            try:
                await self._take(handle)
            except BaseException:
                handle.close()
                raise
        return handle

    async def _take(self, handle: BinaryIO) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return posix.flock(handle, "exclusive")
            except BlockingIOError:
                await asyncio.sleep(_LOCK_POLL_SECONDS)
        raise self.account.error("has its sign-in locked by another onplan process. Resume or end that process.")

    def write(self, login: Login) -> None:
        """Needs the lock. The file is synced, because the refresh token that it replaces may be spent."""
        draft = self._file.with_suffix(".next")
        with self._explained():
            with open(draft, "wb", opener=_owner_only) as stream:
                stream.write(msgspec.json.encode(login))
            sync(draft)
            draft.replace(self._file)
            sync(self._file.parent)

    def erase(self) -> None:
        """Needs the lock. The lock file stays, because other processes may be waiting on it."""
        with self._explained():
            for file in (self._file, self._file.with_suffix(".next")):
                file.unlink(missing_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.account.error(
                f"keeps its sign-in in {self._file.parent}, which cannot be used ({error.strerror}). "
                "Check the disk, and who owns the folder."
            ) from None


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
