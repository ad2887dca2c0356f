"""Finds the session and the memory of the conversation that a framework is running."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

from onplan.core.call import checked_name
from onplan.core.errors import ConfigError
from onplan.core.formats.tools import formatted
from onplan.core.jsonvalue import JsonObject, dumps, loads
from onplan.core.plans import plan_tool
from onplan.core.plans.declaration import as_json
from onplan.integrations._dispatch import Dispatcher, require_own_name
from onplan.integrations._state import GuardSettings, RunMemory
from onplan.mediator.state.installation import logger
from onplan.sdk import AsyncSession, Planner, Session
from onplan.sdk.session_facts import run_key
from onplan.sdk.session_pair import SessionPair

Sessions: TypeAlias = Session | AsyncSession | Callable[[Any], Session | AsyncSession]

RUNS_KEPT = 1000


class Conversations:
    """A guard's runs. It has one fixed session, or a function from the framework's context to a session.

    The function is asked at each step and its session is used as it is, so nothing is kept that could give one
    conversation another's identity. Only the memory of the runs that were used last is kept.
    """

    def __init__(self, sessions: Sessions, plan: object, goal: str | None, group: str, planner: Planner | None) -> None:
        if plan is not None and planner is not None:
            raise ConfigError("A planner writes each task's plan. Pass `plan` or `planner`, not both.")
        # The plan is copied, so that a malformed one fails here and a later edit changes nothing.
        written = None if plan is None else as_json(plan, goal)
        self.settings = GuardSettings(written, planner, checked_name("group", group))
        self._sessions = sessions
        self._lock = threading.Lock()
        self._runs: OrderedDict[object, RunMemory] = OrderedDict()
        self.is_fixed = not callable(sessions)
        self.offered = self.dispatcher(None).offered if self.is_fixed else {}
        """The tools that are known before a conversation starts. With a function, each session has its own."""

    def add_function(self, definition: JsonObject) -> None:
        """Adds a function that every conversation has."""
        require_own_name(definition["name"], self.offered)
        self.settings.functions[definition["name"]] = definition

    def dispatcher(self, context: object) -> Dispatcher:
        session = self._sessions(context) if callable(self._sessions) else self._sessions
        return Dispatcher(session, self.settings, self._memory(SessionPair(session).blocking))

    async def adispatcher(self, context: object) -> Dispatcher:
        return self.dispatcher(context) if self.is_fixed else await asyncio.to_thread(self.dispatcher, context)

    def _memory(self, session: Session) -> RunMemory:
        key = run_key(session)
        with self._lock:
            if key in self._runs:
                self._runs.move_to_end(key)
                return self._runs[key]
        listed = [*([plan_tool.DEFINITION] if self.settings.plan is None else []), *session.tools()]
        offered = _shared(dumps(listed))
        for name in list(self.settings.functions):
            require_own_name(name, offered)
        with self._lock:
            memory = self._runs.setdefault(key, RunMemory(offered))
            if len(self._runs) > RUNS_KEPT:
                self._runs.popitem(last=False)
            return memory


@lru_cache(maxsize=32)
def _shared(tools: str) -> dict[str, JsonObject]:
    """One copy of a list of tools, for all the runs that have it, in the form that any model's API takes."""
    listed, warnings = formatted(loads(tools), "portable")
    for warning in warnings:
        logger.warning("onplan: %s", warning)
    return {tool["name"]: tool for tool in listed}
