"""`Planner`: a separate model call that turns each message of the user into a vouched task."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

from onplan.core.call import checked_name
from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.mediator.planner.user_messages import UserMessage, without_the_untrusted
from onplan.sdk.asynchronous import AsyncSession
from onplan.sdk.function_schemas import definition_of
from onplan.sdk.isolated_call import acall_isolated, call_isolated
from onplan.sdk.planned_task import PendingTask, PlannedTask
from onplan.sdk.session_pair import SessionPair
from onplan.sdk.synchronous import Session

PlannerFunction: TypeAlias = Callable[[list[JsonObject], list[JsonObject]], object]


class Planner:
    """Plans from the user's own words, so its plans are vouched even after the agent has read untrusted content.

    `function(messages, tools)`, plain or async, returns the arguments of `declare_plan` as a dict or as JSON text.
    `messages` are ready for a chat API. `tools` are the accepted definitions, which the messages quote too. Each call
    has `timeout` seconds. A planner keeps no state, so one serves any number of sessions and threads.
    """

    def __init__(self, function: PlannerFunction, *, timeout: float = 60) -> None:
        if not callable(function):
            raise ConfigError("A planner takes a function of (messages, tools) that returns a plan.")
        if not isinstance(timeout, int | float) or not 0 < timeout <= threading.TIMEOUT_MAX:
            raise ConfigError("`timeout` takes a number of seconds above 0.")
        self._function = function
        self._timeout = timeout

    def plan(
        self,
        session: Session | AsyncSession,
        messages: str | Sequence[str],
        tools: Iterable[object] = (),
        *,
        group: str = "local",
    ) -> PlannedTask:
        """Starts the task for the user's newest message. If the planner fails, the task is empty.

        `messages` is that message, or the user's messages with the newest last. Pass nothing that a tool or a model
        wrote. `tools` are the program's functions or their definitions, and `group` their entry under `local_tools`.
        """
        return self._finish(_draft(session, messages, tools, group))

    async def aplan(
        self,
        session: Session | AsyncSession,
        messages: str | Sequence[str],
        tools: Iterable[object] = (),
        *,
        group: str = "local",
    ) -> PlannedTask:
        """As `plan`, awaited."""
        return await self._afinish(await asyncio.to_thread(_draft, session, messages, tools, group))

    def _finish(self, draft: PendingTask) -> PlannedTask:
        while draft.task is None:
            try:
                answer = call_isolated(partial(self._function, *draft.request()), self._timeout)
            except Exception as error:  # noqa: BLE001 - the run goes on without a plan
                draft.fail(self._cause(error))
            else:
                draft.take(answer)
        return draft.task

    async def _afinish(self, draft: PendingTask) -> PlannedTask:
        while draft.task is None:
            try:
                answer = await acall_isolated(partial(self._function, *draft.request()), self._timeout)
            except Exception as error:  # noqa: BLE001 - the run goes on without a plan
                await asyncio.to_thread(draft.fail, self._cause(error))
            else:
                await asyncio.to_thread(draft.take, answer)
        return draft.task

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError) and not error.args:
            return f"The planner did not answer within {self._timeout:g} seconds."
        return f"The planner raised {type(error).__name__}: {error}"


def _draft(session: Session | AsyncSession, messages: object, tools: Iterable[object], group: str) -> PendingTask:
    texts = [messages] if isinstance(messages, str) else messages
    if not isinstance(texts, list | tuple) or not texts or not all(isinstance(text, str) for text in texts):
        raise ConfigError("`messages` takes the user's own words: a text, or a list of texts with the newest last.")
    checked_name("group", group)
    given = {tool["name"]: tool for tool in map(definition_of, tools)}
    pair = SessionPair(session)
    conversation = pair.conversation()
    if clash := given.keys() & {tool["name"] for tool in pair.blocking.tools()} if given else None:
        raise ConfigError(f"onplan has a tool named {min(clash)!r} too. Pass only your own functions as `tools`.")
    # A name such as `bank__pay` says its group itself.
    functions = FunctionTools({name: tool for name, tool in given.items() if "__" not in name}, group)
    conversation = replace(conversation, tools=[*conversation.tools, *(given[name] for name in given if "__" in name)])
    earlier = without_the_untrusted(texts[:-1], conversation.tasks)
    return PendingTask(pair, conversation, UserMessage(texts[-1]), earlier, functions)
