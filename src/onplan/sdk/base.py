"""The logic that the synchronous and the async classes share. They differ only in how they wait for it."""

import asyncio
import atexit
import math
import os
import sys
import threading
from collections.abc import Awaitable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

from msgspec import structs

from onplan.config import Config, ConfigSource, load_config
from onplan.core.call import checked_name, named_caller
from onplan.core.decision import Decision
from onplan.core.errors import ConfigError, needs_wsl
from onplan.core.formats import ToolFormat
from onplan.core.formats.tools import formatted, plan_tool_for
from onplan.core.holds import MAX_NOTE_CHARS, State
from onplan.core.jsonvalue import BadJson, JsonObject, snapshot
from onplan.core.limits import MAX_PLAN_BYTES, MAX_SUBSCRIPTIONS
from onplan.core.plans.tokens import SignedPlan, unverified_claims
from onplan.core.structs import replace
from onplan.core.text.text_input import checked_text
from onplan.core.text.wording import unknown_key
from onplan.core.values.mentioned import Mentioned
from onplan.mediator.admission.runs import new_run
from onplan.mediator.mediator import Declaring
from onplan.mediator.servers.change_feed import TooManySubscriptions
from onplan.mediator.state.installation import logger
from onplan.protocol.api import LONGEST_TTL, AnswerRequest, Conversation, SessionState
from onplan.sdk.arguments import checked_path, request_of
from onplan.sdk.callbacks import Callback, Callbacks, OnComplete, Roots
from onplan.sdk.checks import Check, CheckFunction, listed, with_functions
from onplan.sdk.direct import DirectServers
from onplan.sdk.gateway_api import GatewayApi
from onplan.sdk.local import LocalMode
from onplan.sdk.loop_thread import LoopThread
from onplan.sdk.mode import DEFAULT_AGENT, Mode, ModeName, SessionView, identity_of
from onplan.sdk.remote import ProxyMode, SdkMode
from onplan.sdk.subscription import OnUpdate, Subscription
from onplan.sdk.values import IntentToken, token_of
from onplan.upstream import Trace
from onplan.upstream.tasks import Tasks

T = TypeVar("T")

TokenLike: TypeAlias = IntentToken | str | Mapping[str, Any]
Arguments: TypeAlias = Mapping[str, Any] | str | None


class SessionOptions(TypedDict, total=False):
    mode: ModeName | None
    user: str | None
    groups: Iterable[str]
    scopes: Iterable[str]
    tenant: str | None
    run: str | None
    token: IntentToken | str | None
    unplanned: Literal["block", "ask"]
    exposed: bool
    ttl: float


class BaseClient:
    """A config, the `Mode` that decides under it, and the thread on which that runs. Any thread may use it."""

    def __init__(
        self,
        config: ConfigSource | Config = None,
        *,
        url: str | None = None,
        api_key: str | None = None,
        mode: ModeName | None = None,
        agent: str = DEFAULT_AGENT,
        user: str | None = None,
        groups: Iterable[str] = (),
        scopes: Iterable[str] = (),
        tenant: str | None = None,
        sampling: Callback | None = None,
        sampling_tools: bool = False,
        elicitation: Callback | None = None,
        url_elicitation: Callback | None = None,
        elicitation_complete: OnComplete | None = None,
        roots: Roots | None = None,
        trace: Trace | None = None,
        checks: Iterable[Check | CheckFunction] = (),
    ) -> None:
        self._caller = named_caller(agent, user, tenant, groups, scopes)
        self._callbacks = Callbacks(
            sampling,
            elicitation,
            roots,
            sampling_tools=sampling_tools,
            url_elicitation=url_elicitation,
            elicitation_complete=elicitation_complete,
        )
        self._subscriptions = Tasks()
        if trace is not None and not callable(trace):
            raise ConfigError("`trace=` takes a function of (server, direction, message).")
        self._trace = trace
        if url is None and api_key is not None:
            raise ConfigError("`api_key` is for a gateway. Give its `url` too, or leave the key out.")
        if sys.platform == "win32" and (url is None or config is not None):
            raise needs_wsl("A client with a config")
        self._gateway = None if url is None else GatewayApi(url, api_key)
        if isinstance(config, str | os.PathLike):
            checked_path("config", config)
        self._config = config if isinstance(config, Config) else None if url and config is None else load_config(config)
        self._functions = listed(checks)
        if self._functions and self._config:
            self._config = with_functions(self._config, self._functions, self._callbacks)
        self._default: ModeName = _checked_mode(mode) or (
            "local" if url is None else "sdk" if self._config else "proxy"
        )
        self._modes: dict[ModeName, Mode] = {}
        self._warned: set[str] = set()
        self._opening = threading.Lock()
        self._loop_thread = LoopThread()
        atexit.register(self._close)
        try:
            self._mode()
        except BaseException:
            self._close()
            raise

    def plan_tool(self, format: ToolFormat = "mcp", *, strict: bool = False) -> JsonObject:
        """Returns the definition of `declare_plan`, for a model. Pass that tool's arguments to `start_plan`.

        With `strict`, it has a simpler schema, for the strict modes of OpenAI and Anthropic, and for Gemini.
        """
        if not isinstance(strict, bool):
            raise ConfigError("`strict` takes True or False.")
        return plan_tool_for(format, strict=strict)

    def _formatted(self, tools: list[JsonObject], tool_format: str) -> list[JsonObject]:
        """Warns of the tools that are left out, but not again for each turn of a model."""
        listed, warnings = formatted(tools, tool_format)
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("onplan: %s", warning)
        return listed

    def _mode(self, name: ModeName | None = None) -> Mode:
        self._loop_thread.require_usable()
        with self._opening:
            name = name or self._default
            if name not in self._modes:
                self._modes[name] = self._open(name)
            return self._modes[name]

    def _open(self, name: ModeName) -> Mode:
        config, gateway, callbacks = self._config, self._gateway, self._callbacks
        mode: LocalMode | SdkMode
        if name != "local" and gateway and self._functions:
            raise ConfigError(
                f"In {name!r} mode the gateway decides, and it cannot run this program's `checks=`. "
                "Serve them as webhooks in the gateway's config, or use mode='local'."
            )
        if name == "proxy" and gateway:
            return ProxyMode(gateway, callbacks)
        if name == "sdk" and gateway and config:
            mode = SdkMode(gateway, callbacks, DirectServers(config, callbacks, self._trace))
        elif name == "local" and config:
            mode = LocalMode(config, callbacks, self._trace, self._caller.owner)
        else:
            needs = "'local' needs a config, 'proxy' a `url` and `api_key`, and 'sdk' all three"
            raise ConfigError(f"This client cannot have mode={name!r}: {needs}.")
        self._loop_thread.submit(mode.start())
        return mode

    def _close(self) -> None:
        atexit.unregister(self._close)
        modes = list(self._modes.values())

        async def close_all() -> None:
            await self._subscriptions.cancel()
            for mode in modes:
                await mode.close()

        try:
            self._loop_thread.close(close_all())
        finally:
            for mode in modes:
                if isinstance(mode, LocalMode) and not self._loop_thread.is_inherited:
                    mode.installation.close()

    def _view_for(self, options: SessionOptions) -> tuple[Mode, SessionView]:
        _check_options(options)
        base, run, token = self._caller, options.get("run"), options.get("token")
        jwt = None if token is None else _text_of(token)
        claims = None if jwt is None else unverified_claims(jwt)
        caller = named_caller(
            claims.sub if claims else base.agent,
            base.user if options.get("user") is None else options["user"],
            base.tenant if options.get("tenant") is None else options["tenant"],
            base.groups if options.get("groups") is None else options["groups"],
            base.scopes if options.get("scopes") is None else options["scopes"],
        )
        unstated = self._unstated(options)
        stated = SessionState(
            run=checked_name("run", run) if run is not None else claims.run if claims else new_run(),
            token=jwt,
            user=caller.user,
            # A token names its own agent, and whoever decides checks that.
            identity=identity_of(replace(caller, agent=DEFAULT_AGENT) if claims else caller, unstated),
            unplanned=options.get("unplanned", "block"),
            exposed=bool(options.get("exposed")),
            ttl=math.ceil(options.get("ttl", 3600)),
        )
        return self._mode(_checked_mode(options.get("mode"))), SessionView(stated, caller, unstated)

    def _view_under(self, token: TokenLike) -> tuple[Mode, SessionView]:
        """The view for an `invoke`. A bad token is not refused here: the decision blocks and records the call."""
        caller, unstated = self._caller, self._unstated({})
        stated = SessionState(user=caller.user, identity=identity_of(caller, unstated))
        if isinstance(token, Mapping):
            try:
                stated = structs.replace(stated, intent=snapshot(token, MAX_PLAN_BYTES))
            except BadJson:
                stated = structs.replace(stated, intent={})
        else:
            stated = structs.replace(stated, token=_text_of(token))
        plan = token._signed if isinstance(token, IntentToken) and token.jwt == token._signed.jwt else None
        return self._mode(), SessionView(stated, caller, unstated, plan)

    def _unstated(self, options: SessionOptions) -> frozenset[str]:
        keys = ("groups", "scopes")
        return frozenset(key for key in keys if options.get(key) is None and not getattr(self._caller, key))

    def _for_invoke(self, options: SessionOptions) -> SessionOptions:
        if options.get("unplanned", "block") != "block" or options.get("mode") not in (None, self._default):
            raise ConfigError(
                "`invoke` uses the client's mode, and blocks unplanned calls. Use client.session(token=...)."
            )
        return options

    async def _revoke(self, token: IntentToken | str) -> None:
        await self._mode().revoke(_text_of(token), self._caller)

    async def _answer(self, by: str | None, groups: Iterable[str], **fields: Any) -> bool:
        """Returns whether the hold is now approved."""
        fields["hold"] = checked_name("hold_id", fields["hold"])
        if fields.get("reason") is not None:
            fields["reason"] = checked_text("reason", fields["reason"], MAX_NOTE_CHARS)
        fields["by"] = None if by is None else checked_name("by", by)
        fields["groups"] = named_caller(DEFAULT_AGENT, None, None, groups, ()).groups
        for flag in ("plan", "always"):
            if not isinstance(fields.get(flag, False), bool):
                raise ConfigError(f"The answer is refused: `{flag}` takes True or False.")
        answer = AnswerRequest(**fields, tenant=self._caller.tenant)
        return await self._mode().answer(answer) not in ("pending", "denied")

    def _run(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        """Runs `work` on the loop thread, for a caller that is on an event loop of its own."""
        self._callbacks.use_running_loop()
        return self._loop_thread.run_async(work)

    async def _listing(self, what: str) -> list[JsonObject]:
        return await self._mode().listing(what, self._caller)


@dataclass
class _LiveState:
    """The part of a session that changes. The two sessions of a `SessionPair` share one."""

    exposed: bool
    token: str | None
    """The token that calls are made under. With None, they follow the run's current plan."""
    plan: SignedPlan | None
    run: str | None = None
    """The id of the run, once it is joined. A name would be looked up again for each call."""
    message_exposed: bool = False
    """The program has called `expose()` since the last task began."""
    joining: Future[None] | None = None
    """The last join, which the next one waits for."""


class BaseSession:
    """One caller in one run. Every method that may run a tool goes through the client's `Mode`."""

    def __init__(self, client: BaseClient, mode: Mode, start: SessionView, live: _LiveState | None = None) -> None:
        self._client = client
        self._loop_thread = client._loop_thread
        self._mode = mode
        self._start = start
        self._live = live or _LiveState(start.stated.exposed, start.stated.token, start.plan)

    @property
    def _view(self) -> SessionView:
        start, live = self._start, self._live
        stated = structs.replace(start.stated, run=live.run or start.stated.run, exposed=live.exposed, token=live.token)
        return SessionView(stated, start.caller, start.unstated, live.plan)

    @property
    def run(self) -> str:
        """The run's name or id. Pass it to `session(run=...)` or `revoke`, in this process or another.

        A session that has its own user or tenant gives the id, since another owner's run may have the same name.
        """
        has_client_identity = self._start.caller.key == self._client._caller.key
        return (None if has_client_identity else self._live.run) or self._start.stated.run or ""

    @property
    def token(self) -> IntentToken | None:
        """The token of the plan that this session last declared, or found when it joined its run."""
        return token_of(self._live.plan) if self._live.plan else None

    def enforce_local(self, tool: str, args: Arguments = None) -> Decision:
        """Checks a call against the signed plan's expiry and arguments, with no I/O.

        This check sees no rules, spent uses or revocation. It can turn a call away early, but never admit one.
        """
        return self._mode.precheck(self._live.plan, request_of("tool", tool, args), self._view.caller.agent)

    def _join(self, *, message_exposed: bool = False) -> Future[None]:
        view, earlier = self._view, self._live.joining

        async def join() -> None:
            if earlier and not earlier.done():  # a run that a later `expose()` starts would distrust its user for good
                with suppress(Exception):  # whoever made that join is told
                    await asyncio.shield(asyncio.wrap_future(earlier))
            self._live.run, found = await self._mode.join(view, message_exposed=message_exposed)
            self._live.plan = self._live.plan or found

        self._live.joining = joining = self._loop_thread.submit(join())
        return joining

    def _expose(self, *, message: bool = True) -> Future[None]:
        """With `message` false, only the run is exposed, and the user's message at hand may still be planned on."""
        # Every later call carries the flag, so a failure to store it now cannot leave the run clean.
        self._live.exposed = True
        self._live.message_exposed |= message
        return self._join(message_exposed=message)

    async def _start_plan(self, steps: object, goal: str | None) -> IntentToken:
        return await self._declare(steps, goal, Declaring())

    async def _start_task(
        self, steps: object, goal: str | None, message: str | None = None, named: Mentioned | None = None
    ) -> IntentToken:
        token = await self._declare(steps, goal, Declaring(task=True, message=message, mentioned=named))
        self._live.message_exposed = False
        return token

    async def _declare(self, steps: object, goal: str | None, how: Declaring) -> IntentToken:
        declared = await self._mode.declare(self._view, steps, goal, how)
        self._live.plan = signed = declared.signed
        # A sub-agent stays under its delegated token; any other session follows the run's current plan.
        self._live.token = signed.jwt if signed.claims.parent else None
        return token_of(*declared)

    async def _delegate(self, agent: str, steps: object, goal: str | None) -> IntentToken:
        how = Declaring(delegate_to=checked_name("agent", agent))
        return token_of(*await self._mode.declare(self._view, steps, goal, how))

    async def _conversation(self) -> Conversation:
        known = await self._mode.conversation(self._view)
        distrusts_user = self._start.stated.exposed or self._live.message_exposed
        return replace(known, trusts_user=False) if distrusts_user else known

    async def _wait(self, hold_id: str, timeout: float) -> State:
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout >= 0:
            raise ConfigError("`timeout` takes a number of seconds, from 0 up.")
        return await self._mode.wait(self._view, checked_name("hold_id", hold_id), min(timeout, LONGEST_TTL))

    async def _subscribe(self, uri: str, on_update: OnUpdate, server: str | None) -> Subscription:
        request, client = request_of("resource", uri, None, server=server), self._client
        if not callable(on_update):
            raise ConfigError("`on_update` takes a function of (uri).")
        if len(client._subscriptions) >= MAX_SUBSCRIPTIONS:
            raise TooManySubscriptions
        subscription = Subscription(request.name, on_update, client._callbacks)
        return await subscription._open(self._mode.updates(self._view, request), client._subscriptions)

    async def _tools(self, planned: bool) -> list[JsonObject]:
        if not isinstance(planned, bool):
            raise ConfigError("`planned` takes True or False.")
        if planned:
            return await self._mode.planned_tools(self._view)
        return await self._mode.listing("tools", self._start.caller)


def _checked_mode(mode: ModeName | None) -> ModeName | None:
    if mode not in (None, *get_args(ModeName)):
        raise ConfigError("`mode` takes 'local', 'sdk' or 'proxy'.")
    return mode


def _text_of(token: object) -> str:
    text = token.jwt if isinstance(token, IntentToken) else token
    return text.encode(errors="replace").decode() if isinstance(text, str) else ""


def _check_options(options: SessionOptions) -> None:
    if problem := unknown_key(options, SessionOptions.__annotations__):
        raise TypeError(f"session() got an {problem}")
    if options.get("unplanned", "block") not in ("block", "ask"):
        raise ConfigError("`unplanned` takes 'block' or 'ask'.")
    ttl = options.get("ttl", 3600)
    if not isinstance(ttl, int | float) or not 0 < ttl <= LONGEST_TTL:
        raise ConfigError("`ttl` takes a number of seconds, above 0 and up to ten years.")
