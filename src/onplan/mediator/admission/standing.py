"""Saving, listing and ending standing approvals. Nothing that an agent can call leads here."""

import time

from onplan.config import Config
from onplan.core.call import Caller
from onplan.core.errors import OnplanError
from onplan.core.holds import Approver, Hold, HoldError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_LISTED_HOLDS, MAX_STANDING_APPROVALS, STANDING_OFFER_SECONDS
from onplan.core.standing.pattern import AMOUNT_RATE, Offer, StandingApproval, new_id
from onplan.core.text.wording import quoted
from onplan.mediator.admission.standing_calls import wide_enough
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.pin_status import PinStatus, pin_status
from onplan.mediator.state.timestamps import iso_time
from onplan.store import Transaction

_NOT_IN_USE = {
    "changed": "Its tool has changed, and is withheld. Accepting the change ends this approval.",
    "replaced": "It covers no call, since its tool has another definition now. Revoke it.",
}


def offer_of(tx: Transaction, hold: Hold, now: float) -> Offer:
    """What `--always` would save for the hold now."""
    if hold.kind == "plan":
        return Offer(refusal="It is for a plan, and only a tool's call can be approved always.")
    if hold.requirements:
        return Offer(refusal="A rule says who must approve it, and no standing approval lifts that.")
    if hold.delegators:
        return Offer(refusal="It comes from a sub-agent, which acts only within what it was handed.")
    if hold.state == "denied" or (hold.state == "expired" and not hold.asked):
        return Offer(refusal=f"It is {hold.state}.")
    if hold.state != "pending" and now > hold.opened + STANDING_OFFER_SECONDS:
        return Offer(refusal="It is over a day old.")
    return tx.standing.offer(hold.id) or Offer(refusal="Too little is known of its call. Answer its next hold.")


def in_words(hold: Hold, offer: Offer) -> list[str]:
    from onplan.core.standing.words import described  # the hook of an allowed call words nothing

    return [described(pattern, _caller(hold), offer.project) for pattern in offer.patterns]


def adds_to(tx: Transaction, hold: Hold, offer: Offer) -> bool:
    """Whether the offer has a pattern that no approval covers yet."""
    return not all(wide_enough(tx, pattern, _caller(hold), offer.project) for pattern in offer.patterns)


def is_allowed_already(tx: Transaction, hold: Hold, now: float) -> bool:
    """Whether standing approvals that were saved since the call was held cover all of it."""
    offer = offer_of(tx, hold, now)
    found = [wide_enough(tx, pattern, _caller(hold), offer.project) for pattern in offer.patterns]
    return bool(found) and all(
        any(not (each.pattern.caps and tx.rates.exceeded(each.id, AMOUNT_RATE, now)) for each in own) for own in found
    )


def status_of(config: Config, tx: Transaction, approval: StandingApproval) -> PinStatus:
    return pin_status(config, tx, approval.pattern.tool, approval.pattern.pin, approval.caller.owner)


def why_idle(config: Config, tx: Transaction, approval: StandingApproval) -> str | None:
    """Why an approval that is in force lets no call run."""
    return _NOT_IN_USE.get(status_of(config, tx, approval))


def reports_in_force(config: Config, tx: Transaction, tenant: str | None) -> list[JsonObject]:
    return [report(each) | {"idle": why_idle(config, tx, each)} for each in tx.standing.in_force(tenant)]


def answered_lately(tx: Transaction, now: float, tenant: str | None = None) -> list[Hold]:
    """The holds that no longer wait, and for which `--always` would save something new. Newest first, none twice."""
    found: dict[tuple[str, ...], Hold] = {}
    for hold_id in tx.standing.holds_since(now - STANDING_OFFER_SECONDS, MAX_LISTED_HOLDS, tenant):
        if (hold := tx.holds.get(hold_id, now)) and hold.state in ("asked", "approved", "used"):
            offer = offer_of(tx, hold, now)
            if adds_to(tx, hold, offer):
                found.setdefault(tuple(in_words(hold, offer)), hold)
    return list(found.values())


def save(installation: Installation, tx: Transaction, hold: Hold, by: Approver, via: str) -> None:
    """Saves each pattern that the hold offers, unless an approval covers it already. Raises HoldError."""
    now, caller = time.time(), _caller(hold)
    offer = offer_of(tx, hold, now)
    if offer.refusal:
        raise HoldError(refusal(hold.id, hold.state, offer.refusal))
    for pattern in offer.patterns:
        if wide_enough(tx, pattern, caller, offer.project):
            continue
        if tx.standing.count(caller.key) >= MAX_STANDING_APPROVALS:
            raise HoldError(f"{hold.agent} has {MAX_STANDING_APPROVALS} standing approvals. Revoke some first.")
        approval = StandingApproval(
            id=new_id(),
            pattern=pattern,
            agent=hold.agent,
            user=hold.user,
            tenant=hold.tenant,
            project=offer.project,
            hold=hold.id,
            by=by.name,
            through=by.through,
            granted=now,
        )
        tx.standing.add(approval)
        _record(installation, tx, approval, "granted", by.name, via, by.through)


def refusal(hold_id: str, state: str, why: str) -> str:
    advice = " You can still approve this one call." if state == "pending" else ""
    return f"Hold {hold_id} cannot be approved always. {why}{advice}"


def covering_hold(tx: Transaction, hold: Hold, offer: Offer) -> list[str]:
    """The ids of the approvals that cover the hold's call."""
    found = (wide_enough(tx, pattern, _caller(hold), offer.project) for pattern in offer.patterns)
    return list(dict.fromkeys(each[0].id for each in found if each))


def revoke(
    installation: Installation,
    tx: Transaction,
    approval_id: str,
    by: str,
    via: str,
    tenant: str | None = None,
    *,
    through: str | None = None,
) -> StandingApproval:
    """Ends an approval. With `tenant`, another tenant's is reported as missing."""
    approval = tx.standing.get(approval_id) if approval_id.isprintable() else None
    if approval is None or approval.ended or tenant not in (None, approval.tenant):
        raise OnplanError(f"No standing approval {quoted(approval_id)} is in force. `onplan approvals` lists them.")
    tx.standing.end(approval.id, time.time())
    _record(installation, tx, approval, "revoked", by, via, through)
    return approval


def report(approval: StandingApproval) -> JsonObject:
    """An approval as `onplan approvals --json` and the API show it."""
    from onplan.core.standing.words import described

    return {
        "id": approval.id,
        "tool": approval.pattern.tool,
        "covers": described(approval.pattern, approval.caller, approval.project),
        **{name: getattr(approval, name) for name in ("agent", "user", "tenant", "project", "hold", "by", "through")},
        "folder": approval.pattern.folder,
        "granted": iso_time(approval.granted),
        "last_used": approval.last_used and iso_time(approval.last_used),
    }


def _record(
    installation: Installation,
    tx: Transaction,
    approval: StandingApproval,
    event: str,
    by: str,
    via: str,
    through: str | None,
) -> None:
    shown = report(approval)
    about = {name: shown[name] for name in ("tool", "agent", "user", "tenant")}
    about |= {"rule": approval.id, "hold_id": approval.hold, "detail": shown["covers"]}
    about |= {"through": through} if through else {}
    installation.record(tx, "standing", event=event, **about, by=by, via=via)


def _caller(hold: Hold) -> Caller:
    return Caller(hold.agent, hold.user, hold.tenant)
