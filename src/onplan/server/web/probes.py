"""`/healthz` and `/readyz`. Anyone may ask, so an answer names no path, address or secret."""

import asyncio
import math
import secrets
import time

from onplan.core.errors import StoreError
from onplan.mediator.state.installation import Installation, logger
from onplan.server.web.request import HttpRequest
from onplan.store import Transaction
from onplan.store.tables.metadata import UnconfirmedRestore

PATHS = ("/healthz", "/readyz")

_TIMEOUT_SECONDS = 2
_FRESH_SECONDS = 1
# More than a call writes, so that a nearly full disk cannot pass the probe while it fails calls.
_PROBE_BYTES = 48_000
_OK = {"status": "ok"}
_STOPPING = "onplan is shutting down. Send requests to another replica."
_FAILING = "The database cannot be written. onplan's log has the cause."
_SLOW = f"The database did not take a write within {_TIMEOUT_SECONDS} seconds. Check its load and its locks."


class Probes:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._writing: asyncio.Task[str | None] | None = None
        self._lock = f"probe {secrets.token_hex(8)}"
        """Its own, since whatever holds up a person's answer or another replica stops no call here."""
        self._began = 0.0
        self._ended = -math.inf
        self._failing = False

    async def answer(self, request: HttpRequest) -> None:
        cause = await self._why_unready() if request.path == "/readyz" else None
        request.reply(503 if cause else 200, {"status": "unready", "cause": cause} if cause else _OK)

    async def _why_unready(self) -> str | None:
        if self._installation.stopping:
            return _STOPPING
        # A write cannot be cancelled, so no second write is started while one hangs.
        if self._writing is None or (self._writing.done() and time.monotonic() - self._ended > _FRESH_SECONDS):
            self._writing, self._began = asyncio.create_task(self._try_a_write()), time.monotonic()
        writing = self._writing
        if not writing.done():
            await asyncio.wait([writing], timeout=max(0, self._began + _TIMEOUT_SECONDS - time.monotonic()))
        return writing.result() if writing.done() else _SLOW

    async def _try_a_write(self) -> str | None:
        try:
            await self._installation.write(_probe, run=self._lock)
        except StoreError as error:
            if not self._failing:
                logger.error("onplan: not ready. %s", self._installation.config.masker.mask(str(error)))
            self._failing = True
            return str(error) if isinstance(error, UnconfirmedRestore) else _FAILING
        finally:
            self._ended = time.monotonic()
        if self._failing:
            logger.warning("onplan: ready again. The database takes writes.")
        self._failing = False
        return None


def _probe(tx: Transaction) -> None:
    """A write that fails whenever a call's would. The value is new each time, as SQLite skips unchanged pages."""
    tx.metadata.require_confirmed()
    tx.require_log()
    tx.metadata.overwrite("probe", secrets.token_hex(_PROBE_BYTES // 2))
