"""`Check`: a function of the program that scans calls or results, as a webhook in the config's `checks` does."""

import asyncio
import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from msgspec import json, structs

from onplan.config import Config
from onplan.config.model import CheckConfig, CheckStage
from onplan.config.problems import Problem
from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import BadJson, JsonObject, snapshot
from onplan.core.limits import MIB
from onplan.mediator.checks.reply import CheckFailed
from onplan.sdk.callbacks import Callbacks

CheckFunction: TypeAlias = Callable[[JsonObject], JsonObject | Awaitable[JsonObject]]

_TAKES = "`checks=` takes a list of functions, or of `onplan.Check`s. Each function takes the request."


@dataclass(frozen=True)
class Check:
    """A function, plain or async, with the options of an entry of `checks`. docs/policy/checks.md has the rest.

    `name` is the function's own by default.
    """

    function: CheckFunction
    _: KW_ONLY
    name: str | None = None
    stage: CheckStage | Sequence[CheckStage] = ("call", "result")
    server: str | Sequence[str] | None = None
    tool: str | Sequence[str] | None = None
    timeout: float = 5


def listed(checks: object) -> list[Check]:
    if not isinstance(checks, Iterable | None) or isinstance(checks, str):
        raise ConfigError(_TAKES)
    found = [each if isinstance(each, Check) else Check(each) for each in checks or ()]
    if not all(callable(check.function) for check in found):
        raise ConfigError(_TAKES)
    return found


def with_functions(config: Config, checks: Sequence[Check], callbacks: Callbacks) -> Config:
    """The config, with the functions after its own checks."""
    from onplan.config.checks import together  # most programs have no checks

    try:
        functions = [_as_configured(check, index, callbacks) for index, check in enumerate(checks)]
        return replace(config, checks=together([*config.checks, *functions]))
    except Problem as problem:
        raise ConfigError(str(problem)) from None


def _as_configured(check: Check, index: int, callbacks: Callbacks) -> CheckConfig:
    from onplan.config.checks import read_options

    key, name = f"checks[{index}]", check.name
    if name is None:
        own = str(getattr(check.function, "__name__", ""))
        name = own if re.fullmatch(r"\w{1,64}", own) else f"function-{index + 1}"
    options = {"name": name, "stage": check.stage, "server": check.server, "tool": check.tool, "timeout": check.timeout}
    try:
        configured = read_options(snapshot(options, MIB), key)
    except BadJson as error:
        raise Problem(key, f"its options are refused: {error}.") from None
    return structs.replace(configured, function=partial(_answer, check.function, callbacks))


async def _answer(function: CheckFunction, callbacks: Callbacks, request: bytes) -> object:
    """Calls the function on a thread of its own, so one that hangs delays neither onplan's work nor the exit."""
    called: Future[Any] = Future()
    called.set_running_or_notify_cancel()

    def call() -> None:
        try:
            called.set_result(function(json.decode(request)))
        except BaseException as error:  # noqa: BLE001 - even SystemExit only fails the check
            called.set_exception(_failure(error))

    threading.Thread(target=call, name="onplan-check", daemon=True).start()
    answer = await asyncio.wrap_future(called)
    return await callbacks.on_program_loop(_awaited(answer)) if inspect.isawaitable(answer) else answer


async def _awaited(answer: Awaitable[JsonObject]) -> JsonObject:
    try:
        return await answer
    except BaseException as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _failure(error) from None


def _failure(error: BaseException) -> CheckFailed:
    return CheckFailed(f"it raised {type(error).__name__}")
