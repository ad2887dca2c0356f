"""Takes a server's questions and notifications to the caller that they are for, or to nobody."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from onplan.core.errors import Refused, UpstreamError
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.limits import MAX_QUESTION_SECONDS
from onplan.mediator.servers.call_context import CallContext, ClientPeer, Program
from onplan.mediator.servers.completions import Completions
from onplan.mediator.servers.question_policy import QuestionPolicy
from onplan.mediator.servers.sanitize import Screen
from onplan.protocol.messages import INTERNAL_ERROR, METHOD_NOT_FOUND
from onplan.protocol.questions import ELICITATION_COMPLETE, ROOTS
from onplan.upstream import RequestOptions, Unanswered

# A message this soon after someone else's call may be about that call.
_RECENT_CALL_SECONDS = 5.0
# Calls that began this close together are taken to ask in the order in which they began.
_TOGETHER_SECONDS = 0.25
# A task outlives its call, so whoever is calling now need not be its owner. The owner polls for it.
_ABOUT_A_TASK = "notifications/tasks"


class RouterHost(Protocol):
    """What a `QuestionRouter` needs of the connection that it serves."""

    name: str

    def question_policy(self) -> QuestionPolicy: ...

    @property
    def screen(self) -> Screen: ...

    def answered(self, result: Json) -> None:
        """Called with each answer that goes to the server."""

    def announced(self, method: str, params: JsonObject) -> bool:
        """Handles a notification that is about the server and not about a call. Returns False for any other."""


class QuestionRouter:
    """Finds the call that a server's question or notification belongs to, and passes it to that call's client.

    On stdio a server does not name the call, so the router must guess. It guesses only among one principal's calls:
    otherwise it refuses the question or drops the notification. Each question passes the `QuestionPolicy` first.
    """

    def __init__(self, host: RouterHost, capabilities: JsonObject, sole_client: ClientPeer | None) -> None:
        """`sole_client` is the only client of this connection, if it has one. It gets what belongs to no call."""
        self._host = host
        self.capabilities = capabilities
        self.sole_client = sole_client
        self.completions = Completions()
        self._known_to_ask: set[str] = set()
        self._last_calls: dict[str, float] = {}
        # For each open question, by its timeout: the calls that it may belong to.
        self._open: dict[asyncio.Timeout, list[CallContext]] = {}
        self._asking: list[CallContext | None] = []
        # For each call whose timeout is paused: how many questions pause it, and the seconds that it has left.
        self._paused: dict[CallContext, tuple[int, float]] = {}

    def note_caller(self, principal: str) -> None:
        """Notes that the server has just worked for this principal, since its next message may be about them."""
        self._last_calls.pop(principal, None)
        self._last_calls[principal] = time.monotonic()
        if len(self._last_calls) > 2:  # the two latest always include the latest of someone else
            del self._last_calls[next(iter(self._last_calls))]

    def call_cancelled(self, context: CallContext) -> None:
        """Withdraws the open questions that can belong to no other call. Few servers do that themselves."""
        for timeout, candidates in self._open.items():
            if context in candidates:
                candidates.remove(context)
                if not candidates and not timeout.expired():
                    timeout.reschedule(0)

    async def answer(self, method: str, params: JsonObject, requests: Sequence[RequestOptions]) -> JsonObject:
        calls = _calls_among(requests)
        context, policy = self._asking_call(calls), self._host.question_policy()
        peer = context.peer if context else self.sole_client
        if peer is None:
            if method == ROOTS and (roots := policy.configured_roots()):
                return roots
            raise Unanswered(METHOD_NOT_FOUND, "no call is running that this could be part of")
        try:
            with self._timeouts_paused(calls, context):
                async with asyncio.timeout(MAX_QUESTION_SECONDS) as timeout:
                    # A server often asks for roots on its own account, while a call happens to run.
                    self._open[timeout] = [] if method == ROOTS else list(calls)
                    try:
                        params = await self._shown(params, context)
                        params = await policy.question(method, params, peer.capabilities, context)
                        result: JsonObject = policy.answer(await peer.ask(self._host.name, method, params))
                    finally:
                        del self._open[timeout]
            if context and context.recheck:  # an answer starts another round of the call
                await context.recheck()
        except Refused as refused:
            if context:
                context.refusal = refused
                _reschedule(context, 0)  # ends the call at once
            raise Unanswered(INTERNAL_ERROR, "the call was stopped") from None
        except TimeoutError:
            if not timeout.expired():
                raise
            why = f"the caller gave no answer in {MAX_QUESTION_SECONDS} seconds"
            raise Unanswered(INTERNAL_ERROR, why if timeout.when() else "the call was cancelled") from None
        self._host.answered(result)
        return result

    def notified(self, method: str, params: JsonObject, requests: Sequence[RequestOptions], *, certain: bool) -> None:
        if self._host.announced(method, params) or method.startswith(_ABOUT_A_TASK):
            return
        if method == ELICITATION_COMPLETE:
            self._completed(self._host.screen.masked(params).get("elicitationId"))
        calls = [call for call in _calls_among(requests) if not call.parked] or _calls_among(requests)
        if calls and (certain or self._are_one_client(calls)):
            calls[-1].peer.notify(method, calls[-1].pass_on(self._host.screen, params))
        elif self.sole_client and not calls:
            self.sole_client.notify(method, self._host.screen.masked(params))

    def _completed(self, elicitation_id: Json) -> None:
        if isinstance(elicitation_id, str):
            self.completions.note(elicitation_id)
            if isinstance(self.sole_client, Program):
                self.sole_client.elicitation_completed(self._host.name, elicitation_id)

    async def _shown(self, question: JsonObject, context: CallContext | None) -> Json:
        """The question as the client may have it, once its run has what the detectors find in it."""
        if context is None:
            return self._host.screen.masked(question)
        shown = context.pass_on(self._host.screen, question)
        if context.given and context.store_given:
            try:
                await context.store_given(context.given)
            except UpstreamError:
                raise Unanswered(INTERNAL_ERROR, "onplan could not record the question") from None
        return shown

    def _asking_call(self, calls: list[CallContext]) -> CallContext | None:
        """The likeliest call to have asked. Among one principal's calls, a wrong guess leaks nothing."""
        if len({context.peer.principal for context in calls}) > 1:
            why = "calls of several callers are running, and it cannot be told whose this is"
            raise Unanswered(INTERNAL_ERROR, why)
        if len(calls) == 1:
            self._known_to_ask.add(calls[0].tool)
        calls = [call for call in calls if call not in self._asking] or calls
        calls = [call for call in calls if call.tool in self._known_to_ask] or calls
        return next((context for context in calls if calls[-1].began - context.began < _TOGETHER_SECONDS), None)

    def _are_one_client(self, calls: list[CallContext]) -> bool:
        principal, since = calls[0].peer.principal, time.monotonic() - _RECENT_CALL_SECONDS
        others_were_here = any(who != principal and ended > since for who, ended in self._last_calls.items())
        return not others_were_here and len({id(context.session or context) for context in calls}) == 1

    def undeclared(self, required: JsonObject, requests: Sequence[RequestOptions]) -> None:
        running = [call for call in _calls_among(requests) if not call.parked]
        if len(running) == 1:
            running[0].missing_capabilities = required

    @contextmanager
    def _timeouts_paused(self, calls: list[CallContext], asker: CallContext | None) -> Iterator[None]:
        """A call's `timeout` is for its server's work, not for the person who answers."""
        now = asyncio.get_running_loop().time
        for context in calls:
            when = context.deadline.when() if context.deadline else None
            count, left = self._paused.get(context, (0, (when or 0) - now()))
            self._paused[context] = count + 1, left
            _reschedule(context, None)
        self._asking.append(asker)
        try:
            yield
        finally:
            self._asking.remove(asker)
            for context in calls:
                count, left = self._paused.pop(context)
                if count > 1:
                    self._paused[context] = count - 1, left
                else:
                    _reschedule(context, now() + left)


def _calls_among(requests: Sequence[RequestOptions]) -> list[CallContext]:
    return [request for request in requests if isinstance(request, CallContext)]


def _reschedule(context: CallContext, when: float | None) -> None:
    if context.deadline and not context.deadline.expired():
        context.deadline.reschedule(when)
