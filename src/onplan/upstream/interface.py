"""The types that pass between an `Upstream` and its owner."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.protocol.messages import MISSING_CAPABILITY

# (server name, "send" or "receive", message)
Trace = Callable[[str, str, JsonObject], None]
OnProgress = Callable[[JsonObject], None]
# Takes the number of a round, from 0, and returns the attestation to send with it.
Attest = Callable[[int], Awaitable[str]]


@dataclass(frozen=True)
class Listing:
    """Every page of a server's definitions, exactly as it sent them."""

    tools: tuple[JsonObject, ...] = ()
    prompts: tuple[JsonObject, ...] = ()
    resources: tuple[JsonObject, ...] = ()
    templates: tuple[JsonObject, ...] = ()
    instructions: str | None = None
    problems: tuple[tuple[str, str], ...] = ()
    """The name of each item or list that was dropped, and why."""
    ttl_ms: int = field(default=0, compare=False)


class RequestOptions(msgspec.Struct, eq=False, kw_only=True):
    """The caller's settings for one request. A `QuestionHandler` also knows the request by this object."""

    capabilities: JsonObject | None = None
    """Declared to a modern server in place of the handler's capabilities."""
    log_level: str | None = None
    one_round: bool = False
    """Return `input_required` and `task` results to the caller as they are."""
    attest: Attest | None = None
    """Called before each send, once the server is connected, since an attestation is short-lived and good once."""
    for_program: bool = False
    """The caller is an SDK. It is told each URL elicitation's id, and one that a legacy error asks for is a round."""
    deadline: asyncio.Timeout | None = None
    """Set while the request runs, so that the handler can pause it while a person answers."""


class Unanswered(Exception):
    """A server's question is refused. `message` may be sent to the server; `private` is for the operator alone."""

    def __init__(self, code: int, message: str, private: str = "", required: JsonObject | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.explanation = f"{message} ({private})" if private else message
        self.required = required
        """The capabilities that the client lacks, if that is the cause."""


def declined_visit(server: str) -> UpstreamError:
    message = f"Server {server!r} needs a visit to its URL, and the user declined. Ask them how to go on."
    return UpstreamError(message, server, "input_failed")


def input_failure(server: str, refusal: Unanswered) -> UpstreamError:
    advice = "Use a client that can answer it, or change the server's `sampling` or `roots` setting."
    message = f"Server {server!r} needs input, but {refusal.explanation}. {advice}"
    if refusal.required is None:
        error = UpstreamError(message, server, "input_failed")
        error._summary = None if refusal.explanation == str(refusal) else f"needs input, but {refusal}."
        return error
    data = {"requiredCapabilities": refusal.required}
    return UpstreamError(message, server, "input_failed", code=MISSING_CAPABILITY, data=data)


class QuestionHandler(Protocol):
    """Answers a server's sampling, elicitation and roots requests, and receives its notifications.

    Such a message rarely names the request that caused it. `candidates` are the requests that may have, oldest first.
    """

    capabilities: JsonObject

    async def answer(self, method: str, params: JsonObject, candidates: Sequence[RequestOptions]) -> JsonObject:
        """May raise Unanswered."""

    def undeclared(self, required: JsonObject, candidates: Sequence[RequestOptions]) -> None:
        """Called after a legacy server was refused a question that needs the undeclared capabilities `required`."""

    def notified(self, method: str, params: JsonObject, candidates: Sequence[RequestOptions], *, certain: bool) -> None:
        """Any notification but progress. It is `certain` if it came on the HTTP response of its one candidate."""


class Observer(Protocol):
    async def listed(self, server: str, listing: Listing) -> None:
        """Awaited after each connect and refresh, before the server is ready. Raising fails the attempt."""

    def event(self, server: str, event: str, detail: str) -> None:
        """A transport event, masked and limited in rate."""


class Reply(msgspec.Struct, frozen=True):
    result: JsonObject
    size: int
    """Bytes on the wire."""
    request_id: int | str
    modern: bool = False


@dataclass(frozen=True)
class Status:
    state: Literal["connecting", "ready", "down", "closed"]
    transport: str
    protocol_version: str | None
    capabilities: JsonObject
    server_info: JsonObject
    error: str | None
    stderr: tuple[str, ...]
    log_file: Path | None
