"""The interface between a session and whatever decides its calls: this process, or `onplan serve`."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, Literal, Protocol

from msgspec import Struct

from onplan.core.call import Caller
from onplan.core.decision import Decision
from onplan.core.errors import UNRECORDED, OnplanError, UpstreamError
from onplan.core.given import NOTHING
from onplan.core.holds import State
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans.tokens import SignedPlan
from onplan.mediator.admission.outcomes import Outcome
from onplan.mediator.admission.request import Request
from onplan.mediator.mediator import Declaring, PlanOutcome
from onplan.mediator.servers.sanitize import Screen
from onplan.protocol.api import AnswerRequest, Conversation, Identity, RefusalReason, SessionState

DEFAULT_AGENT = "default"

ModeName = Literal["local", "sdk", "proxy"]


class Recorder(Struct, frozen=True):
    """Takes the end of an admitted function."""

    record: Callable[[Outcome], Coroutine[Any, Any, Outcome]]
    """Screens and records it, and returns what the agent may have. It raises UpstreamError if that is nothing."""
    screen: Screen
    has_checks: bool

    def after_failure(self, outcome: Outcome, error: OnplanError) -> Outcome:
        """The function has run, so its caller gets the value even from a closed client, unless it needs screening."""
        if outcome.status == "unknown":  # an interruption goes on as it is
            return outcome
        if isinstance(error, UpstreamError):
            raise error from None
        shown = [outcome.result, outcome.error_text]
        if self.has_checks or self.screen.apply(shown) != (shown, NOTHING):
            raise UpstreamError(UNRECORDED, kind="withheld") from None
        return outcome


class SessionView(Struct, frozen=True):
    """A snapshot of a session, taken for one request."""

    stated: SessionState
    caller: Caller
    """The identity that the program states. A gateway refuses it unless the API key says or allows it."""
    unstated: frozenset[str] = frozenset()
    """Which of `groups` and `scopes` the program left out, as opposed to stating that there are none."""
    plan: SignedPlan | None = None


def identity_of(caller: Caller, unstated: frozenset[str]) -> Identity | None:
    """What the program has stated beside its user, for a gateway to compare with the API key."""
    stated = Identity(
        agent=None if caller.agent == DEFAULT_AGENT else caller.agent,
        tenant=caller.tenant,
        groups=None if "groups" in unstated and not caller.groups else caller.groups,
        scopes=None if "scopes" in unstated and not caller.scopes else caller.scopes,
    )
    return None if stated == Identity() else stated


class Mode(Protocol):
    """The operations behind a client and its sessions. The coroutines run on the client's `LoopThread`."""

    async def join(self, view: SessionView, *, message_exposed: bool) -> tuple[str, SignedPlan | None]: ...

    async def declare(self, view: SessionView, steps: object, goal: object, how: Declaring) -> PlanOutcome: ...

    async def conversation(self, view: SessionView) -> Conversation: ...

    async def planned_tools(self, view: SessionView) -> list[JsonObject]: ...

    async def holds(self, view: SessionView) -> list[JsonObject]: ...

    async def wait(self, view: SessionView, hold_id: str, timeout: float) -> State: ...

    async def check(self, view: SessionView, request: Request) -> Decision: ...

    async def call(self, view: SessionView, request: Request, wait: float) -> JsonObject: ...

    def updates(self, view: SessionView, request: Request) -> AsyncGenerator[list[str], None]:
        """Subscribes, and yields an empty list. Then it yields the URIs that have changed, or raises why it ends."""

    async def admit_function(self, view: SessionView, request: Request, wait: float) -> tuple[JsonObject, Recorder]:
        """Admits a call to a local tool. Returns its checked arguments, and its recorder."""

    async def refuse(self, view: SessionView, request: Request, reason: RefusalReason, message: str) -> Decision:
        """Records a refusal that a framework adapter makes by itself."""

    def precheck(self, signed: SignedPlan | None, request: Request, agent: str) -> Decision: ...

    async def revoke(self, token_or_id: str, by: Caller) -> None: ...

    async def answer(self, answer: AnswerRequest) -> State:
        """Returns the hold's state after the answer."""

    async def jwks(self) -> JsonObject: ...

    async def listing(self, what: str, caller: Caller) -> list[JsonObject]: ...

    async def close(self) -> None: ...
