"""Legacy sessions over HTTP. A session's id is no credential: it works only with the key that opened it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from onplan.core.errors import StoreError
from onplan.core.limits import MAX_SESSION_IDLE_SECONDS, MAX_SESSIONS
from onplan.server.auth.access import Principal
from onplan.server.client import worker_ids
from onplan.server.client.legacy_session import LegacySession
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web.sse import Outbox


@dataclass(eq=False)
class HttpSession:
    session: LegacySession
    outbox: Outbox
    id: str = field(default_factory=worker_ids.new_id)
    stream: object = None
    """The GET request that is reading the outbox, if any."""
    ended: bool = False

    @property
    def idle(self) -> bool:
        return self.stream is None and not self.session.running


class Sessions:
    """Each principal's sessions. A session ends when it has been idle too long or its credential is revoked."""

    def __init__(self, gateway: Gateway) -> None:
        self._pools = gateway.pools
        self._by_principal: dict[str, dict[str, HttpSession]] = {}
        self._swept = 0.0
        self._checking: asyncio.Task[None] | None = None
        gateway.periodic_jobs.append(self._sweep)

    def add(self, principal: Principal, opened: HttpSession) -> None:
        own = self._by_principal.setdefault(principal.id, {})
        if len(own) >= MAX_SESSIONS:
            oldest = min(
                (each for each in own.values() if each.idle), key=lambda each: each.session.last_heard, default=None
            )
            if oldest is None:
                raise Rejected(429, f"This caller has {MAX_SESSIONS:,} busy sessions. End one with DELETE.")
            self.end(principal.id, oldest)
        own[opened.id] = opened

    def find(self, principal: Principal, session_id: str) -> HttpSession:
        found = self._by_principal.get(principal.id, {}).get(session_id)
        if found is None:
            raise Rejected(404, "The session is unknown or has expired. Send `initialize` again.")
        found.session.last_heard = time.monotonic()
        return found

    def end(self, principal_id: str, ending: HttpSession) -> None:
        self._by_principal.get(principal_id, {}).pop(ending.id, None)
        ending.ended = True
        ending.outbox.changed.set()
        ending.session.close()
        self._pools.release(ending.session)

    def _sweep(self) -> None:
        now = time.monotonic()
        if now - self._swept < 1:
            return
        self._swept = now
        self._by_principal = {principal_id: own for principal_id, own in self._by_principal.items() if own}
        for principal_id, own in self._by_principal.items():
            for each in list(own.values()):
                if each.idle and now - each.session.last_heard > MAX_SESSION_IDLE_SECONDS:
                    self.end(principal_id, each)
        if self._by_principal and (self._checking is None or self._checking.done()):
            self._checking = asyncio.create_task(self._end_revoked())

    async def _end_revoked(self) -> None:
        with suppress(StoreError):  # requests report the failure, and the next sweep tries again
            for principal_id, own in list(self._by_principal.items()):
                if own and not await next(iter(own.values())).session.sender.credential_lasts():
                    for each in list(own.values()):
                        self.end(principal_id, each)
