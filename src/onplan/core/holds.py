"""Holds: their states, who may approve one, and what makes two calls the same held call."""

import secrets
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct, structs

from onplan.core.call import Call, Caller, Kind
from onplan.core.concern import Concern
from onplan.core.decision import Reason
from onplan.core.errors import OnplanError
from onplan.core.jsonvalue import JsonObject, digest
from onplan.core.limits import MAX_CLOCK_SKEW_SECONDS

State = Literal["pending", "asked", "approved", "denied", "expired", "used"]
Event = Literal["approve", "deny", "lapse", "use", "refund", "reopen", "overtake", "ask", "undo"]

MAX_NOTE_CHARS = 2000

# A pair that is not here cannot happen.
TRANSITIONS: dict[tuple[State, Event], State] = {
    ("pending", "approve"): "approved",
    ("pending", "deny"): "denied",
    ("pending", "overtake"): "expired",  # something else allowed the call, so an approval would run it twice
    ("pending", "lapse"): "expired",
    ("pending", "ask"): "asked",  # the agent's host asks its own user, so it waits for nobody else
    ("asked", "approve"): "approved",
    ("asked", "deny"): "denied",
    ("asked", "lapse"): "expired",
    ("approved", "use"): "used",
    ("approved", "deny"): "denied",  # the person changed their mind before the call ran
    ("approved", "reopen"): "pending",  # a rule now asks for more approvers than it has
    ("approved", "lapse"): "expired",
    ("denied", "undo"): "pending",  # the denial was taken back
    ("denied", "lapse"): "expired",
    ("used", "refund"): "approved",  # the call provably was never sent
}
_ALREADY: dict[State, str] = {
    "pending": "waits for an answer",
    "asked": "was put to the user in the agent's own window",
    "approved": "was approved already",
    "denied": "was denied already",
    "expired": "has expired already",
    "used": "was approved, and its call has run already",
}


class HoldError(OnplanError):
    """The hold cannot be answered in that way."""


class Approver(Struct, frozen=True):
    """A person who answers a hold."""

    name: str
    groups: tuple[str, ...] = ()
    in_host: bool = False
    """The answer came from a form in the agent's own host. Nothing proves who gave it, so no rule counts it."""
    aliases: tuple[str, ...] = ()
    """Other names of the same person. They can only keep an approval from counting, so they need no proof."""
    stated_name: str | None = None
    """The person whose answer a program passes on under its own key."""
    through: str | None = None
    """The key that answered on this person's behalf, and so vouches for `name` and `groups`."""

    @classmethod
    def of(cls, key_holder: Caller, aliases: tuple[str, ...] = ()) -> "Approver":
        return cls(key_holder.user or key_holder.agent, key_holder.groups, aliases=aliases)

    @property
    def names(self) -> tuple[str, ...]:
        return (*filter(None, [self.stated_name]), self.name, *self.aliases)

    @property
    def label(self) -> str:
        return answerer_label(self.name, self.through)

    @property
    def is_passed_on(self) -> bool:
        """Whether a program gave the answer for the person."""
        return bool(self.through or self.stated_name)

    def speaking_for(self, person: str | None, groups: tuple[str, ...]) -> "Approver":
        """This key's holder, passing on a person's answer. The answer counts only where it would count for both."""
        is_another = person is not None and not self.name_among([person])
        if not (is_another or groups):
            return self
        shared = tuple(group for group in self.groups if group in groups)
        return structs.replace(self, groups=shared, stated_name=person if is_another else None)

    def name_among(self, others: Iterable[str | None]) -> str | None:
        """Which of this approver's names is one of the others, if any."""
        return next((own for other in others if other for own in self.names if _same_person(own, other)), None)


class Requirement(Struct, frozen=True):
    """Who must approve a hold: a rule's `approvers`, `quorum`, `self_approval` and `on_behalf`."""

    groups: tuple[str, ...] = ()
    quorum: int = 1
    self_approval: bool = True
    on_behalf: bool = True

    def admits(self, approver: Approver) -> bool:
        if approver.is_passed_on and not self.on_behalf:
            return False
        return not self.groups or any(fnmatchcase(own, group) for own in approver.groups for group in self.groups)

    def __str__(self) -> str:
        people = "1 person" if self.quorum == 1 else f"{self.quorum} people"
        among = f" in {' or '.join(self.groups)}" if self.groups else ""
        other = "" if self.self_approval else ", other than whoever the agent acts for"
        return f"{people}{among}{other}{'' if self.on_behalf else ', answering directly'}"


class Hold(Struct, frozen=True, kw_only=True):
    """One exact call or amended plan that waits for a person. It is immutable, and its state follows TRANSITIONS."""

    id: str
    key: str
    quota: str
    """Whose cap on pending holds it counts against."""
    state: State = "pending"
    opened: float
    expires: float
    kind: Kind | Literal["plan"]
    """A hold of the kind `plan` is for an amended plan, and its `args` are the `goal` and what is `added`."""
    tool: str
    args: JsonObject
    folder: str | None = None
    """The folder in which the call acts, if that is known."""
    destination: str | None = None
    """The call's `Target.destination`. None in a hold that was stored without one."""
    pin: str = ""
    """The digest of the tool's definition when the call was held. Empty if it has none, or if none was stored."""
    agent: str
    user: str | None
    tenant: str | None
    delegators: tuple[str, ...] = ()
    """The agents that handed this call's work to `agent`."""
    run: str
    plan: str | None
    """The plan that the person is shown. It changes only to one with the very same steps."""
    first_plan: str | None = None
    """For an amendment that a reconnected host has declared again: the plan whose spent uses it takes over."""
    outside_plan: bool = False
    """The plan is a model's and does not cover the call, so one answer cannot approve both."""
    plan_approved: bool = False
    asked: bool = False
    """The host has put it to its user in its own prompt."""
    replaced_by: str | None = None
    """The hold that took this one's place when the agent declared another plan."""
    reason: Reason
    rule: str | None
    message: str
    concerns: tuple[Concern, ...] = ()
    """What is unusual about the call, which `hold_words` puts in words. It is never shown to the model."""
    requirements: tuple[Requirement, ...] = ()
    approvers: tuple[Approver, ...] = ()
    denied_by: str | None = None
    denied_for: str | None = None
    """The person whose denial `denied_by`, a program, passed on."""
    denied_through: str | None = None
    """The key that denied it on behalf of `denied_by`."""
    note: str | None = None
    """What the person who denied it wrote for the agent."""

    def at(self, now: float) -> "Hold":
        """The hold as it is at that time. Expiry follows from the time, whether or not it is stored."""
        is_current = self.opened - MAX_CLOCK_SKEW_SECONDS <= now < self.expires
        return self if is_current or (self.state, "lapse") not in TRANSITIONS else self.after("lapse")

    def after(self, event: Event, **changes: object) -> "Hold":
        state = TRANSITIONS.get((self.state, event))
        if state is None and self.replaced_by:
            successor = f"Hold {self.replaced_by} has taken its place: look at that one, and answer it."
            raise HoldError(f"The agent has declared another plan since hold {self.id} opened. {successor}")
        if state is None:
            raise HoldError(f"Hold {self.id} {_ALREADY[self.state]}. `onplan holds` lists those that wait.")
        return structs.replace(self, state=state, **changes)

    @property
    def whose(self) -> JsonObject:
        return {"run": self.run, "agent": self.agent, "user": self.user, "tenant": self.tenant}

    @property
    def denier(self) -> str | None:
        return self.denied_by and answerer_label(self.denied_by, self.denied_through)

    def owner_name(self, approver: Approver) -> str | None:
        """The name under which this is the approver's own call, if it is.

        An agent's name counts even beside a user's: a key that names no user answers in its agent's name.
        Nor may an agent's own key answer for somebody else.
        """
        agents = [self.agent, *self.delegators]
        return approver.name_among([self.user, *agents]) or (approver.through if approver.through in agents else None)

    def counts(self, approver: Approver, requirement: Requirement) -> bool:
        barred = approver.in_host or (not requirement.self_approval and self.owner_name(approver))
        return requirement.admits(approver) and not barred

    def meets(self, requirement: Requirement) -> bool:
        return sum(self.counts(approver, requirement) for approver in self.approvers) >= requirement.quorum

    def delegated_by(self, agents: Iterable[str]) -> "Hold":
        """Adds delegators. The same call may come through another chain of agents, and is then their call too."""
        return structs.replace(self, delegators=tuple(dict.fromkeys([*self.delegators, *agents])))

    def held_again(self, requirements: Iterable[Requirement]) -> "Hold":
        """The hold after its call came again. Requirements only grow, so removing a rule approves nothing."""
        hold = self.after("reopen") if self.state == "approved" else self
        return structs.replace(hold, requirements=tuple(dict.fromkeys([*self.requirements, *requirements])))

    def approved_by(self, approver: Approver, lapses: float) -> "Hold":
        """Adds an approval, or raises HoldError. The hold stays pending until every requirement is met."""
        kept = [each for each in self.approvers if not self._gives_way(each, approver)]
        approved = self.after("approve", approvers=(*kept, approver), expires=lapses)
        earlier = [name for each in kept if not each.in_host for name in each.names]
        if name := approver.name_among(earlier):
            raise HoldError(f"{name} has approved hold {self.id} already. It needs another person.")
        unmet = [requirement for requirement in self.requirements if not self.meets(requirement)]
        if unmet and not any(self.counts(approver, requirement) for requirement in unmet):
            raise HoldError(f"Hold {self.id} needs {unmet[0]}. {self._why_not(approver, unmet[0])}")
        if all(map(approved.meets, self.requirements)):
            return approved
        return structs.replace(self, approvers=approved.approvers)

    def _gives_way(self, earlier: Approver, later: Approver) -> bool:
        """Where a rule wants direct answers, a person's own takes the place of one that was given for them."""
        is_wanted = not (later.is_passed_on or later.in_host or all(each.on_behalf for each in self.requirements))
        return bool(is_wanted and earlier.through and later.name_among([earlier.name]))

    def takes_approval_of(self, approver: Approver) -> bool:
        """Whether the approver's approval would count. Anyone may deny."""
        try:
            self.approved_by(approver, self.expires)
        except HoldError:
            return False
        return True

    def without_denial(self, approver: Approver, lapses: float) -> "Hold":
        """Takes the denial back, or raises HoldError. The hold waits again, with none of its earlier approvals.

        Where a rule says who must approve, a denial is a veto, and only the person who gave it can withdraw it.
        """
        if self.state != "denied":
            raise HoldError(f"Hold {self.id} {_ALREADY[self.state]}, so there is no denial to take back.")
        who = self.denied_for or self.denied_by
        if self.requirements and approver.name != who:  # an alias or another spelling is unproven
            raise HoldError(
                f"A rule says who decides hold {self.id}, so only {who} can take back their denial. "
                "Otherwise it ends when the hold expires."
            )
        unanswered = {"approvers": (), "plan_approved": False, "denied_by": None, "denied_for": None, "note": None}
        return self.after("undo", **unanswered, denied_through=None, asked=False, expires=lapses)

    def _why_not(self, approver: Approver, requirement: Requirement) -> str:
        if approver.in_host:
            return "A form in the host does not count for that. Answer in the console, or with `onplan approve`."
        if not requirement.self_approval and (owner := self.owner_name(approver)):
            return f"The call is from {owner}'s own agent, so ask someone else."
        if approver.is_passed_on and not requirement.on_behalf:
            return "The rule takes no answer on a person's behalf. Answer in the console, or with a key of your own."
        if approver.through:
            return f"{approver.name} has no such group. Ask someone who has."
        if approver.stated_name:
            return f"A group counts for {approver.stated_name} only if it is in `groups=` and the key has it too."
        return (
            f"{approver.name} has no such group. Ask someone who has, or on the command line name yours with --group."
        )


def answerer_label(name: str, through: str | None) -> str:
    """Who answered, for people to read: the person, and the key that answered on their behalf."""
    return f"{name} through {through}" if through else name


def _same_person(one: str, other: str) -> bool:
    """Keys, logins and issuers spell one person's name in different cases, and with or without a mail domain."""
    first, second = (" ".join(unicodedata.normalize("NFKC", name).casefold().split()) for name in (one, other))
    return first in (second, second.partition("@")[0]) or second == first.partition("@")[0]


def new_id() -> str:
    return f"h_{secrets.token_hex(6)}"


def hold_key(call: Call, caller: Caller) -> str:
    """Identifies a held call, together with its `destination`. The run is left out, so that a hold outlives it."""
    target, who = call.target, (caller.tenant, caller.agent, caller.user)
    return digest([*who, target.kind, target.server, target.name, target.pin, call.args_digest])
