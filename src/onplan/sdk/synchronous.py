"""`Client` and `Session`, the blocking API. Both are safe to share between threads."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar, Unpack, overload

from onplan.core.decision import Decision
from onplan.core.errors import ConfigError, OnplanError
from onplan.core.formats import ToolFormat
from onplan.core.holds import State
from onplan.core.jsonvalue import JsonObject
from onplan.mediator.admission.outcomes import Outcome
from onplan.mediator.admission.request import Request
from onplan.sdk.arguments import name_of, request_of
from onplan.sdk.base import Arguments, BaseClient, BaseSession, SessionOptions, TokenLike
from onplan.sdk.local_tool import FunctionTimer, error_after, value_after
from onplan.sdk.mode import Recorder
from onplan.sdk.subscription import OnUpdate, Subscription
from onplan.sdk.values import IntentToken, Result

T = TypeVar("T")

_NOT_PLAIN = "`via=` takes a plain function here. For an async one, use AsyncClient."


class Session(BaseSession):
    """One run, which is an agent's task or conversation. Get one from `Client.session`.

    Declare a plan with `start_plan`, then make calls with `dispatch`. Each call is recorded before it is sent.
    """

    def start_plan(self, steps: object, goal: str | None = None) -> IntentToken:
        """Declares a plan, from steps or a model's tool calls, and returns its token.

        The plan has authority only if the run has read no untrusted content yet, or once a person approves it.
        """
        return self._loop_thread.run(self._start_plan(steps, goal))

    def start_task(self, steps: object, goal: str | None = None) -> IntentToken:
        """Declares a plan that was made from trusted input alone, such as the user's newest message.

        It has authority even in an exposed run, in place of the last plan. Never pass it what a model wrote after
        it read a tool's result: use a `Planner`.
        """
        return self._loop_thread.run(self._start_task(steps, goal))

    def holds(self) -> list[JsonObject]:
        """The run's holds in any state, oldest first."""
        return self._loop_thread.run(self._mode.holds(self._view))

    def wait(self, hold_id: str, timeout: float) -> State:
        """Returns the hold's state once it is no longer pending, or "pending" after `timeout` seconds."""
        return self._loop_thread.run(self._wait(hold_id, timeout))

    def delegate(self, agent: str, steps: object, goal: str | None = None) -> IntentToken:
        """Signs part of the plan over to a sub-agent, which acts through `client.session(token=...)`."""
        return self._loop_thread.run(self._delegate(agent, steps, goal))

    def check(self, tool: str, args: Arguments = None) -> Decision:
        """Decides a call without running it or spending a use. It may open a hold; holds and blocks are recorded."""
        return self._loop_thread.run(self._mode.check(self._view, request_of("tool", tool, args)))

    @overload
    def dispatch(
        self,
        tool: str,
        args: Arguments = None,
        via: None = None,
        wait: float = 0,
        *,
        idempotency_key: str | None = None,
    ) -> Result: ...
    @overload
    def dispatch(self, tool: str, args: Arguments, via: Callable[..., T], wait: float = 0) -> T: ...
    @overload
    def dispatch(self, tool: str, *, via: Callable[..., T], wait: float = 0) -> T: ...
    def dispatch(
        self,
        tool: str,
        args: Arguments = None,
        via: Callable[..., Any] | None = None,
        wait: float = 0,
        *,
        idempotency_key: str | None = None,
    ) -> Any:
        """Decides a call and runs it. Raises `Refused` if it is blocked, or still held after `wait` seconds.

        With `via`, `via(**args)` runs on this thread in place of a server, and its value is returned. A call that
        repeats an `idempotency_key` gets the first call's result, and runs nothing.
        """
        request = request_of("tool", tool, args, wait, idempotency_key, via)
        if via is None:
            return self._call(request, wait)
        if not callable(via) or inspect.iscoroutinefunction(via):
            raise ConfigError(_NOT_PLAIN)
        decided, record = self._loop_thread.run(self._mode.admit_function(self._view, request, wait))
        timer = FunctionTimer()
        try:
            value = via(**decided)
            if inspect.iscoroutine(value):
                value.close()
                raise ConfigError(_NOT_PLAIN)
        except BaseException as error:
            told = timer.raised(error)
            if masked := error_after(told, self._record_outcome(record, told)):
                raise masked from None
            raise
        told = timer.returned(value)
        screened = self._record_outcome(record, told)
        if record.screen.redact or record.has_checks:
            timer.require_whole()
        return value_after(value, told, screened)

    def read_resource(self, uri: str, server: str | None = None, wait: float = 0) -> Result:
        """Reads a resource, under the same rules as a call. Give `server` only if the URI does not identify it."""
        return self._call(request_of("resource", uri, None, wait, server=server), wait)

    def subscribe(self, uri: str, on_update: OnUpdate, server: str | None = None) -> Subscription:
        """Has `on_update(uri)` called when the resource changes. Raises `Refused` unless the session may read it.

        The callback, plain or async, is told only what has changed. Reading it is a call of its own.
        """
        return self._loop_thread.run(self._subscribe(uri, on_update, server))

    def get_prompt(self, name: str, args: Mapping[str, str] | None = None, wait: float = 0) -> Result:
        """Gets a prompt, under the same rules as a call."""
        return self._call(request_of("prompt", name, args, wait), wait)

    def expose(self) -> None:
        """Tells onplan that the program has given the model untrusted content. This cannot be undone."""
        self._expose().result()

    def tools(self, format: ToolFormat = "mcp", *, planned: bool = False) -> list[JsonObject]:
        """As `Client.tools`, for this session's user and groups. `planned` keeps those that its plan names."""
        return self._client._formatted(self._loop_thread.run(self._tools(planned)), format)

    def _record_outcome(self, record: Recorder, outcome: Outcome) -> Outcome:
        try:
            return self._loop_thread.run(record.record(outcome))
        except OnplanError as error:
            return record.after_failure(outcome, error)

    def _call(self, request: Request, wait: float) -> Result:
        return Result(self._loop_thread.run(self._mode.call(self._view, request, wait)))


class Client(BaseClient):
    """The entry point: starts the configured MCP servers and makes sessions. Close it, or use `with`.

    `config` is a path or a dict. With `url` and `api_key`, a gateway decides the calls instead of this process.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the servers that this client started."""
        self._close()

    def session(self, **options: Unpack[SessionOptions]) -> Session:
        """Starts a run, or joins the one that `run` or `token` names."""
        session = Session(self, *self._view_for(options))
        session._join().result()
        return session

    def get_intent_token(self, plan: object, goal: str | None = None, **options: Unpack[SessionOptions]) -> IntentToken:
        """Starts a run with this plan, and returns the token to pass to `invoke`."""
        return self.session(**self._for_invoke(options)).start_plan(plan, goal)

    def invoke(
        self,
        mcp: str,
        action: str,
        intent_token: TokenLike,
        params: Arguments = None,
        wait: float = 0,
        *,
        idempotency_key: str | None = None,
    ) -> Result:
        """Calls the tool `action` of the server `mcp`, under a token or under one step of it: `token.intent(i)`."""
        tool = f"{name_of(mcp)}__{name_of(action)}"
        return Session(self, *self._view_under(intent_token)).dispatch(
            tool, params, wait=wait, idempotency_key=idempotency_key
        )

    def revoke(self, token: IntentToken | str) -> None:
        """Revokes a token and all that was delegated from it. Given a run's id, revokes all that the run was given."""
        self._loop_thread.run(self._revoke(token))

    def approve(
        self,
        hold_id: str,
        *,
        by: str | None = None,
        groups: Iterable[str] = (),
        plan: bool = False,
        always: bool = False,
    ) -> bool:
        """Passes on a person's approval. Returns False while a rule wants more approvers. Never let a model call it.

        `plan=True` also vouches for the hold's plan, and `always=True` saves the standing approval that the hold's
        `always` describes. A gateway needs an approver's key, and records the answer under that key:
        there, `by` and `groups` can only keep it from counting.
        """
        return self._loop_thread.run(self._answer(by, groups, hold=hold_id, answer="approve", plan=plan, always=always))

    def deny(self, hold_id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Passes on a person's denial. The model is told the `reason`."""
        self._loop_thread.run(self._answer(by, (), hold=hold_id, answer="deny", reason=reason))

    def jwks(self) -> JsonObject:
        """The public keys that verify this installation's tokens."""
        return self._loop_thread.run(self._mode().jwks())

    def tools(self, format: ToolFormat = "mcp") -> list[JsonObject]:
        """Tool definitions for a model. `servers()` lists those that are withheld, and why."""
        return self._formatted(self._loop_thread.run(self._listing("tools")), format)

    def prompts(self) -> list[JsonObject]:
        return self._loop_thread.run(self._listing("prompts"))

    def resources(self) -> list[JsonObject]:
        return self._loop_thread.run(self._listing("resources"))

    def resource_templates(self) -> list[JsonObject]:
        return self._loop_thread.run(self._listing("templates"))

    def servers(self) -> list[JsonObject]:
        """The state of each server, as `onplan status --json` prints it."""
        return self._loop_thread.run(self._listing("servers"))
