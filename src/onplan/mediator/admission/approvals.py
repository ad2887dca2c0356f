"""A person's answers to holds. Nothing that an agent can call leads here."""

import time
from collections.abc import Iterable
from typing import Literal

import msgspec

from onplan.core.errors import ConfigError
from onplan.core.holds import MAX_NOTE_CHARS, Approver, Hold, HoldError
from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.plans.state import PlanState
from onplan.core.structs import replace
from onplan.core.text.redaction import Redactor
from onplan.core.text.text_input import checked_text
from onplan.core.text.wording import quoted
from onplan.mediator.admission import standing
from onplan.mediator.admission.hold_notices import send_notices
from onplan.mediator.admission.hold_remarks import require_its_tool
from onplan.mediator.admission.vouching import hand_over, inherit, is_in_use, take_back, vouch
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.timestamps import iso_time
from onplan.store import Transaction

Via = Literal["cli", "api", "console", "host", "sdk"]

# The fields of a hold that `onplan holds --json` and the API show.
_REPORTED = (
    *("id", "state", "opened", "expires", "kind", "tool", "args", "agent", "user", "tenant", "delegators", "run"),
    *("plan", "reason", "rule", "message", "requirements", "approvers", "denied_by", "note", "folder"),
    *("denied_through", "replaced_by"),
)


def find(tx: Transaction, hold_id: str, now: float, tenant: str | None = None) -> Hold:
    """The hold, or HoldError. With `tenant`, another tenant's hold is reported as missing."""
    hold = tx.holds.get(hold_id, now) if hold_id.isprintable() else None
    if hold is None or tenant not in (None, hold.tenant):
        raise no_such_hold(hold_id, "`onplan holds` lists those that wait")
    return hold


def no_such_hold(hold_id: str, advice: str) -> HoldError:
    return HoldError(f"There is no hold {quoted(hold_id)}. {advice}.")


def successor(tx: Transaction, hold: Hold, now: float) -> Hold:
    """The latest hold for the same call. An answer about the call alone means the same there."""
    while hold.kind != "plan" and hold.replaced_by and (later := tx.holds.get(hold.replaced_by, now)):
        hold = later
    return hold


def offered_plan(installation: Installation, tx: Transaction, hold: Hold, now: float) -> PlanState | None:
    """The plan that a person may approve together with a held call, if that would allow more."""
    if hold.kind == "plan" or hold.outside_plan or not (hold.plan and tx.plans.flags(hold.plan)):
        return None
    plan = installation.plan_state(tx, hold.plan)
    return (
        plan
        if plan.awaits_approval(now) and (not plan.vouched or hold.reason in ("unbound_target", "unvouched_plan"))
        else None
    )


def follow_the_agent(
    installation: Installation, tx: Transaction, hold: Hold, current: PlanState | None, now: float
) -> None:
    """An approved call has come from another run. If that has declared the approved plan too, it takes it over."""
    if hold.plan and tx.plans.flags(hold.plan) and current and current.awaits_approval(now) and not current.raw:
        approved = installation.plan_state(tx, hold.plan)
        has_authority = approved.vouched and approved.is_live(now) and is_in_use(tx, approved)
        if has_authority and approved.signed.plan.digest == current.signed.plan.digest:
            hand_over(installation, tx, approved, current, now)


def require_tenant(hold: Hold, stated: str | None) -> None:
    """A program that states a tenant answers only that tenant's holds."""
    if stated not in (None, hold.tenant):
        raise ConfigError("That hold is another tenant's. Answer one of your own.")


def without_denial(installation: Installation, tx: Transaction, denied: Hold, approver: Approver, now: float) -> Hold:
    """The hold as it would be if the approver took its denial back, or HoldError. It stores nothing."""
    from onplan.mediator.admission.holding import no_room  # it loads all of deciding, which few hooks need

    hold = denied.without_denial(approver, now + installation.config.settings.hold_ttl)
    tx.runs.lock(hold.run)  # a new plan or task looks only at the holds that are pending
    run = tx.runs.get(hold.run)
    if run is None or run.stopped:
        raise HoldError(f"The run of hold {hold.id} is stopped, so its denial stands. Let the run go on first.")
    if hold.kind == "plan":  # the run has gone on without it, so what it would add must be worked out anew
        return hold.after("lapse", expires=now)
    if no_room(installation, tx, run, lambda: len(dumps(hold.args)), now):
        raise HoldError(f"Too many requests of {hold.agent} wait already. Answer some, then take this denial back.")
    # While the hold was denied, calls spent nothing in a plan that the run had left.
    return hold if hold.plan == run.current_plan else replace(hold, plan=None)


class Answerer(msgspec.Struct, frozen=True):
    """A person who answers holds, and where they do. Each answer is stored with its record, or raises HoldError."""

    installation: Installation
    approver: Approver
    via: Via

    def approve(self, tx: Transaction, hold_id: str, *, plan: bool = False, tool: bool = False) -> Hold:
        """Adds one approval. `plan` also vouches for the hold's plan, and `tool` allows the tool for the hold's run.

        The approval of an amendment's hold is that of its plan.
        """
        installation, now = self.installation, time.time()
        hold = find(tx, hold_id, now) if plan or tool else successor(tx, find(tx, hold_id, now), now)
        if self.via != "host":  # the host's Yes is stored as its call goes ahead
            require_its_tool(installation.config, tx, hold)
        hold = hold.approved_by(self.approver, now + installation.config.settings.hold_ttl)
        plan = plan or hold.kind == "plan"
        if (plan or tool) and hold.state != "approved":
            raise HoldError(
                f"Hold {hold.id} needs more approvers. Approve only the call; "
                "the last approver may add the plan or tool."
            )
        if plan:
            hold = self._approve_plan(tx, hold, now)
        if tool:
            if hold.kind != "tool":
                raise HoldError(f"Hold {hold.id} is for a {hold.kind}, not a tool. Approve it without the tool.")
            tx.runs.approve_tool(hold.run, hold.tool)
        self._save(tx, hold, answer="approve", plan=hold.plan if plan else None, whole_tool=tool)
        if hold.state == "approved":
            send_notices(installation, tx, hold, now)
        return hold

    def approve_always(self, tx: Transaction, hold_id: str, *, plan: bool = False, tool: bool = False) -> Hold:
        """Saves the standing approval that the hold offers, and approves the hold if it still waits."""
        if plan or tool:
            raise HoldError("Approve always, or with the plan or the tool, but not both.")
        now = time.time()
        hold = successor(tx, find(tx, hold_id, now), now)
        require_its_tool(self.installation.config, tx, hold)
        standing.save(self.installation, tx, hold, self.approver, self.via)
        return self.approve(tx, hold.id) if hold.state == "pending" else hold

    def deny(self, tx: Transaction, hold_id: str, note: str | None) -> Hold:
        """Denies a held call. No rule limits who may do that, since a denial gives no authority."""
        if note is not None:
            checked_text("reason", note, MAX_NOTE_CHARS)
        now = time.time()
        lapses = now + self.installation.config.settings.hold_ttl
        hold = successor(tx, find(tx, hold_id, now), now)
        by = {"denied_by": self.approver.name, "denied_for": self.approver.stated_name}
        hold = hold.after("deny", **by, denied_through=self.approver.through, note=note, expires=lapses)
        if hold.kind == "plan" and hold.plan and tx.plans.flags(hold.plan):
            take_back(self.installation, tx, self.installation.plan_state(tx, hold.plan))
        for approval in tx.standing.of_hold(hold.id):  # the person has changed their mind
            standing.revoke(
                self.installation, tx, approval.id, self.approver.name, self.via, through=self.approver.through
            )
        self._save(tx, hold, answer="deny", note=note)
        send_notices(self.installation, tx, hold, now)
        return hold

    def deny_waiting(self, tx: Transaction, hold_ids: Iterable[str], note: str | None) -> list[Hold]:
        """Denies those of the holds that still wait, and leaves alone what someone has answered meanwhile."""
        now = time.time()
        found = (successor(tx, find(tx, hold_id, now), now) for hold_id in hold_ids)
        return [self.deny(tx, hold.id, note) for hold in found if hold.state == "pending"]

    def undo_denial(self, tx: Transaction, hold_id: str) -> Hold:
        """Takes a denial back. That approves nothing: a call waits again, and a plan may be declared again."""
        now = time.time()
        denied = successor(tx, find(tx, hold_id, now), now)
        hold = without_denial(self.installation, tx, denied, self.approver, now)
        self._save(tx, hold, answer="undo", detail=f"{denied.denied_by}'s denial was taken back")
        if hold.state == "pending":
            send_notices(self.installation, tx, hold, now)
        return hold

    def _approve_plan(self, tx: Transaction, hold: Hold, now: float) -> Hold:
        installation = self.installation
        plans = [installation.plan_state(tx, each) for each in (hold.plan, hold.first_plan) if each]
        is_left_behind = hold.first_plan and not is_in_use(tx, plans[-1])
        if not plans or is_left_behind or not all(each.is_live(now) for each in plans):
            advice = "The agent must declare it again" if hold.kind == "plan" else "Approve only the call"
            raise HoldError(f"Hold {hold.id} has no plan, or its plan has expired or is revoked. {advice}.")
        if hold.outside_plan:
            raise HoldError(f"The call of hold {hold.id} is outside the agent's plan. Approve or deny only the call.")
        tx.holds.save(hold)  # so that it is not among the questions that a new backing plan ends
        if not plans[-1].vouched:
            inherit(tx, plans[-1].signed)
        if hold.first_plan:
            hand_over(installation, tx, plans[1], plans[0], now)
        else:
            vouch(installation, tx, plans[0], now, approved=True)
        if hold.kind != "plan":  # the person has seen the whole plan
            tx.plans.set_unshown(plans[0].signed.id, ())
        return replace(hold, plan_approved=True)

    def _save(self, tx: Transaction, hold: Hold, **details: object) -> None:
        tx.holds.save(hold)
        if self.approver.stated_name:
            details["detail"] = f"The program says that {self.approver.stated_name} gave this answer."
        if self.approver.through:
            details["through"] = self.approver.through
        about = {"hold_id": hold.id, "approval": hold.state, "by": self.approver.name, "via": self.via}
        self.installation.record(tx, "answer", tool=hold.tool, **hold.whose, **about, **details)


def report(installation: Installation, tx: Transaction, hold: Hold, *, reveal: bool, with_steps: bool) -> JsonObject:
    shown: JsonObject = {name: msgspec.to_builtins(getattr(hold, name)) for name in _REPORTED}
    shown["approvers"] = [
        {"name": a.name, "groups": a.groups, "in_host": a.in_host, "through": a.through} for a in hold.approvers
    ]
    shown["opened"], shown["expires"] = iso_time(hold.opened), iso_time(hold.expires)
    if with_steps and hold.plan and (text := tx.plans.text(hold.plan)):
        shown |= {"goal": text.goal, "steps": installation.plan_state(tx, hold.plan).signed.plan.documents}
        shown["free"] = {str(position + 1): names for position, names in tx.plans.free_targets(hold.plan).items()}
    shown["offers_plan"] = offered_plan(installation, tx, hold, time.time()) is not None
    offer = standing.offer_of(tx, hold, time.time())
    shown["always"] = {
        "covers": standing.in_words(hold, offer),
        "why_not": offer.refusal,
        "saved": standing.covering_hold(tx, hold, offer),
    }
    redactor = Redactor(installation.config.masker, shorten=False)
    for name in ("args", "steps", "goal"):
        if name in shown and not reveal:
            shown[name] = redactor.redact(shown[name], name)
    return {**shown, "redacted": redactor.changed}
