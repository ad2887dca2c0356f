"""`/metrics`: who may read it, and the figures that are looked up instead of counted."""

import asyncio
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from onplan.core.errors import StoreError
from onplan.core.values.addresses import is_loopback
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web.request import HttpRequest
from onplan.telemetry import metrics
from onplan.telemetry.waiting import Waiting

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_DATABASE_SECONDS = 1

_PROXY_HEADERS = frozenset({"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"})


class MetricsEndpoint:
    def __init__(self, gateway: Gateway, open_requests: Callable[[], int]) -> None:
        self._open_requests = open_requests
        self._gateway = gateway
        self._meters = metrics.start()
        self._counting: asyncio.Task[Waiting | None] | None = None
        self._rendering = asyncio.Lock()
        # Workers publish their figures all the time, since any one of them may get the scrape.
        gateway.periodic_jobs.append(self._publish if self._meters.has_workers else self._meters.count)

    def needs_key(self, request: HttpRequest) -> bool:
        settings = self._gateway.installation.config.settings
        setting = settings.metrics
        if setting == "off":
            raise Rejected(404, "Metrics are turned off. Remove `metrics: off` from the config to get them.")
        if setting != "loopback":
            return setting == "admin"
        # Behind a proxy, a gateway that listens on loopback can be reached from anywhere.
        names = [*settings.allowed_hosts, *([urlsplit(settings.console_url).netloc] if settings.console_url else [])]
        has_public_name = not all(is_loopback(urlsplit(f"//{name}").hostname or name) for name in names)
        return self._gateway.deployment.is_public or has_public_name or not _PROXY_HEADERS.isdisjoint(request.headers)

    async def answer(self, request: HttpRequest) -> None:
        waiting = await self._waiting()
        # Pages are rendered one at a time, since calls need the other threads.
        async with self._rendering:
            self._publish()
            page = await asyncio.to_thread(self._meters.page, set(self._gateway.installation.config.servers), waiting)
        if page is None:
            raise Rejected(503, "The metrics cannot be read. onplan's log has the cause.")
        request.send(200, page, {"content-type": _CONTENT_TYPE})

    def _publish(self) -> None:
        links = self._gateway.pools.servers_visible_to(None).links
        states = {name: link.upstream.status().state == "ready" for name, link in links.items()}
        self._meters.count()
        self._meters.publish(self._open_requests(), states)

    async def _waiting(self) -> Waiting | None:
        """None if the database is slow or unreachable. The other figures matter most then, and must not wait."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(asyncio.to_thread(self._count_waiting))
        counting = self._counting
        await asyncio.wait([counting], timeout=_DATABASE_SECONDS)
        return counting.result() if counting.done() else None

    def _count_waiting(self) -> Waiting | None:
        try:
            with self._gateway.installation.store.read() as tx:
                now, backlogs = time.time(), tx.outbox.backlogs()
                oldest = min([now, *(backlog.oldest for backlog in backlogs)])
                notices = sum(backlog.size for backlog in backlogs)
                return Waiting(len(tx.holds.queue(now, None)), notices, now - oldest)
        except StoreError as error:
            metrics.database_failed(error)
            return None
