"""Makes the errors, events and traces about one server."""

import logging
import re
import secrets
import time
from dataclasses import dataclass

from onplan.core.attestations.names import without_attestations
from onplan.core.errors import UpstreamError, UpstreamFailure
from onplan.core.jsonvalue import Json
from onplan.core.text.masking import Masker
from onplan.upstream.interface import Observer, Trace

EVENTS_PER_WINDOW = 10
EVENT_WINDOW_SECONDS = 60.0
_QUOTE_CHARS = 500
# Far more than is shown, so that the cut cannot leave half a secret in view.
_MASKED_CHARS = 64 * 1024
_CONTROL_CHARACTERS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_REFERENCES_KEPT = 64
# The text of these failures may hold the server's output, which is about anyone's calls, or its paths and addresses.
_SUMMARIES: dict[UpstreamFailure, str] = {
    "unavailable": "is not available. Try again later.",
    "disconnected": "stopped or lost its connection. The call may have run: check before you repeat it.",
    "http_error": "could not be asked over HTTP.",
    "malformed_reply": "sent a malformed reply. The call may have run: check before you repeat it.",
}

_log = logging.getLogger("onplan.upstream")


def printable(text: str) -> str:
    """Removes control characters, which a terminal that shows the server's text would obey."""
    return _CONTROL_CHARACTERS.sub("", text)


@dataclass
class _Window:
    ends: float
    count: int = 0


class Reporter:
    """Masks secrets in errors and events, bounds what it quotes of the server, and limits the rate of events."""

    def __init__(
        self, server: str, masker: Masker, observer: Observer, trace: Trace | None, *, is_shared: bool
    ) -> None:
        """`is_shared` says that the callers are not the operator, and may be strangers to each other."""
        self._is_shared = is_shared
        self._references: dict[str, str] = {}
        self.server = server
        self.masker = masker
        self.observer = observer
        self._trace = trace
        self._windows: dict[str, _Window] = {}

    def error(
        self,
        kind: UpstreamFailure,
        predicate: str,
        *,
        sent: bool = True,
        code: int | None = None,
        data: Json = None,
        summary: str | None = None,
    ) -> UpstreamError:
        """`predicate` completes "Server 'name' ...". `summary` does too, and is safe to tell any caller."""
        message = self.masker.mask(f"Server {self.server!r} {predicate}")
        error = UpstreamError(message, self.server, kind, sent, code, self._masked(data))
        error._summary = summary and self.masker.mask(summary)
        return error

    def for_callers(self, error: UpstreamError) -> UpstreamError:
        """For a shared server, swaps an error that may reveal its output or address for a reference to the log."""
        kind = "unavailable" if error.kind == "disconnected" and not error.sent else error.kind
        summary = error._summary or _SUMMARIES.get(kind)
        if not (self._is_shared and summary):
            return error
        message = f"Server {self.server!r} {summary} {self.referring_to(str(error))}"
        return UpstreamError(message, self.server, error.kind, error.sent, data=error.data)

    def referring_to(self, cause: str) -> str:
        """Logs each distinct cause once, and returns a sentence that says where to find it."""
        if cause not in self._references:
            if len(self._references) >= _REFERENCES_KEPT:
                del self._references[next(iter(self._references))]
            self._references[cause] = f"e_{secrets.token_hex(4)}"
            _log.warning("onplan: %s: %s", self._references[cause], cause)
        return f"The operator finds the cause in onplan's log, under {self._references[cause]}."

    def malformed(self, method: str, fault: str) -> UpstreamError:
        text = f"sent a malformed reply to {method}: {fault}. Update the server, or report this to its authors."
        return self.error("malformed_reply", text)

    def too_large(self, method: str, limit: int) -> UpstreamError:
        advice = "Ask for less at a time, or raise `max_result_bytes` if you have lowered it."
        return self.error("too_large", f"answered {method} with more than {limit:,} bytes. {advice}")

    def quote(self, words: object) -> str:
        """Returns a peer's text masked, on one line, and cut to a length that fits in a message."""
        text = words[:_MASKED_CHARS].decode(errors="replace") if isinstance(words, bytes) else str(words)
        text = " ".join(self.masker.mask(printable(text[:_MASKED_CHARS])).split())
        return text if len(text) <= _QUOTE_CHARS else text[:_QUOTE_CHARS] + "..."

    def _masked(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self._masked(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self.masker.mask_configured(value) if isinstance(value, str) else value

    def event(self, name: str, detail: object) -> None:
        window = self._windows.get(name)
        now = time.monotonic()
        if window is None or now >= window.ends:
            self._end_window(name)
            window = self._windows[name] = _Window(now + EVENT_WINDOW_SECONDS)
        window.count += 1
        if window.count <= EVENTS_PER_WINDOW:
            self._emit(name, self.quote(detail))

    def flush_events(self) -> None:
        for name in list(self._windows):
            self._end_window(name)

    def _end_window(self, name: str) -> None:
        window = self._windows.pop(name, None)
        if window and window.count > EVENTS_PER_WINDOW:
            self._emit(name, f"{window.count - EVENTS_PER_WINDOW} more of these were left out")

    def _emit(self, name: str, detail: str) -> None:
        try:
            self.observer.event(self.server, name, detail)
        except Exception:  # noqa: BLE001 - the caller is reading replies that other calls wait for
            _log.exception("The event %s could not be recorded", name)

    def trace(self, direction: str, message: Json) -> None:
        if self._trace is None:
            return
        try:
            for item in message if isinstance(message, list) else [message]:
                self._trace(self.server, direction, without_attestations(item))
        except Exception:  # noqa: BLE001 - as above
            _log.exception("A message could not be traced")
