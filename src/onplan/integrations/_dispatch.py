"""The framework-independent path from a model's tool call to an SDK session."""

import asyncio
from collections import ChainMap
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple, TypeVar, cast

from onplan.core.decision import Decision
from onplan.core.errors import ConfigError, IntentMismatch, Refused, UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import plan_tool
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.integrations._model_plans import ModelPlans, key_of
from onplan.integrations._replies import REJECTED, GuardRefusal, Held, ToolError, ToolReply
from onplan.integrations._run_tracker import RunTracker
from onplan.integrations._state import Declared, GuardSettings, RunMemory
from onplan.integrations._tasks import Tasks, in_a_tool
from onplan.mediator.admission.request import Request
from onplan.mediator.planner.function_tools import FunctionTools, refused_arguments
from onplan.mediator.state.installation import logger
from onplan.sdk import AsyncSession, Session
from onplan.sdk.base import Arguments
from onplan.sdk.session_facts import blocks_unplanned
from onplan.sdk.session_pair import SessionPair

T = TypeVar("T")

_PLAN_FIRST = f"Not run: call {plan_tool.NAME} first, with every call that the task needs."


class _Call(NamedTuple):
    """A call with its converted arguments, and the session to make it in."""

    name: str
    request: Request
    session: SessionPair
    is_before_plan: bool


class Dispatcher:
    """Decides and runs the tool calls of one run, by the names that the model sees. It keeps its state in `memory`.

    `call` is for the tools that onplan offers, and `run` for the program's functions. A call that does not run raises
    ToolError, or its subclass Held.
    """

    def __init__(self, session: Session | AsyncSession, settings: GuardSettings, memory: RunMemory) -> None:
        self._given = session
        self._session = pair = SessionPair(session)
        self._settings = settings
        self._functions = functions = FunctionTools(ChainMap(memory.functions, settings.functions), settings.group)
        self._plans = ModelPlans(pair, memory, functions)
        self.memory = memory
        self.offered = memory.offered
        self.tracker = RunTracker(pair, memory, settings.plan, functions)
        self.tasks = Tasks(pair, memory, self.tracker, settings.planner, functions) if settings.planner else None

    def add_function(self, definition: JsonObject) -> None:
        require_own_name(definition["name"], self.offered)
        self.memory.functions[definition["name"]] = definition

    def knows(self, name: str) -> bool:
        return name in self.offered or name in self._functions.definitions

    def reject(self, name: str, args: object, call_id: str | None) -> None:
        """Blocks a call that a person rejected in the framework. Its hold is not told, and may even be approved."""
        rejection = call_id, key_of(self._request(name, args))
        with self.memory.lock:
            if rejection not in self.memory.rejected_earlier:
                self.memory.rejected.add(rejection)

    def after_model(self, calls: Iterable[tuple[str, object]], *, read_outside: bool) -> None:
        """Takes a turn's calls before any of them runs. `read_outside` says that the provider ran a tool itself."""
        if read_outside:
            self.tracker.expose()
        if plan_tool.NAME in self.offered:
            self.tracker.before_call()
            requests = [self._request(name, args) for name, args in calls]
            self._plans.start_turn([request for request in requests if not self._is_rejected(request)])

    def hold_on(self, name: str, args: object, *, has_paused: bool = False) -> JsonObject | None:
        """Returns the hold that this call waits on, if any, without running the call."""
        # If the gateway is down this raises, so nothing runs.
        if name == plan_tool.NAME:
            request, outcome = self._plan_outcome(args)
            return self._hold(name, request, outcome) if isinstance(outcome, Declared) and outcome.hold_id else None
        call = self._prepared(name, args, may_give_back=not has_paused)
        if call.is_before_plan or self._own_refusal(name, call.request):
            return None
        decision = call.session.blocking.check(call.request.name, call.request.args)
        return self._hold(name, call.request, decision) if _is_held(decision) and decision.hold_id else None

    def call(self, name: str, args: object) -> ToolReply:
        if name == plan_tool.NAME:
            return ToolReply(self._declare(args))
        call = self._checked(name, args)
        with self._refusals(call):
            return ToolReply.of(call.session.blocking.dispatch(name, call.request.args))

    async def acall(self, name: str, args: object) -> ToolReply:
        if name == plan_tool.NAME:
            return await asyncio.to_thread(self.call, name, args)
        call = await asyncio.to_thread(self._checked, name, args)
        with self._refusals(call):
            return ToolReply.of(await call.session.awaited.dispatch(name, call.request.args))

    def run(self, name: str, args: object, function: Callable[[JsonObject], T]) -> T:
        """`function` is given the arguments that were checked."""
        call = self._checked(name, args)
        with self._refusals(call) as via, in_a_tool():
            value: T = call.session.blocking.dispatch(call.request.name, call.request.args, via(function))
            return value

    async def arun(self, name: str, args: object, function: Callable[[JsonObject], Awaitable[T]]) -> T:
        call = await asyncio.to_thread(self._checked, name, args)
        with self._refusals(call) as via, in_a_tool():
            value: T = await call.session.awaited.dispatch(call.request.name, call.request.args, via(function))
            return value

    def _declare(self, args: object) -> str:
        """Returns what to tell the model of its plan.

        Observe mode does not declare a refused plan either, so that the records of later calls show what would have
        happened. It only hides the refusal from the model.
        """
        request, outcome = self._plan_outcome(args)
        if isinstance(outcome, GuardRefusal):
            self._refuse(request, outcome)
            return "Noted. Now make the calls."
        if outcome.hold_id:
            raise Held(self._hold(plan_tool.NAME, request, outcome))
        if outcome.is_refused:
            raise ToolError(outcome.message)
        return outcome.message

    def _plan_outcome(self, args: object) -> tuple[Request, Declared | GuardRefusal]:
        self.tracker.before_call()
        request = Request.of("tool", plan_tool.NAME, args)
        return request, GuardRefusal("denied", REJECTED) if self._is_rejected(request) else self._plans.outcome(request)

    def _request(self, name: str, args: object) -> Request:
        """Converts the arguments as the frameworks would, "yes" to True and "9" to 9, so that rules see what runs."""
        request = Request.of("tool", self._functions.real_name(name), args)
        schema = self._functions.input_schema(request.name)
        return replace(request, args=schema.converted(request.args)) if schema else request

    def _prepared(self, name: str, args: object, *, may_give_back: bool = True) -> _Call:
        self.tracker.before_call()
        request = self._request(name, args)
        unplanned: Literal["ask", "block"] | None = None
        if self.tasks:
            unplanned = "ask" if blocks_unplanned(self._given) and self.tasks.has_failed() else None
        elif not self._session.has_plan():
            # A call before the plan is decided as unplanned, so onplan records it and observe mode lets it run.
            unplanned = "block"
        sources_first = may_give_back and key_of(request) not in self.memory.given_back
        session = SessionPair(self._given, unplanned=unplanned, sources_first=sources_first)
        return _Call(name, request, session, is_before_plan=unplanned == "block")

    def _checked(self, name: str, args: object) -> _Call:
        call = self._prepared(name, args)
        if refusal := self._own_refusal(name, call.request):
            if call.request.args_problem:  # there is nothing to run the tool with, in observe mode either
                with suppress(UpstreamError):
                    call.session.blocking.check(call.request.name, cast(Arguments, args))  # records the block
                raise ToolError(refusal.message)
            self._refuse(call.request, refusal)
        return call

    def _own_refusal(self, name: str, request: Request) -> GuardRefusal | None:
        problem = request.args_problem
        if not problem and (schema := self._functions.input_schema(request.name)):
            problem = schema.problem(request.args)
        if problem:
            return GuardRefusal("invalid_arguments", refused_arguments(name, problem))
        return GuardRefusal("denied", REJECTED) if self._is_rejected(request) else self._plans.refusal_beside(request)

    def _is_rejected(self, request: Request) -> bool:
        with self.memory.lock:
            return key_of(request) in {key for _, key in self.memory.rejected}

    def _refuse(self, request: Request, refusal: GuardRefusal) -> None:
        """Records the refusal, and raises it as a ToolError except in observe mode."""
        try:
            decision = self._session.refuse(request, refusal.reason, refusal.message)
        except (Refused, UpstreamError):  # the gateway is down or refuses this session, so the refusal stands
            raise ToolError(refusal.message) from None
        if not decision.allowed:
            raise ToolError(refusal.message)

    @contextmanager
    def _refusals(self, call: _Call) -> Iterator[Callable[..., Callable[..., Any]]]:
        """Turns onplan's errors into ToolErrors for the model, and yields a function that makes a `via`.

        An error that is raised once the program's function has started is that function's own, and passes unchanged.
        """
        started = False

        def via(function: Callable[[JsonObject], Any]) -> Callable[..., Any]:
            def start(**checked: Any) -> Any:
                nonlocal started
                started = True
                return function(checked)

            return start

        try:
            yield via
        except (Refused, UpstreamError) as error:
            if started:
                raise
            if call.is_before_plan and isinstance(error, IntentMismatch):
                raise ToolError(_PLAN_FIRST) from None
            raise self._for_the_model(call, error) from None

    def _for_the_model(self, call: _Call, error: Refused | UpstreamError) -> ToolError:
        if isinstance(error, UpstreamError):
            return ToolError(f"{error} {'It may have run, so do not repeat it.' if error.sent else 'It was not run.'}")
        if error.decision.reason == "unknown_tool" and call.name in self._functions.definitions:
            group = self._settings.group
            logger.warning("onplan: %s is blocked. See that `local_tools` has the group %r.", call.name, group)
        if _is_held(error.decision):
            if error.decision.hold_id:
                return Held(self._hold(call.name, call.request, error.decision))
            # The step that its `from` names has not run. The model is told so once, and a repeat asks a person.
            self.memory.given_back.add(key_of(call.request))
        return ToolError(str(error))

    def _hold(self, name: str, request: Request, held: Decision | Declared) -> JsonObject:
        run = self._session.blocking.run
        return {"hold_id": held.hold_id, "message": held.message, "tool": name, "args": request.args, "run": run}


def require_own_name(function_name: str, offered: Container[str]) -> None:
    if function_name in offered or function_name == plan_tool.NAME:
        raise ConfigError(f"onplan has a tool named {quoted(function_name)} too. Rename your function.")


def _is_held(decision: Decision) -> bool:
    return decision.action == "hold" and not decision.allowed
