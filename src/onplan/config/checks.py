"""Reads the entries of `checks`, and the options that a program gives with a function."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from onplan.config.model import CheckConfig, CheckStage
from onplan.config.notify import secrets_of_webhook, signing_key_of
from onplan.config.problems import Problem, build, join, mapping, single_names
from onplan.config.variables import UnsetVariable, Variables
from onplan.core.jsonvalue import Json
from onplan.core.limits import MAX_CHECK_SECONDS, MAX_CHECKS
from onplan.core.structs import replace
from onplan.core.values.globs import alternatives

_MANUAL = "docs/policy/checks.md"
_ADDRESS_KEYS = ("webhook", "secret")


class _Options(Struct, kw_only=True):
    name: str = ""
    stage: CheckStage | tuple[CheckStage, ...] = ("call", "result")
    server: str | tuple[str, ...] | None = None
    tool: str | tuple[str, ...] | None = None
    timeout: Annotated[float, Meta(gt=0, le=MAX_CHECK_SECONDS)] = 5.0


class _Entry(_Options, kw_only=True):
    webhook: str = ""
    secret: str = ""


def read_checks(written: Json, variables: Variables, *, offline: bool) -> tuple[CheckConfig, ...]:
    """With `offline`, a check whose address lacks a variable is kept without one, and so blocks what it covers."""
    if not isinstance(written, list):
        raise Problem("checks", "expected a list of checks. Start each check with a dash.")
    checks = [_webhook(entry, f"checks[{index}]", variables, offline) for index, entry in enumerate(written)]
    variables.secrets.update(*(secrets_of_webhook(check.url, check.secret) for check in checks))
    return together(checks)


def read_options(written: Json, key: str) -> CheckConfig:
    """A check with its name, stages, selectors and timeout. It has no webhook or function yet."""
    options = build(_Options, written, key, _MANUAL)
    if not re.fullmatch(r"[\w.-]{1,64}", options.name):
        raise Problem(join(key, "name"), "expected up to 64 letters, digits, dots, dashes or underscores. Name it.")
    for field in ("stage", "server", "tool"):
        if (value := getattr(options, field)) is not None and not (value and all(value)):
            raise Problem(join(key, field), "it is empty, so the check would never run. Fill it in, or remove it.")
    tools = tuple(_globs(options.tool, join(key, "tool")))
    single_names(tuple(glob for glob in tools if ":" not in glob), join(key, "tool"))  # a URI may have a comma
    return CheckConfig(
        name=options.name,
        stages=(options.stage,) if isinstance(options.stage, str) else options.stage,
        servers=single_names(tuple(_globs(options.server, join(key, "server"))), join(key, "server")),
        tools=tools,
        timeout=options.timeout,
    )


def together(checks: Sequence[CheckConfig]) -> tuple[CheckConfig, ...]:
    if len(checks) > MAX_CHECKS:
        raise Problem("checks", f"there are more than {MAX_CHECKS}. Let one check do the work of several.")
    names = [check.name for check in checks]
    for name in names:
        if names.count(name) > 1:
            raise Problem("checks", f"two are named {name!r}. Give each its own `name`.")
    return tuple(checks)


def _webhook(entry: Json, key: str, variables: Variables, offline: bool) -> CheckConfig:
    written = mapping(entry, key)
    if any("/" in name for name in written):  # it may hold a token, so it is not quoted
        raise Problem(key, "a URL stands where a key should. Write `webhook: URL`, with the URL in quotes.")
    options = variables.expand({name: value for name, value in written.items() if name not in _ADDRESS_KEYS}, key)
    try:
        address = variables.expand({name: written.get(name) for name in _ADDRESS_KEYS}, key)
    except UnsetVariable:
        if not offline:
            raise
        return read_options(options, key)
    hook = build(_Entry, options | address, key, _MANUAL)
    signing_key = signing_key_of(hook.webhook, hook.secret, key)
    return replace(read_options(options, key), url=hook.webhook, secret=hook.secret, signing_key=signing_key)


def _globs(written: str | tuple[str, ...] | None, key: str) -> Iterator[str]:
    for glob in (written,) if isinstance(written, str) else written or ():
        try:
            yield from alternatives(glob)
        except ValueError as error:
            raise Problem(key, str(error)) from None
