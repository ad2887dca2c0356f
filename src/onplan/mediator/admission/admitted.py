"""`Admission`: what admitting a call hands to the code that runs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from onplan.core.decision import Decision, Unenforced
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans.fitting import Fit

if TYPE_CHECKING:  # it loads asyncio, which a hook needs only for a call
    from onplan.mediator.state.hold_waiting import Wait


class Grounds(msgspec.Struct, frozen=True, array_like=True):
    """Why a call was allowed, as its attestations tell its server."""

    reason: str
    root: str | None
    approvers: list[str]


class Admission(msgspec.Struct, frozen=True):
    """A decision as it was stored, with all that is needed to send the call and to record how it ended."""

    decision: Decision
    credits: Sequence[Fit]
    """The steps of which the call has spent a use."""
    record_fields: JsonObject
    """The fields that the decision's record and the outcome's have in common."""
    plan: str | None = None
    """The plan that the caller acted under."""
    idempotency_key: str | None = None
    """Where its reply is kept, if it has an idempotency key."""
    recorded: bool = False
    """False for a check that passes, and for each further look at a hold that still waits."""
    args: JsonObject | None = None
    """The arguments that were decided, after any conversion. They are the ones to send."""
    wait: "Wait | None" = None
    """Set for a held call."""
    record: int | None = None
    """What `log.get` finds the decision's record by."""
    enforces: bool = True
    """False if the caller is in observe mode."""
    unenforced: tuple[Unenforced, ...] = ()
    grounds: Grounds | None = None
    """Set if the call is to be attested."""

    @property
    def run(self) -> str:
        return self.record_fields["run"] or ""

    @property
    def plan_ids(self) -> list[str]:
        """The plans whose revocation stops the call's later rounds."""
        return [each for each in (self.plan, *(credit.plan.id for credit in self.credits)) if each]

    @property
    def feeds(self) -> bool:
        """Whether a later step takes values `from` this call's result."""
        return any(credit.step and credit.step.feeds for credit in self.credits)
