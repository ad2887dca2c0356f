"""Establishes whether a host's command runs in a sandbox that is no looser than `install` or the user set it.

That takes three things. The host's settings say so now (`sandbox_claude`, `sandbox_codex`). They have said so each time
that a hook of this session looked, from its start, since a host takes some settings only when it starts. And the call
itself asks for nothing more. In doubt, a command is not sandboxed. See docs/hosts/sandbox.md.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from onplan.config import Config
from onplan.core.jsonvalue import JsonObject
from onplan.core.risk.host_tools import SANDBOXED, SANDBOXED_WITH_HOSTS
from onplan.hooks.events import Event
from onplan.hooks.sandbox_settings import NotContained
from onplan.hooks.sandbox_shell import prepare_shell

_MARK_KEPT_SECONDS = 30 * 24 * 3600
_CLEARING_SECONDS = 30
_CLEARED = "the session that was cleared last"


class Sandbox(Protocol):
    def holds(self, event: Event, command: str) -> bool: ...


def _of_claude_code(config: Config, workspaces: list[Path]) -> Sandbox:
    from onplan.hooks.sandbox_claude import ClaudeSandbox  # a hook needs only its own host's

    return ClaudeSandbox(config, workspaces)


def _of_codex(config: Config, workspaces: list[Path]) -> Sandbox:
    from onplan.hooks.sandbox_codex import CodexSandbox

    return CodexSandbox(config, workspaces)


SANDBOXES: dict[str, Callable[[Config, list[Path]], Sandbox]] = {"claude-code": _of_claude_code, "codex": _of_codex}
"""The hosts whose sandbox can be established. Each function raises NotContained unless it is in force."""


def with_sandbox_argument(config: Config, event: Event, args: JsonObject) -> JsonObject:
    """A command's arguments, with `sandboxed` where that is established, and never because the input said so."""
    args = {key: value for key, value in args.items() if key not in (SANDBOXED, SANDBOXED_WITH_HOSTS)}
    command, others = args.get("command"), args.keys() - {"command", "cwd"}
    if not isinstance(command, str) or others - {"allowed_domains"} or not session_has_sandbox(config, event):
        return args
    sandbox = _sandbox_in_force(config, event)
    if sandbox and sandbox.holds(event, command):
        return {**args, SANDBOXED_WITH_HOSTS if others else SANDBOXED: True}
    return args


def session_has_sandbox(config: Config, event: Event) -> bool:
    """Whether the session began with its sandbox in force, and no hook has found it otherwise since."""
    return _mark(config, event).exists()


def note_session_start(config: Config, event: Event) -> None:
    """Marks a session that begins with its sandbox in force."""
    if event.text("source") == "compact" or not _sandbox_in_force(config, event):  # compacting restarts nothing
        return
    if event.text("source") == "clear" and not _follows_a_sandboxed_session(config, event):  # nor does clearing
        return
    mark = _mark(config, event)
    mark.parent.mkdir(mode=0o700, exist_ok=True)
    mark.touch(0o600)
    for other in mark.parent.iterdir():
        with suppress(FileNotFoundError):  # another session has removed it
            if other.stat().st_mtime < time.time() - _MARK_KEPT_SECONDS:
                other.unlink()
    if event.dialect.host == "claude-code":
        prepare_shell()


def note_session_end(config: Config, event: Event) -> None:
    """Leaves a sign for the session that takes a cleared one's place in the same process."""
    if event.text("reason") == "clear" and session_has_sandbox(config, event):
        _mark(config, event, _CLEARED).touch(0o600)


def _follows_a_sandboxed_session(config: Config, event: Event) -> bool:
    sign = _mark(config, event, _CLEARED)
    with suppress(FileNotFoundError):
        is_recent = sign.stat().st_mtime > time.time() - _CLEARING_SECONDS
        sign.unlink()
        return is_recent
    return False


def _sandbox_in_force(config: Config, event: Event) -> Sandbox | None:
    folders = [Path(os.path.realpath(each)) for each in (*event.workspaces, event.cwd) if Path(each).is_absolute()]
    with suppress(NotContained, OSError):
        if folders and event.dialect.host in SANDBOXES:
            return SANDBOXES[event.dialect.host](config, folders)
    _mark(config, event).unlink(missing_ok=True)
    return None


def _mark(config: Config, event: Event, session: str | None = None) -> Path:
    """An empty file in the state folder, which no sandboxed command can write."""
    name = hashlib.sha256(f"{event.dialect.host}:{session or event.session}".encode()).hexdigest()
    return config.state_dir / "sandboxed-sessions" / name
