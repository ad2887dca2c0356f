"""The client's side of a running call. A server's questions, progress and logs go to it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import msgspec

from onplan.core.decision import Decision
from onplan.core.errors import Refused
from onplan.core.given import NOTHING, Given
from onplan.core.jsonvalue import Json, JsonObject
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.state.sampling_usage import SamplingUsage
from onplan.upstream import RequestOptions

OnHold = Callable[[Decision | None], Awaitable[None]]


class ClientPeer(Protocol):
    """A client that a server can ask or notify."""

    @property
    def capabilities(self) -> JsonObject: ...

    @property
    def principal(self) -> str:
        """The caller's key. Nothing of one principal's call may reach another principal."""

    async def ask(self, server: str, method: str, params: JsonObject) -> JsonObject:
        """Returns the client's answer, or raises Unanswered."""

    def notify(self, method: str, params: JsonObject) -> None: ...


@runtime_checkable
class Program(Protocol):
    """A sole client that is told which server has completed a URL elicitation, whatever calls are running."""

    def elicitation_completed(self, server: str, elicitation_id: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Deployment:
    """What differs between a program that calls its own servers and a gateway that calls them for others."""

    is_gateway: bool = False
    """In a gateway, sampling is off unless configured, and elicitations name their server."""
    is_public: bool = False
    """Other machines can connect. Their roots would name folders on this one, so roots are off unless configured."""
    is_shared: bool = False
    """There are many callers, who are told neither what a server prints nor where it is."""


class CallContext(RequestOptions, eq=False, kw_only=True):
    """One call's tie to its client, for as long as the server works on it. Each field has one writer.

    The caller passes `peer`, `session`, `on_progress`, `on_hold`, `log_level`, `one_round` and `for_program`. Then:

    - `Mediator` sets `sampled`, `review`, `recheck` and `store_given` once the call is admitted;
    - `ask_server` sets `tool` and `capabilities` before it sends, and `Upstream` sets `deadline`;
    - `QuestionRouter` sets `refusal` and `missing_capabilities`;
    - the gateway's `ParkedCalls` sets `parked`.
    """

    peer: ClientPeer
    session: object = None
    """Calls of one session may see each other's logs. A call with no session sees only its own."""
    on_progress: Callable[[JsonObject], None] | None = None
    on_hold: OnHold | None = None
    """Called with each hold that the call waits on, and with None when the waiting ends."""
    began: float = msgspec.field(default_factory=time.monotonic)
    sampled: SamplingUsage = msgspec.field(default_factory=SamplingUsage)
    review: Callable[[JsonObject], Awaitable[None]] | None = None
    """Puts a sampling request before a person, and raises Unanswered unless they approve."""
    recheck: Callable[[], Awaitable[object]] | None = None
    """Raises the refusal if the call has lost its authority since it was admitted. None until it is admitted."""
    store_given: Callable[[Given], Awaitable[None]] | None = None
    """Adds to the call's run at once, or raises UpstreamError."""
    given: Given = NOTHING
    """What the detectors have found in the server's questions and notifications. `pass_on` collects it."""
    tool: str = ""
    refusal: Refused | None = None
    """What `recheck` raised, which ended the call."""
    missing_capabilities: JsonObject | None = None
    """What the client would have had to declare for a question that the server asked."""
    parked: bool = False
    """The call waits for its client to come back, so its server is not working on it."""

    def pass_on(self, screen: Screen, value: Json) -> Json:
        """A question or notification of the server, as the client may have it."""
        value, given = screen.apply(value, is_quick=True)
        self.given |= given
        return value
