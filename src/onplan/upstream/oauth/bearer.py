"""Supplies the bearer token for each request to one server, from its token file, and refreshes it when due.

Processes take turns through the file's lock, and one that finds a new token on its turn uses that. So a rotating
refresh token is spent once.
"""

import asyncio
import time
from contextlib import suppress
from typing import BinaryIO

from onplan.upstream.oauth.account import SignInError
from onplan.upstream.oauth.token_file import Login, TokenFile
from onplan.upstream.tasks import wait_all

_EARLY_RETRY_SECONDS = 10
_REFRESH_PAUSE_SECONDS = 60
_CLOSING_SECONDS = 10


class TokenSource:
    """Never opens a browser. Raises SignInError if a token is needed and none can be obtained."""

    def __init__(self, file: TokenFile) -> None:
        self.account = file.account
        self._file = file
        self._settings_digest = file.account.settings_digest
        self._content: bytes | None = None
        self._login: Login | None = None
        # The task returns its error instead of raising it, because nothing awaits an early renewal.
        self._renewal: asyncio.Task[SignInError | None] | None = None
        self._holds_lock = False
        self._next_early_renewal = 0.0
        self._no_refresh_until = 0.0

    def has_changed(self) -> bool:
        """Whether the stored sign-in has changed since it was last looked at."""
        known = self._content
        with suppress(SignInError):
            self._current()
        return self._content != known

    async def token(self, *, renew: bool = True) -> str | None:
        login = self._current()
        if renew and self._can_renew(login):
            if login is None or login.is_expired:
                login = await self._renewed(login)
            elif login.is_due and time.monotonic() >= self._next_early_renewal:
                self._next_early_renewal = time.monotonic() + _EARLY_RETRY_SECONDS
                self._begin_renewal(login)
        if login is None and self.account.required:
            raise self.account.error(f"needs sign-in. Run {self.account.command()}.")
        return login.access_token if login else None

    async def token_after_401(self, refused: str | None) -> str | None:
        """Another token to try after a 401, if there is one."""
        login = self._current()
        is_newer = login is not None and login.access_token != refused
        if not is_newer and self._can_renew(login) and time.monotonic() >= self._no_refresh_until:
            # A server may give out the same token again, which is then worth the one more try too.
            before, login = login, await self._renewed(login)
            is_newer = login is not None and (before is None or login.issued_at != before.issued_at)
        return login.access_token if login and is_newer else None

    def pause_refreshing(self) -> None:
        """Call this when a new token was refused too: a refresh at each reconnect would only flood the issuer."""
        self._no_refresh_until = time.monotonic() + _REFRESH_PAUSE_SECONDS

    def advice(self, status: int) -> str:
        """What the operator should do about a 401 or a 403 from the server."""
        account, login = self.account, f"Run {self.account.command()}"
        if account.is_headless:
            return "It refuses the token of its `oauth` client. Check `oauth.scopes`, and what that client may do."
        if status == 403:
            return f"{login} as someone who has access, or check its `headers`."
        if self._login is None:
            return f"It needs sign-in. {login}, or check the credentials in its `headers`."
        return f"Its sign-in has ended. {login}."

    def _current(self) -> Login | None:
        # Read for each request, which takes microseconds, so that a login or logout elsewhere counts at once.
        content = self._file.content()
        if content != self._content:
            self._login, self._content = self._usable(self._file.decode(content)), content
        return self._login

    def _usable(self, login: Login | None) -> Login | None:
        return login if login and login.terms == self._settings_digest else None

    def _can_renew(self, login: Login | None) -> bool:
        return self.account.is_headless or (login is not None and login.refresh_token is not None)

    async def _renewed(self, stale: Login | None) -> Login | None:
        # A caller that runs out of time leaves the renewal running for the others.
        if error := await asyncio.shield(self._begin_renewal(stale)):
            raise self.account.error(error.predicate)
        return self._current()

    def _begin_renewal(self, stale: Login | None) -> asyncio.Task[SignInError | None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(stale))
        return self._renewal

    async def _renew(self, stale: Login | None) -> SignInError | None:
        try:
            lock = await self._file.lock()
            self._holds_lock = True
            # On a thread, so that no cancellation comes between spending a refresh token and storing the next.
            await asyncio.to_thread(self._renew_locked, lock, stale)
        except SignInError as error:
            return error
        finally:
            self._holds_lock = False
        self._next_early_renewal = 0.0
        return None

    def _renew_locked(self, lock: BinaryIO, stale: Login | None) -> None:
        with lock:
            stored = self._file.read()
            login = self._usable(stored)
            done_by_another = login is not None and login != stale and not login.is_expired
            if done_by_another or not self._can_renew(login):
                return
            from onplan.upstream.oauth.flow import OAuthFlow

            steps = OAuthFlow(self.account, stored)
            work = steps.refresh(login) if login and not self.account.is_headless else steps.as_client()
            self._file.write(asyncio.run(work))

    async def close(self) -> None:
        if self._renewal is not None:
            if self._holds_lock:
                await wait_all([self._renewal], _CLOSING_SECONDS)
            self._renewal.cancel()
            await wait_all([self._renewal])
