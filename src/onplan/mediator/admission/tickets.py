"""A ticket carries an admitted call between requests, sealed, so that any process can take the call up again."""

import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

import msgspec
from cryptography.fernet import InvalidToken as BrokenSeal

from onplan.core.decision import Decision
from onplan.core.errors import OnplanError
from onplan.core.plans.fitting import Fit
from onplan.core.plans.spending import Spent
from onplan.mediator.admission.admitted import Admission, Grounds
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.sampling_usage import SamplingUsage
from onplan.protocol import messages
from onplan.store import Transaction

Purpose = Literal["round", "task", "outcome", "approval"]

_RECORD_CHARS = 20
_LIFETIMES: dict[Purpose, int] = {"round": 3600, "task": 7 * 86400, "outcome": 86400, "approval": 3600}


class BadTicket(OnplanError):
    def __init__(self, what: str) -> None:
        super().__init__(f"The {what} is unknown, used, expired, or of another caller or call. Start the call afresh.")


class Ticket(msgspec.Struct, kw_only=True, array_like=True):
    """An `Admission` in a form that a client can keep. It is encrypted, expires, and serves one purpose and caller."""

    purpose: Purpose
    id: str
    expires: float
    binding: str
    """The digest of all that must be the same when it is presented."""
    record_fields: dict[str, Any]
    credits: list[tuple[str, int, list[Decimal]]]
    plan: str | None
    hold: str | None
    idempotency_key: str | None
    began: float
    server_state: str | None = None
    """The server's own state, or its id of the task."""
    pin: str = ""
    rounds: int = 0
    sampled: SamplingUsage = msgspec.field(default_factory=SamplingUsage)
    supplied: list[int] | None = []
    """What the call supplied in the free arguments of any step that it feeds. See `echoes.Supplied`."""
    record: int | None = None
    enforces: bool = True
    grounds: Grounds | None = None

    @classmethod
    def of(cls, purpose: Purpose, binding: str, admission: Admission, began: float) -> "Ticket":
        credits = [(fit.plan.id, fit.step.position, list(fit.cost.sums)) for fit in admission.credits if fit.step]
        return cls(
            purpose=purpose,
            id=secrets.token_hex(12),
            expires=time.time() + _LIFETIMES[purpose],
            binding=binding[:32],
            record_fields=admission.record_fields,
            credits=credits,
            plan=admission.plan,
            hold=admission.decision.hold_id,
            idempotency_key=admission.idempotency_key,
            began=began,
            supplied=_supplied(admission),
            record=admission.record,
            enforces=admission.enforces,
            grounds=admission.grounds,
        )

    def sealed(self, installation: Installation) -> str:
        # Padded, since the length of a ticket would show how many digits the log's size has.
        padding = b" " * (_RECORD_CHARS - len(str(self.record)))
        return installation.keys.tickets.encrypt(messages.encode(msgspec.to_builtins(self)) + padding).decode()

    async def claimed(
        self, installation: Installation, caller: str, may_act: Callable[[], bool] = lambda: True
    ) -> Admission | None:
        """As `claim`, in a transaction of its own, which also asks `may_act`. `caller` is the presenter's key."""

        def reads(tx: Transaction) -> None:
            may_act()
            tx.metadata.get("confirmed")
            tx.used_tickets.read_ahead(self.id)
            for plan_id in self.plan_ids:
                tx.plans.flags(plan_id)

        def work(tx: Transaction) -> Admission | None:
            return self.claim(installation, tx) if may_act() else None

        run = self.record_fields["run"] or ""
        return await installation.write_prepared(caller, work, run=run, reads=reads)

    def claim(self, installation: Installation, tx: Transaction) -> Admission | None:
        """None if it has been claimed before, or may have been."""
        now = time.time()
        if tx.metadata.predates_restore(self.expires - _LIFETIMES[self.purpose], now):
            return None
        return self.admission(installation, tx) if tx.used_tickets.claim(self.id, self.expires, now) else None

    @property
    def plan_ids(self) -> list[str]:
        """As `Admission.plan_ids`."""
        return [each for each in (self.plan, *(plan_id for plan_id, _, _ in self.credits)) if each]

    def is_revoked(self, installation: Installation, tx: Transaction) -> bool:
        run = tx.runs.get(self.record_fields["run"] or "")
        return bool(run and run.stopped) or any(
            installation.plan_state(tx, plan_id).revoked for plan_id in self.plan_ids
        )

    def admission(self, installation: Installation, tx: Transaction) -> Admission:
        credits, supplied = [], None if self.supplied is None else (frozenset(self.supplied),)
        for plan_id, position, sums in self.credits:
            signed = installation.plan_state(tx, plan_id).signed
            credits.append(Fit(signed, "fits", "", signed.plan.steps[position], Spent(1, sums), supplied))
        decision = Decision("allow", "planned", "", hold_id=self.hold)
        kept = (self.record_fields, self.plan, self.idempotency_key)
        return Admission(decision, credits, *kept, record=self.record, enforces=self.enforces, grounds=self.grounds)


def _supplied(admission: Admission) -> list[int] | None:
    each = [credit.supplied for credit in admission.credits]
    return None if None in each else list({value for supplied in each for part in supplied or () for value in part})


def opened(installation: Installation, text: object) -> Ticket | None:
    """What a ticket says, whoever presents it. Only `unsealed` tells whether it may be used."""
    try:
        # A base64 decoder skips what follows the padding, so only the issued spelling is the ticket.
        if not isinstance(text, str) or urlsafe_b64encode(urlsafe_b64decode(text)).decode() != text:
            return None
        return msgspec.convert(messages.decode(installation.keys.tickets.decrypt(text)), Ticket)
    except (BrokenSeal, ValueError):
        return None


def unsealed(installation: Installation, text: object, purpose: Purpose, binding: str) -> Ticket | None:
    if (ticket := opened(installation, text)) is None:
        return None
    # A call that has run must not lose its outcome to a wrong clock, so `claim` judges the expiry of that ticket.
    is_current = purpose == "outcome" or time.time() < ticket.expires
    return ticket if is_current and (ticket.purpose, ticket.binding) == (purpose, binding[:32]) else None
