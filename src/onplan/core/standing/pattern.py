"""`Pattern`, the kind of call that a standing approval covers, and `StandingApproval` itself."""

import secrets

from msgspec import Struct

from onplan.core.call import Caller
from onplan.core.jsonvalue import JsonObject, digest
from onplan.core.rules.rule import Rate

ID_PREFIX = "s_"
AMOUNT_RATE = Rate(10, 86400)
"""How often an approval that caps an amount may be used. With no such limit, the cap would bound nothing."""

Place = tuple[str, ...]
"""The names that lead to a value in a call's arguments."""


class NoPattern(Exception):
    """No standing approval can cover the call. The message tells a person why."""


class Pattern(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is fixed about a call, and what may vary."""

    tool: str
    pin: str = ""
    """The digest of the tool's definition."""
    launch: str = ""
    """A digest of its server's settings."""
    folder: str | None = None
    pinned: JsonObject = {}
    """The arguments that must be the same. For a command, these are all but its text, folder and hosts."""
    caps: tuple[tuple[Place, int | float], ...] = ()
    """The amounts, each with its greatest value."""
    texts: tuple[Place, ...] = ()
    """The arguments that may hold any text."""
    words: tuple[str, ...] = ()
    """For a command: the program and its leading arguments."""
    options: tuple[str, ...] = ()
    """The options that the command may have besides."""
    operands: str | None = None
    """What kind of plain names follow the leading arguments, such as "branch". With None, nothing may."""
    hosts: tuple[str, ...] = ()
    """The hosts that the command may ask its sandbox to open."""

    def key(self, caller: Caller) -> str:
        """A digest of all that must be equal, so that one lookup finds the approvals that could cover a call."""
        where, amounts = [self.tool, self.pin, self.launch, self.folder], [list(place) for place, _ in self.caps]
        return digest([caller.key, where, self.pinned, amounts, list(self.words), self.operands])

    def is_within(self, approved: "Pattern") -> bool:
        """Whether this pattern is no wider than an approved one that has the same key."""
        return (
            all(amount <= cap for (_, amount), (_, cap) in zip(self.caps, approved.caps, strict=True))
            and set(self.texts) <= set(approved.texts)
            and set(self.options) <= set(approved.options)
            and set(self.hosts) <= set(approved.hosts)
        )


class Offer(Struct, frozen=True):
    """What `--always` would save for a hold: a pattern for each part of its call, or else why there is none."""

    patterns: tuple[Pattern, ...] = ()
    project: str | None = None
    refusal: str | None = None


class StandingApproval(Struct, frozen=True, kw_only=True):
    id: str
    pattern: Pattern
    agent: str
    user: str | None
    tenant: str | None
    project: str | None
    """The folder in which a host had started the gateway, if the call came that way."""
    hold: str
    by: str
    through: str | None = None
    """The key that answered on behalf of `by`."""
    granted: float
    last_used: float | None = None
    ended: float | None = None

    @property
    def caller(self) -> Caller:
        return Caller(self.agent, self.user, self.tenant)


def new_id() -> str:
    return f"{ID_PREFIX}{secrets.token_hex(6)}"
