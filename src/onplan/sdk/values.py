"""The values that the SDK returns: tokens and results."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from onplan.core.jsonvalue import JsonObject
from onplan.core.plans.tokens import SignedPlan


@dataclass(frozen=True)
class IntentToken:
    """A signed plan, bound to one agent and one run. To act under it in another process, pass on its `jwt`."""

    jwt: str = field(repr=False)
    id: str
    run: str
    agent: str
    expires: int
    """When the token expires, in seconds since 1970."""
    _signed: SignedPlan = field(repr=False, compare=False)
    message: str = field(default="", repr=False, compare=False)
    """What to tell the model that wrote the plan, such as which steps will ask a person."""
    hold_id: str | None = field(default=None, compare=False)
    """If the plan is an amendment that needs a person: the hold that asks them."""

    @property
    def steps(self) -> list[JsonObject]:
        """The steps as they were signed, with real tool names and with `uses` filled in."""
        return deepcopy(self._signed.plan.documents)

    def intent(self, index: int) -> JsonObject:
        """The `onplan/intent` object, which proves step `index` and reveals no other."""
        return self._signed.intent(index)


def token_of(signed: SignedPlan, message: str = "", hold_id: str | None = None) -> IntentToken:
    claims = signed.claims
    return IntentToken(signed.jwt, signed.id, claims.run, claims.sub, claims.exp, signed, message, hold_id)


@dataclass(frozen=True)
class Result:
    """A server's answer to a tool call, a resource read or a prompt request."""

    raw: JsonObject
    """The whole result as the server sent it, with any fields that onplan does not know."""

    @property
    def content(self) -> list[Any]:
        """A tool's content blocks, a resource's contents, or a prompt's messages."""
        return next(
            (found for key in ("content", "contents", "messages") if isinstance(found := self.raw.get(key), list)), []
        )

    @property
    def text(self) -> str:
        """All the text in `content`, joined by line breaks."""
        return "\n".join(text for block in self.content if (text := _text_of(block)) is not None)

    @property
    def structured(self) -> Any:
        """The tool's `structuredContent`, or None."""
        return self.raw.get("structuredContent")

    @property
    def is_error(self) -> bool:
        """Whether the tool ran and reported an error, which raises no exception."""
        return self.raw.get("isError") is True


def _text_of(block: object) -> str | None:
    if not isinstance(block, dict):
        return None
    text = block.get("text")
    return text if isinstance(text, str) else _text_of(block.get("resource") or block.get("content"))
