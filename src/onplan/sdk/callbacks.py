"""Calls the program's callbacks, plain or async, from the client's loop thread."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject, snapshot
from onplan.core.limits import MAX_MESSAGE_BYTES
from onplan.mediator.state.installation import logger
from onplan.protocol.questions import CAPABILITY_OF, ELICITATION
from onplan.sdk.arguments import checked_path
from onplan.upstream.tasks import Tasks

T = TypeVar("T")

Callback: TypeAlias = Callable[[str, JsonObject], JsonObject | Awaitable[JsonObject]]
Roots: TypeAlias = Sequence[str | os.PathLike[str]] | Callback
OnComplete: TypeAlias = Callable[[str, str], object]

MAX_OPEN_VISITS = 256


class Callbacks:
    """The program as a `ClientPeer`: its callbacks answer the questions that servers ask during its calls."""

    principal = "program"

    def __init__(
        self,
        sampling: Callback | None,
        elicitation: Callback | None,
        roots: Roots | None,
        *,
        sampling_tools: bool,
        url_elicitation: Callback | None,
        elicitation_complete: OnComplete | None,
    ) -> None:
        self._program_loop: asyncio.AbstractEventLoop | None = None
        listed_roots = roots if roots is None or callable(roots) else _fixed_roots(roots)
        named = {
            "sampling": sampling,
            "elicitation": elicitation,
            "url_elicitation": url_elicitation,
            "roots": listed_roots,
        }
        self._given = {name: callback for name, callback in named.items() if callback is not None}
        for name, callback in self._given.items():
            if not callable(callback):
                raise ConfigError(f"`{name}=` takes a function of (server, params) that returns the result.")
        if not isinstance(sampling_tools, bool) or (sampling_tools and sampling is None):
            raise ConfigError("`sampling_tools` takes True or False, and True needs a `sampling=` callback.")
        if elicitation_complete is not None and not (callable(elicitation_complete) and url_elicitation is not None):
            raise ConfigError("`elicitation_complete=` takes a function of (server, id), and needs `url_elicitation=`.")
        self.capabilities: JsonObject = {name: {} for name in self._given if name != "url_elicitation"}
        if sampling_tools:
            self.capabilities["sampling"] = {"tools": {}}
        if url_elicitation is not None:
            self.capabilities["elicitation"] = {"url": {}} if elicitation is None else {"form": {}, "url": {}}
        self._on_complete = elicitation_complete
        # The URL elicitations whose completion the program is yet to hear of, by server and id, oldest first.
        self._open_visits: dict[tuple[str, str], None] = {}
        self._telling = Tasks()

    def use_running_loop(self) -> None:
        """Has async callbacks run on the caller's event loop, where the connections that they use live."""
        with suppress(RuntimeError):
            self._program_loop = asyncio.get_running_loop()

    async def ask(self, server: str, method: str, params: JsonObject) -> JsonObject:
        name = "url_elicitation" if _is_visit(method, params) else CAPABILITY_OF[method]
        visit = self.expect_completion(server, method, params)
        answer: JsonObject = snapshot(await self._call(self._given[name], server, params), MAX_MESSAGE_BYTES)
        if visit and not (isinstance(answer, dict) and answer.get("action") == "accept"):
            self._open_visits.pop((server, visit), None)
        return answer

    def expect_completion(self, server: str, method: str, params: JsonObject) -> str | None:
        """If the program wants to hear when this question is complete, notes that, and returns the question's id."""
        visit = params.get("elicitationId")
        if not (self._on_complete and _is_visit(method, params) and isinstance(visit, str)):
            return None
        self._open_visits[server, visit] = None
        if len(self._open_visits) > MAX_OPEN_VISITS:
            del self._open_visits[next(iter(self._open_visits))]
        return visit

    def expects(self, server: str, elicitation_id: str) -> bool:
        return (server, elicitation_id) in self._open_visits

    def elicitation_completed(self, server: str, elicitation_id: str) -> None:
        """A notice for an unknown or completed id is ignored (MCP 2025-11-25, Elicitation)."""
        if self._on_complete and self.expects(server, elicitation_id):
            del self._open_visits[server, elicitation_id]
            self._telling.spawn(self.tell("elicitation_complete", self._on_complete, server, elicitation_id))

    async def tell(self, name: str, callback: Callable[..., object], *args: object) -> None:
        """Runs a callback that returns nothing. Only the class of its error is logged: the text may hold a secret."""
        try:
            await self._call(callback, *args)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            logger.error("onplan: the `%s` callback raised %s. Fix the callback.", name, type(error).__name__)

    async def _call(self, callback: Callable[..., object], *args: object) -> Any:
        """Each call has its own thread. Callbacks that wait would fill a pool, and stall the client's own work."""
        returned: Future[object] = Future()

        def run() -> None:
            if returned.set_running_or_notify_cancel():
                try:
                    returned.set_result(callback(*args))
                except BaseException as error:  # noqa: BLE001 - it is raised where it is awaited
                    returned.set_exception(RuntimeError("StopIteration") if type(error) is StopIteration else error)

        threading.Thread(target=copy_context().run, args=(run,), name="onplan-callback", daemon=True).start()
        result = await asyncio.wrap_future(returned)
        return await self.on_program_loop(result) if inspect.isawaitable(result) else result

    def notify(self, method: str, params: JsonObject) -> None:
        pass

    async def on_program_loop(self, result: Awaitable[T]) -> T:
        async def awaited() -> T:
            return await result

        loop = self._program_loop
        if loop is None or not loop.is_running():
            return await result
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaited(), loop))


def _is_visit(method: str, params: JsonObject) -> bool:
    return method == ELICITATION and params.get("mode") == "url"


def _fixed_roots(folders: Sequence[str | os.PathLike[str]]) -> Callback:
    if isinstance(folders, str | os.PathLike):
        raise ConfigError("`roots=` takes a list of folders. Put the one folder in brackets.")
    if not isinstance(folders, Iterable):
        raise ConfigError("`roots=` takes a list of folders, or a function of (server, params).")
    paths = [checked_path("roots", folder) for folder in folders]
    uris = [path if "://" in path else Path(path).absolute().as_uri() for path in paths]
    return lambda _server, _params: {"roots": [{"uri": uri} for uri in uris]}
