"""The state that all of a gateway's connections share, its periodic jobs and its shutdown."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from onplan.config import Config
from onplan.core.errors import OnplanError, StoreError
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.client_call import Found
from onplan.mediator.mediator import Mediator
from onplan.mediator.rounds import call_digest
from onplan.mediator.servers.call_context import CallContext, Deployment
from onplan.mediator.state.installation import Installation, logger
from onplan.server.auth.oidc.provider import Providers
from onplan.server.client.change_notices import ChangeNotices
from onplan.server.client.exchange import Exchange
from onplan.server.client.parked_calls import PARKED_PREFIX, ModernCall, ParkedCalls
from onplan.server.client.resource_names import LinkedResources
from onplan.server.pools.per_client import ClientPools
from onplan.server.reloading import ConfigWatcher
from onplan.store.tables.metadata import UnconfirmedRestore
from onplan.upstream import Reply
from onplan.upstream.tasks import wait_all

T = TypeVar("T")

GRACE_SECONDS = 60
_JOB_INTERVAL_SECONDS = 0.25
_REPEAT_FAILURE_SECONDS = 10


class Gateway:
    """One running gateway, under `onplan serve` or, with `one_client`, under `onplan stdio`.

    With `private` it stands in for a program's own process, so it treats servers as `local` mode does, and keeps the
    config that it was given.

    The transports share its installation, its pools of server connections and its parked calls. It applies edits of
    the config file while it runs. To stop it, call `drain` and then `close`: work that was started with `spawn`, or
    added to `running`, gets up to `GRACE_SECONDS` to finish. It belongs to one event loop.
    """

    def __init__(
        self, config: Config, *, public: bool = False, one_client: bool = False, private: bool = False
    ) -> None:
        one_client = one_client or private
        self._watcher = ConfigWatcher(config, public=public)
        self.installation = Installation(config)
        self.installation.warn_of_observe_mode()
        self.deployment = Deployment(is_gateway=not private, is_public=public)
        self.pools = ClientPools(self.installation, self.deployment, one_client=one_client)
        self.providers = Providers(self.installation)
        self.parked_calls = ParkedCalls()
        self.resource_links = LinkedResources()
        self.change_notices = ChangeNotices()
        self.hooks_off: str | None = None
        """The notice for a host whose project has turned its hooks off."""
        self.periodic_jobs: list[Callable[[], None]] = [self.pools.release_idle, self.parked_calls.expire]
        self.stopping = asyncio.Event()
        self.running: set[asyncio.Task[Any]] = set()
        self._one_client = one_client
        self._logged_failure, self._logged_at = "", -math.inf
        self._config_checked_at = 0.0
        self._jobs = asyncio.create_task(self._run_periodic_jobs())

    @property
    def refused_edit(self) -> str | None:
        """Why the config file as it is now is not in force, if so."""
        return self._watcher.refusal

    def text_for_caller(self, error: OnplanError) -> str:
        """What a reply may say of an error. The client of `onplan stdio` is the operator, and is told everything.

        The cause of a database failure goes only to the log. It can name the database, its host and port, or a file,
        and a caller needs no valid key to meet it, since keys are looked up in that database.
        """
        if self._one_client or not isinstance(error, StoreError) or isinstance(error, UnconfirmedRestore):
            return str(error)
        cause, now = self.installation.config.masker.mask(str(error)), time.monotonic()
        if cause != self._logged_failure or now - self._logged_at > _REPEAT_FAILURE_SECONDS:
            self._logged_failure, self._logged_at = cause, now
            logger.error("onplan: %s", cause)
        return "onplan's database cannot be used, so nothing was done. Try again; onplan's log has the cause."

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def call(
        self, mediator: Mediator, scope: Scope, request: Request, found: Found, wait: float, context: CallContext
    ) -> Reply:
        """As `Mediator.call`. A call with an idempotency key outlives its request, since its caller may come back."""
        work = mediator.call(scope, request, wait, context, found)
        if request.idempotency_key is None:
            return await work
        task = self.spawn(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            # A call that is not admitted yet is cancelled, or else a later approval would run it for nobody.
            if context.recheck is None and request.round_ticket is None:
                task.cancel()
            raise

    async def call_in_rounds(
        self,
        mediator: Mediator,
        scope: Scope,
        request: Request,
        found: Found,
        wait: float,
        peer: ModernCall,
        exchange: Exchange | None,
    ) -> Reply:
        """As `call`, for a client that takes a server's questions as `input_required` and answers in a new request."""
        digest = partial(call_digest, scope, request)
        if request.round_ticket and request.round_ticket.startswith(PARKED_PREFIX):
            return await self.parked_calls.resume(request, peer.capabilities, exchange, digest)
        work = self.call(mediator, scope, request, found, wait, peer.context)
        if peer.capabilities and (found.failure or not mediator.is_modern(found.entry.target.server)):
            return await self.parked_calls.begin(peer, work, exchange, digest)
        peer.exchange = exchange  # no question can come during this call, so it need not outlive the request
        try:
            return await work
        finally:
            peer.exchange = None
            peer.finish()

    def reload_if_changed(self, began: float = math.inf) -> None:
        """Applies an edit of the config file, unless the file has been checked since a request `began`."""
        if began >= self._config_checked_at and self.deployment.is_gateway:
            self._config_checked_at = time.monotonic()
            if self._watcher.apply_changes(self.installation):
                for server_set in self.pools.server_sets:
                    server_set.apply_config()

    def begin_stopping(self) -> None:
        self.installation.stopping = True
        self.stopping.set()
        self.parked_calls.expire(0)

    async def drain(self, abandoned: Callable[[], bool]) -> None:
        """Lets running calls finish, until the grace period ends or `abandoned` says that nobody awaits them."""
        self.begin_stopping()
        deadline = time.monotonic() + GRACE_SECONDS
        # A task that has just ended is still in `running`, and waiting for it would never let the event loop turn.
        while not all(task.done() for task in self.running) and time.monotonic() < deadline and not abandoned():
            await wait_all(self.running, 0.1)
        self.parked_calls.expire(0)
        for task in (self._jobs, *self.running):
            task.cancel()
        await wait_all([self._jobs, *self.running], 5)

    async def close(self) -> None:
        await self.pools.close()
        await asyncio.to_thread(self.installation.close)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.running.discard(task)
        if not task.cancelled():
            task.exception()  # marks it as retrieved, since the task's waiter may have left

    async def _run_periodic_jobs(self) -> None:
        while True:
            await asyncio.sleep(_JOB_INTERVAL_SECONDS)
            for job in (self.reload_if_changed, *self.periodic_jobs):
                try:
                    job()
                except Exception as error:  # noqa: BLE001 - the other jobs must go on
                    logger.error("onplan: upkeep failed: %s", self.installation.config.masker.mask(repr(error)))
            for link in {link for server_set in self.pools.server_sets for link in server_set.links.values()}:
                with suppress(StoreError):
                    await link.repin()
