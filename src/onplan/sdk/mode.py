"""What a session needs of whoever decides: this process, or `onplan serve`."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from onplan.core.call import Caller
from onplan.core.holds import Approver, State
from onplan.core.jsonvalue import JsonObject
from onplan.core.tokens import SignedPlan
from onplan.core.verdict import Decision
from onplan.mediator.outcomes import Outcome
from onplan.mediator.request import Request
from onplan.protocol.api import AnswerRequest, SessionState

ModeName = Literal["local", "sdk", "proxy"]
Settle = Callable[[Outcome], Coroutine[Any, Any, None]]


@dataclass(frozen=True, slots=True)
class Acting:
    """A session, at the moment of one request."""

    stated: SessionState
    caller: Caller
    """As the program states it. A gateway goes by the API key instead."""
    unsaid: frozenset[str] = frozenset()
    plan: SignedPlan | None = None


class Mode(Protocol):
    """Its coroutines run on the client's own loop."""

    async def join(self, acting: Acting) -> SignedPlan | None: ...

    async def declare(self, acting: Acting, steps: object, goal: object, delegate_to: str | None) -> SignedPlan: ...

    async def check(self, acting: Acting, request: Request) -> Decision: ...

    async def call(self, acting: Acting, request: Request, wait: float) -> JsonObject: ...

    async def admit_function(self, acting: Acting, request: Request, wait: float) -> Settle:
        """The function that it returns never raises: the call has run by then."""

    def precheck(self, signed: SignedPlan | None, request: Request) -> Decision: ...

    async def revoke(self, token_or_id: str, by: Caller) -> None: ...

    async def answer(self, answer: AnswerRequest, by: Approver | None, tenant: str | None) -> State:
        """Returns the hold's state after the answer."""

    async def jwks(self) -> JsonObject: ...

    async def listing(self, what: str, caller: Caller) -> list[JsonObject]: ...

    async def close(self) -> None: ...
