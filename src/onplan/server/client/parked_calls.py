"""Keeps a call running between two requests of a modern client.

A legacy server asks its question in the middle of a call, but a modern client answers in a new request. So the call is
*parked*: the client gets `input_required` with a `requestState`, and the request that brings it back resumes the call.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_PARKED_CALLS, MAX_QUESTION_SECONDS
from onplan.core.structs import cached_property
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.tickets import BadTicket
from onplan.mediator.rounds import without_id
from onplan.mediator.servers.call_context import CallContext, OnHold
from onplan.mediator.servers.sanitize import without
from onplan.protocol.messages import INTERNAL_ERROR, object_at
from onplan.protocol.questions import ELICITATION_COMPLETE
from onplan.server.client import worker_ids
from onplan.server.client.exchange import Exchange
from onplan.upstream import Reply, Unanswered

PARKED_PREFIX = "parked."


class ModernCall:
    """The `ClientPeer` of a modern client's call. It outlives each request, and holds the open questions."""

    def __init__(
        self,
        principal: str,
        capabilities: JsonObject,
        log_level: str | None = None,
        wants_progress: bool = False,
        on_hold: OnHold | None = None,
        *,
        for_program: bool = False,
    ) -> None:
        self.principal = principal
        self.capabilities = capabilities
        self.exchange: Exchange | None = None
        """The MCP request that is waiting for the call, if any. It gets the server's notifications."""
        report = self._report_progress if wants_progress else None
        self.context = CallContext(
            peer=self, one_round=True, log_level=log_level, on_progress=report, on_hold=on_hold, for_program=for_program
        )
        self.task: asyncio.Task[Reply] | None = None
        self.open: dict[str, tuple[JsonObject, asyncio.Future[JsonObject]]] = {}
        self._questions_asked = 0

    @cached_property
    def changed(self) -> asyncio.Event:
        return asyncio.Event()

    async def ask(self, server: str, method: str, params: JsonObject) -> JsonObject:
        if self.task is None or self.task.done():
            raise Unanswered(INTERNAL_ERROR, "this request has no way to ask the caller")
        self._questions_asked += 1
        key, answer = f"{method.partition('/')[0]}-{self._questions_asked}", asyncio.get_running_loop().create_future()
        params = params if self.context.for_program else without_id(params)
        # A modern client has no way to report progress on a question.
        self.open[key] = {"method": method, "params": without(params, "_meta", "progressToken")}, answer
        self.changed.set()
        try:
            result: JsonObject = await answer
        finally:
            self.open.pop(key, None)
        return result

    def give_up_questions(self, why: str) -> None:
        for _, answer in self.open.values():
            if not answer.done():
                answer.set_exception(Unanswered(INTERNAL_ERROR, why))

    def abandon(self) -> None:
        self.give_up_questions("the caller did not come back")
        if self.task:
            self.task.cancel()

    def ended(self, task: asyncio.Task[Reply]) -> None:
        if not self.context.parked:  # the client of a parked call has the questions, and may still answer
            self.give_up_questions("the call ended before the caller could be asked")
            self.finish()
        self.changed.set()
        if not task.cancelled():
            task.exception()  # marks it as retrieved, since the client may never come back

    def finish(self) -> None:
        """Breaks the reference cycle with the context, so that the call's arguments are freed now."""
        del self.context

    def notify(self, method: str, params: JsonObject) -> None:
        if self.exchange and method != ELICITATION_COMPLETE:
            self.exchange.notify(method, params)

    def _report_progress(self, params: JsonObject) -> None:
        if self.exchange:
            self.exchange.report_progress(params)


class _Parked(NamedTuple):
    call: ModernCall
    digest: str
    since: float


class ParkedCalls:
    """The parked calls of one process. Each resumes only for the same `digest`, which covers caller, run and call."""

    def __init__(self) -> None:
        self._parked: dict[str, _Parked] = {}

    async def begin(
        self, call: ModernCall, work: Coroutine[Any, Any, Reply], exchange: Exchange | None, digest: Callable[[], str]
    ) -> Reply:
        call.task = asyncio.create_task(work)
        call.task.add_done_callback(call.ended)
        return await self._next_reply(call, call.task, exchange, digest)

    async def resume(
        self, request: Request, capabilities: JsonObject, exchange: Exchange | None, digest: Callable[[], str]
    ) -> Reply:
        state, answers = request.round_ticket or "", object_at(request.passed, "inputResponses")
        parked = self._parked.get(state)
        if parked is None or parked.digest != digest() or parked.call.task is None:
            raise BadTicket("requestState")
        del self._parked[state]
        parked.call.capabilities = capabilities
        for key, (_, answer) in list(parked.call.open.items()):
            if isinstance(answers.get(key), dict) and not answer.done():
                answer.set_result(answers[key])
                del parked.call.open[key]
        return await self._next_reply(parked.call, parked.call.task, exchange, digest)

    def expire(self, seconds: float = MAX_QUESTION_SECONDS) -> None:
        for state, parked in list(self._parked.items()):
            if time.monotonic() - parked.since >= seconds:
                self._parked.pop(state).call.abandon()

    async def _next_reply(
        self, call: ModernCall, task: asyncio.Task[Reply], exchange: Exchange | None, digest: Callable[[], str]
    ) -> Reply:
        """Waits until the call ends, or until its server asks something. In that case it parks the call."""
        call.exchange, call.context.parked = exchange, False
        try:
            while not (task.done() or call.open):
                call.changed.clear()
                await call.changed.wait()
        except asyncio.CancelledError:
            call.abandon()
            raise
        finally:
            call.exchange = None
        if task.done():
            if task.cancelled():
                message = "The call was cancelled. Check what it did before you repeat it."
                raise UpstreamError(message, kind="disconnected")
            return task.result()
        asked = {key: question for key, (question, _) in call.open.items()}
        state = self._park(call, digest())
        return Reply({"resultType": "input_required", "inputRequests": asked, "requestState": state}, 0, "", True)

    def _park(self, call: ModernCall, digest: str) -> str:
        # A client need never come back, so at the limit its oldest parked call is dropped.
        own = [state for state, parked in self._parked.items() if parked.call.principal == call.principal]
        if len(own) >= MAX_PARKED_CALLS:
            self._parked.pop(own[0]).call.abandon()
        state = PARKED_PREFIX + worker_ids.new_id()
        self._parked[state] = _Parked(call, digest, time.monotonic())
        call.context.parked = True
        return state
