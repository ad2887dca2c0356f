"""`Installation`: one config with its stored state."""

import logging
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from onplan.config import Config
from onplan.core.call import Caller
from onplan.core.errors import ConfigError, StoreError, invalid_token
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.plans.matching import Unprepared
from onplan.core.plans.state import PlanState
from onplan.core.text.redaction import FindMore, Redactor
from onplan.mediator.files.own_files import OwnFiles
from onplan.mediator.state.announcing import announce
from onplan.mediator.state.notices.outbox import Outbox
from onplan.mediator.state.plan_cache import Loaded, PlanCache
from onplan.store import Transaction, open_state
from onplan.store.writer import Reads
from onplan.telemetry import logs, metrics

if TYPE_CHECKING:
    import asyncio

    from onplan.mediator.state.hold_waiting import HoldWaiter
    from onplan.mediator.state.waiting_calls import WaitingCalls
    from onplan.mediator.state.worker_threads import Workers
    from onplan.store.async_writer import AsyncWriter, Unclaimed

T = TypeVar("T")

logger = logging.getLogger("onplan")

CONSOLE_PORT = 8751

# Each attempt loads or matches all that the last one lacked, so only a run that keeps changing needs many.
_MOST_ATTEMPTS = 100
_KEEPS_CHANGING = "The run's plans kept changing while this request was checked, and nothing was run. Try again."
# These can hold anyone's text. The other fields of a record are onplan's own, or bounded names.
_FREE_TEXT = ("tool", "args", "steps", "goal", "message", "detail", "note", "checks")


class LastSeen(NamedTuple):
    """A run as its last call found it. It is a guess at what the next call will find, and decides nothing."""

    run: str
    plans: list[str]
    callers: tuple[Caller, ...]
    """The caller, and then those who delegated to it, up to the run's owner."""
    is_exposed: bool
    labels: frozenset[str]


class Installation:
    """A loaded config with its keys and database: all that is needed to decide calls, short of a server's connection.

    Every audit record is written through `record`, which masks secrets first. The config may be replaced while calls
    run; the state folder and the database may not. Any thread may read it, and one event loop at a time may write.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.keys, self.store = open_state(config.state_dir, config.database_url, config.settings.database_pool)
        self.own_files = OwnFiles(config)
        self.outbox = Outbox(self)
        self.own_url: str | None = None
        """Where this process serves the console, if it does."""
        self.project: str | None = None
        """The folder in which a host has started this gateway. Its standing approvals count only there."""
        self.last_session: str | None = None
        """The run of the host's session whose call this gateway has had last."""
        self.stopping = False
        """Set at shutdown, when held calls stop waiting."""
        self.plans = PlanCache(self.store, self.keys)
        self.last_seen: dict[Hashable, LastSeen] = {}
        """By session. See `admission.preparing`."""
        self.has_standing_approvals = False
        """As the last call found it. Like `last_seen`, it is only a guess."""
        self._async_writer: AsyncWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finishes the waiting writes. It blocks for a few seconds at most while notices go out."""
        if "workers" in vars(self):
            self.workers.close()
        self.outbox.close()
        self.store.close()

    @property
    def console_url(self) -> str:
        return (self.config.settings.console_url or self.own_url or f"http://127.0.0.1:{CONSOLE_PORT}").rstrip("/")

    def reconfigure(self, config: Config) -> None:
        if (config.state_dir, config.database_url) != (self.config.state_dir, self.config.database_url):
            raise ConfigError("`database_url` and `state_dir` cannot change while onplan runs. Restart it.")
        if config.settings.database_pool != self.config.settings.database_pool:
            logger.warning("onplan: the new `database_pool` takes effect when you restart onplan.")
        self.config, self.own_files = config, OwnFiles(config, self.own_files)
        logs.mask_with(config.masker)
        self.outbox.follow_config()
        self.warn_of_observe_mode()

    def warn_of_observe_mode(self) -> None:
        if not self.config.settings.enforce:
            logger.warning("onplan: OBSERVE MODE (enforce: false). Plans and rules are recorded and NOT enforced.")
        elif observed := ", ".join(self.config.settings.observe):
            logger.warning("onplan: OBSERVE MODE for %s. Their plans and rules are NOT enforced.", observed)

    @property
    def async_writer(self) -> "AsyncWriter":
        if self._async_writer is None or self._async_writer.loop.is_closed():
            from onplan.store.async_writer import AsyncWriter  # most commands run no event loop, and skip asyncio

            self._async_writer = AsyncWriter(self.store)
        return self._async_writer

    def write(
        self, work: Callable[[Transaction], T], *, run: str | None = None, reads: Reads = None
    ) -> "asyncio.Future[T]":
        return self.async_writer.write(work, run=run, reads=reads)

    @cached_property
    def workers(self) -> "Workers":
        from onplan.mediator.state.worker_threads import Workers

        return Workers()

    @cached_property
    def hold_waiter(self) -> "HoldWaiter":
        from onplan.mediator.state.hold_waiting import HoldWaiter

        return HoldWaiter(self.store, self.waiting_calls.renew_if_due)

    @cached_property
    def waiting_calls(self) -> "WaitingCalls":
        from onplan.mediator.state.waiting_calls import WaitingCalls

        return WaitingCalls(self.store)

    async def write_prepared(
        self,
        caller: str,
        work: Callable[[Transaction], T],
        unclaimed: "Unclaimed | None" = None,
        *,
        run: str | None = None,
        reads: Reads = None,
    ) -> T:
        """As `write`, for work that raises Unprepared in place of doing something slow under the run's lock.

        The slow part is then done on the caller's worker thread, and the transaction begins again. If the caller is
        cancelled, `unclaimed` gets the result.
        """
        loaded: Loaded = {}

        def with_loaded_plans(tx: Transaction) -> T:
            tx.loaded_plans = loaded
            try:
                return work(tx)
            finally:
                tx.loaded_plans = None

        for _ in range(_MOST_ATTEMPTS):
            pending = self.async_writer.write(with_loaded_plans, unclaimed, run=run, reads=reads)
            try:
                return await pending
            except Unprepared as unprepared:
                await self.workers.run(caller, unprepared.prepare)
            except BaseException:
                # The caller was cancelled between the arrival of its result and its own next step.
                if unclaimed and pending.done() and not (pending.cancelled() or pending.exception()):
                    unclaimed(pending.result(), None)
                raise
        raise StoreError(_KEEPS_CHANGING)

    def write_behind(
        self, work: Callable[[Transaction], object], *, run: str | None = None, reads: Reads = None
    ) -> Future[Any]:
        """Records what has already happened. A failure is logged, and does not reach the caller."""
        future = self.store.write(work, run=run, reads=reads)
        future.add_done_callback(_log_failure)
        return future

    def record(self, tx: Transaction, kind: str, find_more: FindMore | None = None, /, **fields: Json) -> int:
        """Adds a record to the audit log, with its free text redacted. Returns what `log.get` finds it by."""
        time_now = _timestamp(time.time_ns() // 1_000_000)
        record: JsonObject = {"time": time_now, "kind": kind, "tool": None, "action": None, "reason": None, **fields}
        announce(tx, record)
        redactor = Redactor(self.config.masker, find_more=find_more)
        for name in _FREE_TEXT:
            if name in record:
                record[name] = redactor.redact(record[name], name)
        if redactor.changed:
            record["redacted"] = redactor.changed
        return tx.record(record)

    def plan_state(self, tx: Transaction, plan_id: str) -> PlanState:
        """Raises InvalidToken unless the plan is stored, and is what its token signs."""
        flags = tx.plans.flags(plan_id)
        if flags is None:
            raise invalid_token("the token's plan is not in this installation's database")
        signed = self.plans.get(tx, plan_id)
        return PlanState(
            signed,
            *(flags.vouched, flags.revoked, flags.raw, flags.delegated, flags.parent_blocks),
            *(flags.by_model, flags.approved, flags.unshown),
        )

    def lineage(self, tx: Transaction, plan_id: str | None) -> list[PlanState]:
        """The plan, its parent, and so on up to a plan of the run's own agent."""
        plans = []
        while plan_id:
            plans.append(self.plan_state(tx, plan_id))
            plan_id = plans[-1].signed.claims.parent
        return plans


@lru_cache(maxsize=1)
def _timestamp(milliseconds: int) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{rest:03d}Z"


def _log_failure(future: Future[Any]) -> None:
    if error := future.exception():
        log_unwritten(error)


def log_unwritten(error: BaseException) -> None:
    logger.error("onplan could not write an audit record: %s", error)
    if isinstance(error, StoreError):
        metrics.database_failed(error)
