"""What follows an admitted call: its record, its refund if it was never sent, and the values in its result."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

import msgspec

from onplan.core.constraints.results import Seen, ToolResult
from onplan.core.errors import OnplanError, StoreError, UpstreamError
from onplan.core.given import NOTHING as NOTHING_GIVEN
from onplan.core.given import Given
from onplan.core.jsonvalue import Json, JsonObject, is_small
from onplan.core.structs import replace
from onplan.core.values.mentioned import Mentioned
from onplan.mediator.admission import idempotency, labelling
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.origins import noting, searching
from onplan.mediator.state.installation import Installation, log_unwritten, logger
from onplan.mediator.state.worker_threads import on_a_thread
from onplan.protocol.results import is_mismatch
from onplan.store import Transaction
from onplan.store.tables.records import record_of
from onplan.store.writer import Reads
from onplan.telemetry import metrics

if TYPE_CHECKING:
    from onplan.upstream import Reply

_CHARS_SEARCHED_ON_THE_LOOP = 4096
_DIGESTS_HASHED_ON_THE_LOOP = 256


class Outcome(msgspec.Struct, frozen=True):
    """How an allowed call ended."""

    status: Literal["ok", "error", "not_sent", "unknown"]
    """`not_sent` means that it provably never reached its server, and `unknown` that it may have run."""
    seconds: float = 0
    result_bytes: int | None = None
    error_class: str | None = None
    upstream_id: int | str | None = None
    result: JsonObject | None = None
    """An MCP tool result. Only one that is `ok` feeds `from`: an error often quotes its arguments."""
    error: UpstreamError | None = None
    error_text: str | None = None
    """The message of a failure that is no server's, which the model may be shown."""
    mentioned: Mentioned | None = None
    """The result's target-shaped values, if the program that ran the call has searched it."""
    given: Given = NOTHING_GIVEN
    """What detectors and checks have found in it."""
    checks: Sequence[JsonObject] = ()
    """What each check said of it."""
    masked: bool = False
    """onplan has masked something in it."""

    @property
    def is_withheld(self) -> bool:
        return self.error_class == "withheld"

    def withheld(self, text: str, server: str, *, as_a_result: bool = True) -> "Outcome":
        """The outcome in which the agent gets only `text`. Its status still says how the call itself ended."""
        ended = replace(self, error_class="withheld", result=None, error=None, error_text=None, mentioned=None)
        if as_a_result:
            return replace(ended, result={"content": [{"type": "text", "text": text}], "isError": True})
        return replace(ended, error=UpstreamError(text, server, "withheld"))

    def mentions(self, call: Callable[[], Json]) -> Mentioned:
        """The target-shaped values that the caller was given. `call` gives the call's name and arguments."""
        if self.mentioned is not None:
            return self.mentioned
        if (shown := self._shown) is None:
            return searching.UNSEEN if self.status in ("ok", "error") else searching.NOTHING
        keys, missing = searching.in_result(shown)
        return searching.without_echoes(keys, missing, call()) if keys else missing

    @property
    def is_small(self) -> bool:
        """Whether it is quick to search."""
        if self.mentioned is not None:
            return len(self.mentioned.digests) <= _DIGESTS_HASHED_ON_THE_LOOP
        return is_small(self._shown, _CHARS_SEARCHED_ON_THE_LOOP)

    @property
    def _shown(self) -> JsonObject | None:
        if self.error:
            return {"structuredContent": [str(self.error), self.error.data]}
        return self.result if self.error_text is None else {"structuredContent": [self.error_text, self.result]}

    @classmethod
    def of_reply(cls, reply: "Reply", seconds: float = 0) -> "Outcome":
        if reply.result.get("isError") is True:
            error_class = "invalid_output" if is_mismatch(reply.result) else "tool_error"
            return cls("error", seconds, reply.size, error_class, reply.request_id, reply.result)
        return cls("ok", seconds, reply.size, None, reply.request_id, reply.result)

    @classmethod
    def of_error(cls, error: UpstreamError, seconds: float = 0) -> "Outcome":
        status: Literal["error", "not_sent", "unknown"] = "error" if error.kind == "rpc_error" else "unknown"
        return cls(status if error.sent else "not_sent", seconds, error_class=error.kind, error=error)


async def settle(installation: Installation, admission: Admission, outcome: Outcome) -> None:
    """Stores a call's end, and waits until it is on disk.

    A failure to store it is only logged: the call has run, and an error would invite the caller to run it again. But
    if the result adds to the run, later decisions would lack that, so this raises and the agent must not get it.
    """
    # A large result takes a while to search, and other calls must not wait for it.
    is_large = admission.feeds or _must_fetch_args(admission) or not (outcome.is_small and is_small(admission.args))
    try:
        if is_large:
            written = await on_a_thread(partial(record_in_background, installation, admission, outcome))
            is_stored = await asyncio.wrap_future(written)
        else:
            work, reads = _recording(installation, admission, outcome), _reads(admission, outcome)
            is_stored = await installation.async_writer.write(work, _log_failure, run=admission.run, reads=reads)
    except OnplanError as error:
        if not is_large:
            log_unwritten(error)
        is_stored = False
    if outcome.given and not is_stored:
        raise labelling.unrecorded(admission.record_fields["server"])


def record_in_background(installation: Installation, admission: Admission, outcome: Outcome) -> Future[bool]:
    """As `settle`, from any thread and without waiting."""
    work, reads = _recording(installation, admission, outcome), _reads(admission, outcome)
    return installation.write_behind(work, run=admission.run, reads=reads)


def _reads(admission: Admission, outcome: Outcome) -> Reads:
    """Most outcomes read nothing."""
    return partial(labelling.read_ahead, admission.run) if outcome.given else None


def _must_fetch_args(admission: Admission) -> bool:
    """Whether `_call_of` may have to ask PostgreSQL, which the event loop must not wait for."""
    return admission.args is None and (admission.record or 0) < 0


def _log_failure(_: object, error: Exception | None) -> None:
    if error:
        log_unwritten(error)


def _recording(installation: Installation, admission: Admission, outcome: Outcome) -> Callable[[Transaction], bool]:
    """Does the part that needs no lock, and returns the transaction, whose result is as that of `add_given`."""
    metrics.ended(admission.record_fields["server"], outcome.status, outcome.seconds)
    found = _values_for_from(admission, outcome) if admission.feeds else ()
    run, mentioned = admission.record_fields["run"], outcome.mentions(lambda: _call_of(installation, admission))
    sightings = noting.hashed(installation, run, "result", mentioned) if run else []

    def work(tx: Transaction) -> bool:
        if outcome.status == "not_sent":
            _refund(tx, admission, time.time())
            if admission.idempotency_key:
                tx.idempotency.forget_call(admission.idempotency_key)
        elif admission.idempotency_key:
            reply = idempotency.encoded(outcome.result, outcome.error, outcome.given)
            tx.idempotency.end_call(admission.idempotency_key, reply)
        for plan_id, key, seen in found:
            tx.plans.add_seen(plan_id, key, (seen.progress, *seen.digests))
        tx.sightings.add(run, sightings, time.time(), admission.record)
        installation.record(
            tx,
            "outcome",
            **admission.record_fields,
            status=outcome.status,
            duration_ms=round(outcome.seconds * 1000, 3),
            result_bytes=outcome.result_bytes,
            error_class=outcome.error_class,
            upstream_id=outcome.upstream_id,
            **({"checks": outcome.checks} if outcome.checks else {}),
            **({"masked": True} if outcome.masked else {}),
        )
        if run and outcome.given:
            return labelling.add_given(installation, tx, admission.record_fields, outcome.given)
        return True

    return work


def _call_of(installation: Installation, admission: Admission) -> Json:
    """The call's name and arguments. A ticket has no arguments, so they are then taken from the call's record."""
    args, record = admission.args, admission.record
    if args is None and record:
        with suppress(StoreError):
            entry = installation.store.peek(lambda tx: tx.log.get(record))
            args = record_of(entry).args if entry else None
    return [admission.record_fields["tool"], args]


def _refund(tx: Transaction, admission: Admission, now: float) -> None:
    """Gives back the uses and the approval of a call that was never sent. Exposure and rates stay as they are."""
    for credit in admission.credits:
        tx.plans.spend(credit, -credit.cost)
    hold = tx.holds.get(admission.decision.hold_id or "", now)
    # A repeat of the call may have opened another hold meanwhile; then that one stands.
    if hold and hold.state == "used" and tx.holds.live(hold.key, hold.destination, now) is None:
        run = tx.runs.get(hold.run)
        if not (run and run.stopped):
            tx.holds.save(hold.after("refund"))


def _values_for_from(admission: Admission, outcome: Outcome) -> Sequence[tuple[str, str, Seen]]:
    if outcome.status not in ("ok", "error"):
        return ()
    is_usable = outcome.status == "ok" and not outcome.is_withheld
    result = ToolResult(outcome.result) if is_usable and outcome.result else None
    found = [
        (credit.plan.id, key, result.seen_by(source, credit.supplied) if result else Seen())
        for credit in admission.credits
        if credit.step
        for key, source in credit.step.feeds.items()
    ]
    if not all(seen.whole for _, _, seen in found):
        message = (
            "onplan: the call to %s or its result is too large to search whole, so some `from` values will be held."
        )
        logger.warning(message, admission.record_fields["tool"])
    return found
