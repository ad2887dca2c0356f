"""Runs a guard's planner once for each new message of the user, and says what the acting model is shown."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from onplan.core.errors import ConfigError
from onplan.core.structs import replace
from onplan.integrations._run_tracker import RunTracker
from onplan.integrations._state import RunMemory
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.mediator.planner.prompt import instructions_of
from onplan.mediator.planner.user_messages import UserMessage, is_unplanned, known_to_be_the_users
from onplan.mediator.state.installation import logger
from onplan.protocol.api import Conversation
from onplan.sdk import Planner
from onplan.sdk.planned_task import PendingTask
from onplan.sdk.session_pair import SessionPair

_in_a_tool: ContextVar[bool] = ContextVar("onplan_in_a_tool", default=False)


@dataclass(frozen=True)
class RunInput:
    """What a framework was started with."""

    newest: Sequence[UserMessage] = ()
    """The user messages that the program may have passed in for this run. Empty when it resumes."""
    earlier: Sequence[str] = ()
    """Every text in the user's role, whoever wrote it. Only those that a task was started for reach the planner."""
    is_nested: bool = False
    """The agent runs inside another, so a model may have written its input."""


class Tasks:
    """The planner's part of one run. Whether a message has its task is in the database, so it survives a restart."""

    def __init__(
        self, session: SessionPair, memory: RunMemory, tracker: RunTracker, planner: Planner, functions: FunctionTools
    ) -> None:
        self._session = session
        self._memory = memory
        self._tracker = tracker
        self._planner = planner
        self._functions = functions

    def start(self, given: RunInput) -> None:
        """Starts the task for the input's message, unless it has one."""
        if draft := self._draft(given):
            self._planner._finish(draft)

    async def astart(self, given: RunInput) -> None:
        if draft := await asyncio.to_thread(self._draft, given):
            await self._planner._afinish(draft)

    def instructions(self) -> str:
        """The newest task, in words for the acting model. Empty if there is none, and for a delegated session."""
        return instructions_of(self._session.conversation(), self._functions)

    def has_failed(self) -> bool:
        """Whether the newest message got no plan."""
        return any(map(is_unplanned, self._session.conversation().tasks[-1:]))

    def _draft(self, given: RunInput) -> PendingTask | None:
        if given.is_nested or _in_a_tool.get():
            self._tracker.expose()
            return None
        if not given.newest:
            return None
        conversation = self._session.conversation()
        if given.newest[-1].has_task(conversation.tasks):
            return None
        if sum(not message.has_task(conversation.tasks) for message in given.newest) > 1:
            conversation = self._distrusted(conversation)
        with self._memory.lock:
            self._memory.rejected_earlier |= self._memory.rejected
            self._memory.rejected.clear()
            self._memory.given_back.clear()
        earlier = known_to_be_the_users(given.earlier, conversation.tasks)
        return PendingTask(self._session, conversation, given.newest[-1], earlier, self._functions)

    def _distrusted(self, conversation: Conversation) -> Conversation:
        logger.warning(
            "onplan: run %s has several new user messages, and the guard cannot tell which is the user's own. "
            "Nothing is planned. Pass one user message a run, and put other context in a system message.",
            self._session.blocking.run,
        )
        self._tracker.expose()
        return replace(conversation, trusts_user=False)


@contextmanager
def in_a_tool() -> Iterator[None]:
    """Marks code that a model's words started. An agent that runs inside it is a sub-agent, whichever guard it has."""
    token = _in_a_tool.set(True)
    try:
        yield
    finally:
        _in_a_tool.reset(token)


def is_in_a_tool() -> bool:
    return _in_a_tool.get()


def planner_of(given: object, function_of_model: Callable[[object], Callable[..., object] | None]) -> Planner | None:
    """`function_of_model` makes a planner's function from the framework's model, and gives None for anything else."""
    if given is None or isinstance(given, Planner):
        return given
    if not callable(function := function_of_model(given) or given):
        raise ConfigError("`planner` takes the framework's model object, a function of (messages, tools) or a Planner.")
    return Planner(function)
