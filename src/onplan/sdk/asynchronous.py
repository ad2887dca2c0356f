"""`AsyncClient` and `AsyncSession`: the methods of `Client` and `Session`, awaited."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping
from concurrent.futures import Future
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


class _BackgroundWork:
    """Work that goes ahead whether or not it is awaited."""

    def __init__(self, future: Future[Any]) -> None:
        self._future = future

    def __await__(self) -> Generator[Any, None, None]:
        yield from asyncio.shield(asyncio.wrap_future(self._future)).__await__()


class AsyncSession(BaseSession):
    """One run, with the methods of `Session` as coroutines. Get one from `AsyncClient.session`.

    The session is usable at once. Await it only if another process must find the run stored, to join it.
    """

    _joining: _BackgroundWork | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        if self._joining:
            yield from self._joining.__await__()
        return self

    async def start_plan(self, steps: object, goal: str | None = None) -> IntentToken:
        """Declares a plan, which has authority if the run has read no untrusted content, or once it is approved."""
        return await self._client._run(self._start_plan(steps, goal))

    async def start_task(self, steps: object, goal: str | None = None) -> IntentToken:
        """As `Session.start_task`: declares a plan that was made from trusted input alone."""
        return await self._client._run(self._start_task(steps, goal))

    async def holds(self) -> list[JsonObject]:
        """The run's holds in any state, oldest first."""
        return await self._client._run(self._mode.holds(self._view))

    async def wait(self, hold_id: str, timeout: float) -> State:
        """Returns the hold's state once it is no longer pending, or "pending" after `timeout` seconds."""
        return await self._client._run(self._wait(hold_id, timeout))

    async def delegate(self, agent: str, steps: object, goal: str | None = None) -> IntentToken:
        """Signs part of the plan over to a sub-agent, which acts through `client.session(token=...)`."""
        return await self._client._run(self._delegate(agent, steps, goal))

    async def check(self, tool: str, args: Arguments = None) -> Decision:
        """Decides a call without running it or spending a use. It may open a hold; holds and blocks are recorded."""
        return await self._client._run(self._mode.check(self._view, request_of("tool", tool, args)))

    @overload
    async def dispatch(
        self,
        tool: str,
        args: Arguments = None,
        via: None = None,
        wait: float = 0,
        *,
        idempotency_key: str | None = None,
    ) -> Result: ...
    @overload
    async def dispatch(
        self, tool: str, args: Arguments, via: Callable[..., Awaitable[T] | T], wait: float = 0
    ) -> T: ...
    @overload
    async def dispatch(self, tool: str, *, via: Callable[..., Awaitable[T] | T], wait: float = 0) -> T: ...
    async def dispatch(
        self,
        tool: str,
        args: Arguments = None,
        via: Callable[..., Any] | None = None,
        wait: float = 0,
        *,
        idempotency_key: str | None = None,
    ) -> Any:
        """As `Session.dispatch`: runs the call or raises `Refused`. `via`, plain or async, runs on this loop."""
        request = request_of("tool", tool, args, wait, idempotency_key, via)
        if via is None:
            return await self._call(request, wait)
        if not callable(via):
            raise ConfigError("`via=` takes the function that runs the tool.")
        decided, record = await self._client._run(self._mode.admit_function(self._view, request, wait))
        timer = FunctionTimer()
        try:
            value = via(**decided)
            value = await value if inspect.isawaitable(value) else value
        except BaseException as error:
            told = timer.raised(error)
            if masked := error_after(told, await self._record_outcome(record, told)):
                raise masked from None
            raise
        told = timer.returned(value)
        screened = await self._record_outcome(record, told)
        if record.screen.redact or record.has_checks:
            timer.require_whole()
        return value_after(value, told, screened)

    async def read_resource(self, uri: str, server: str | None = None, wait: float = 0) -> Result:
        """Reads a resource, under the same rules as a call. Give `server` only if the URI does not identify it."""
        return await self._call(request_of("resource", uri, None, wait, server=server), wait)

    async def subscribe(self, uri: str, on_update: OnUpdate, server: str | None = None) -> Subscription:
        """As `Session.subscribe`: has `on_update(uri)` called when the resource changes."""
        return await self._client._run(self._subscribe(uri, on_update, server))

    async def get_prompt(self, name: str, args: Mapping[str, str] | None = None, wait: float = 0) -> Result:
        return await self._call(request_of("prompt", name, args, wait), wait)

    def expose(self) -> Awaitable[None]:
        """Says that the model has been given untrusted content. It takes effect at once, even if not awaited."""
        return _BackgroundWork(self._expose())

    async def tools(self, format: ToolFormat = "mcp", *, planned: bool = False) -> list[JsonObject]:
        """As `Client.tools`, for this session's user and groups. `planned` keeps those that its plan names."""
        tools = await self._client._run(self._tools(planned))
        return await asyncio.to_thread(self._client._formatted, tools, format)

    async def _record_outcome(self, record: Recorder, outcome: Outcome) -> Outcome:
        try:
            return await asyncio.shield(asyncio.wrap_future(self._loop_thread.submit(record.record(outcome))))
        except OnplanError as error:
            return record.after_failure(outcome, error)

    async def _call(self, request: Request, wait: float) -> Result:
        return Result(await self._client._run(self._mode.call(self._view, request, wait)))


class AsyncClient(BaseClient):
    """`Client` for async programs, with the same arguments and methods. It may be used from several event loops."""

    async def __aenter__(self) -> Self:
        self._callbacks.use_running_loop()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def session(self, **options: Unpack[SessionOptions]) -> AsyncSession:
        """Starts a run, or joins the one that `run` or `token` names."""
        session = AsyncSession(self, *self._view_for(options))
        session._joining = _BackgroundWork(session._join())
        return session

    async def get_intent_token(
        self, plan: object, goal: str | None = None, **options: Unpack[SessionOptions]
    ) -> IntentToken:
        """Starts a run with this plan, and returns the token to pass to `invoke`."""
        return await self.session(**self._for_invoke(options)).start_plan(plan, goal)

    async def invoke(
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
        return await AsyncSession(self, *self._view_under(intent_token)).dispatch(
            tool, params, wait=wait, idempotency_key=idempotency_key
        )

    async def revoke(self, token: IntentToken | str) -> None:
        """Revokes a token and all that was delegated from it. Given a run's id, revokes all that the run was given."""
        await self._run(self._revoke(token))

    async def approve(
        self,
        hold_id: str,
        *,
        by: str | None = None,
        groups: Iterable[str] = (),
        plan: bool = False,
        always: bool = False,
    ) -> bool:
        """As `Client.approve`: passes on a person's approval. Never let a model call it."""
        return await self._run(self._answer(by, groups, hold=hold_id, answer="approve", plan=plan, always=always))

    async def deny(self, hold_id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Passes on a person's denial. The model is told the `reason`."""
        await self._run(self._answer(by, (), hold=hold_id, answer="deny", reason=reason))

    async def jwks(self) -> JsonObject:
        return await self._run(self._mode().jwks())

    async def tools(self, format: ToolFormat = "mcp") -> list[JsonObject]:
        """Tool definitions for a model. `servers()` lists those that are withheld, and why."""
        return await asyncio.to_thread(self._formatted, await self._run(self._listing("tools")), format)

    async def prompts(self) -> list[JsonObject]:
        return await self._run(self._listing("prompts"))

    async def resources(self) -> list[JsonObject]:
        return await self._run(self._listing("resources"))

    async def resource_templates(self) -> list[JsonObject]:
        return await self._run(self._listing("templates"))

    async def servers(self) -> list[JsonObject]:
        return await self._run(self._listing("servers"))
