"""Logs what a server's sandbox refused, and tells a call that failed which line would allow it."""

import os
import re
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onplan.config.model import Sandbox
from onplan.config.sandbox import is_host
from onplan.core.errors import UpstreamError
from onplan.upstream.interface import Reply
from onplan.upstream.reporter import EVENT_WINDOW_SECONDS, EVENTS_PER_WINDOW, Reporter, printable
from onplan.upstream.sandbox.paths import SET_ASIDE, is_within
from onplan.upstream.stderr_log import StderrLog

if TYPE_CHECKING:
    from onplan.upstream.sandbox.profile import Profile

_REFUSAL = re.compile(r"deny network-outbound (?P<name>\S+):(?P<port>\d+) \((?P<why>.*)\)")
_FILE_ERROR = re.compile(r"EROFS|read-only file system|ENOENT|no such file|does not exist|EACCES|EPERM", re.IGNORECASE)
_READ_ONLY = re.compile(r"EROFS|read-only file system", re.IGNORECASE)
_NO_ROUTE = re.compile(r"ENETUNREACH|EAI_AGAIN|ECONNREFUSED|network is unreachable|name resolution", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w:/.])/[\w.@+-][\w./@+-]{0,300}")
_SEARCHED_CHARS = 4000
_CHANGES = {
    "added": "{path} was added from outside the sandbox, so the server is restarted to keep it protected.",
    "replaced": "{path} was replaced or removed, so the server is restarted to keep it protected.",
}
_STOPS = {
    "set_aside": "{path} appeared while the server was at work, and other programs take orders from such a file. "
    "It is now {to}. If you made it or want it, read it and rename it back. Otherwise delete it.",
    "more_set_aside": f"{{count}} more such files appeared. Look for names that end like {SET_ASIDE}1a2b3c4d.",
    "stuck": "{path} appeared while the server was at work, and could not be set aside ({error}). "
    "Other programs take orders from such a file, so read or delete it before you work there.",
    "unwatched": "{path} cannot be watched for new steering files. Grant fewer folders in `sandbox.write`, "
    "or raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl.",
}
_DIRECT = {"unrouted": "to another machine", "local": "to a local port", "datagrams": "by UDP, as a name lookup is"}


class Refusals:
    """The refusals of one server's sandbox, across its restarts."""

    def __init__(self, sandbox: Sandbox, reporter: Reporter, log: StderrLog, *, is_shared: bool) -> None:
        self.count = 0
        self.profile: Profile | None = None
        """That of the latest start."""
        self._sandbox, self._reporter, self._log, self._is_shared = sandbox, reporter, log, is_shared
        self.checks: set[Callable[[], Awaitable[None]]] = set()
        """One for each running launcher. It returns when that one has told of all that its server did so far."""
        self._latest = ""
        self._stops, self._latest_stop = 0, ""
        self._window_ends, self._logged = 0.0, 0

    def note(self, kind: str, detail: dict[str, Any]) -> None:
        """Takes an event of the launcher."""
        if kind in _CHANGES:
            self._record("sandbox_file_changed", _CHANGES[kind].format_map(detail))
        elif kind in _STOPS:
            self._stops, self.count = self._stops + 1, self.count + 1
            self._latest = self._latest_stop = _STOPS[kind].format_map(detail)
            self._record("sandbox_file_changed", self._latest)
        elif kind == "direct":
            counts = ", ".join(f"{count} {_DIRECT[name]}" for name, count in detail.items() if count)
            fix = f"Have the server use HTTPS_PROXY or ALL_PROXY, and list the host in {self._key('network')}."
            text = f"The sandbox refused connections that bypassed its proxy: {counts}. Their addresses are not known."
            self._record("sandbox_refused", f"{text} {fix}")
        else:
            self.count += 1
            self._latest = self._in_words(detail["line"])
            self._record("sandbox_refused", self._latest)

    def _in_words(self, line: str) -> str:
        found = _REFUSAL.fullmatch(line)
        name = found["name"].strip("[]") if found else ""
        host = f"{f'[{name}]' if ':' in name else name}:{found['port']}" if found else ""
        if not (found and is_host(host)):
            return "The sandbox refused a connection to a malformed address."
        refused = f"The sandbox refused a connection to {host}"
        if found["why"].startswith("resolved to"):
            return f"{refused}, whose address is local or private. Add that address to {self._key('network')}."
        return f'{refused}. To allow it, add "{host}" to {self._key("network")}.'

    def _key(self, name: str) -> str:
        return f"`sandbox: {{{name}: [...]}}` of the server {self._reporter.server!r} in onplan's config"

    def _record(self, event: str, text: str) -> None:
        self._reporter.event(event, text)
        if (now := time.monotonic()) >= self._window_ends:
            self._window_ends, self._logged = now + EVENT_WINDOW_SECONDS, 0
        self._logged += 1
        if self._logged <= EVENTS_PER_WINDOW:
            self._log.write([" ".join(printable(text).splitlines())], "[onplan] ")

    def advice(self, failure: str, count_before: int) -> str | None:
        """What to add to the text of a failure. `count_before` is `count` as it was when the work began."""
        if self.count > count_before:
            # On a shared server, the host may come from another caller's arguments.
            shared = "The server's sandbox refused a connection or a file. The operator finds which in onplan's log."
            return shared if self._is_shared else self._reporter.quote(self._latest)
        text = failure[:_SEARCHED_CHARS]
        paths = [Path(path.rstrip(".")) for path in _PATH.findall(text)]
        if self.profile and (hidden := next((path for path in paths if is_within(path, self.profile.hidden)), None)):
            return (
                f'The server is in a sandbox, which hides "{hidden}" even from an approved call. '
                "To give the server a secret, list it under `protected_paths.exempt` in onplan's config."
            )
        if _FILE_ERROR.search(text):
            key = "write" if _READ_ONLY.search(text) else "read"
            granted = [*self._sandbox.write, *(self._sandbox.read if key == "read" else ())]
            if outside := next((path for path in paths if not is_within(path, map(Path, granted))), None):
                return self._how_to_grant(outside, key)
            if key == "write":
                return (
                    f"The server is in a sandbox, which keeps steering files read-only, and all but {self._key(key)}."
                )
        if _NO_ROUTE.search(text):
            return f"The server is in a sandbox. It reaches only the hosts in {self._key('network')}, by HTTPS_PROXY."
        if outside := next(filter(self._is_withheld, paths), None):
            return self._how_to_grant(outside, "read")
        return None

    def _how_to_grant(self, path: Path, key: str) -> str:
        """A path outside the sandbox seems missing, whether the server would read it or write it."""
        how = f'The server is in a sandbox. If it needs "{path}", add that or its folder to {self._key(key)}'
        return f"{how}, or to `write` if it changes it." if key == "read" else f"{how}."

    def _is_withheld(self, path: Path) -> bool:
        """Whether the path is outside the sandbox. Only its top folder is looked up, to tell it from a URL's path."""
        if (profile := self.profile) is None or len(path.parts) < 2 or not os.path.isdir(Path(*path.parts[:2])):  # noqa: PTH112
            return False
        return not is_within(path, [*profile.read, *profile.write, *profile.links, profile.home])

    async def _checked(self, request: Awaitable[Reply]) -> Reply:
        """Holds back the outcome of a request until any steering file that the server made is set aside."""
        stops_before = self._stops
        outcome: Reply | UpstreamError
        try:
            outcome = await request
        except UpstreamError as error:
            outcome = error
        for check in list(self.checks):
            await check()
        if self._stops > stops_before:
            text = f"was stopped by its sandbox. {self._reporter.quote(self._latest_stop)}"
            raise self._reporter.error("disconnected", text)
        if isinstance(outcome, UpstreamError):
            raise outcome
        return outcome

    async def explaining(self, request: Awaitable[Reply]) -> Reply:
        """Awaits a request, and adds the advice to its error or its failed result."""
        count_before = self.count
        try:
            reply = await self._checked(request)
        except UpstreamError as error:
            if error.code is not None and (advice := self.advice(str(error), count_before)):
                error.args = (f"{error} onplan: {advice}", *error.args[1:])
                error._server_message = error._server_message and f"{error._server_message} onplan: {advice}"
            raise
        result = reply.result
        if result.get("isError") is True and isinstance(content := result.get("content"), list):
            texts = (str(block.get("text", ""))[:_SEARCHED_CHARS] for block in content[:8] if isinstance(block, dict))
            if advice := self.advice("\n".join(texts), count_before):
                content.append({"type": "text", "text": f"onplan: {advice}"})
        return reply
