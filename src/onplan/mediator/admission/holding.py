"""What a call's transaction does when the call is held: it opens a hold, or joins the one that is open."""

from collections.abc import Callable

from onplan.core.concern import Concern
from onplan.core.decide import Ruling
from onplan.core.decision import Cause, Decision
from onplan.core.decision_input import DecisionInput
from onplan.core.holds import Hold, hold_key, new_id
from onplan.core.jsonvalue import encoded
from onplan.core.limits import MAX_HELD_BYTES, MIB
from onplan.core.structs import replace
from onplan.core.text.masking import Masker
from onplan.core.text.redaction import map_text
from onplan.mediator.admission.hold_expiry import end_unanswered
from onplan.mediator.admission.hold_notices import send_notices
from onplan.mediator.admission.ledger import rate_counter
from onplan.mediator.admission.preparing import PreparedCall
from onplan.mediator.state.hold_waiting import Wait
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables import changes
from onplan.store.tables.runs import Run

_PLANNED_BYTES, _ARGUMENT_CHARS = 4096, 1000
_ABOUT_DATA = ("after_label", "credential", "check")
_MAKE_ROOM = "Ask the user to answer some, and then repeat this call."


def open_or_join(
    installation: Installation,
    tx: Transaction,
    run: Run,
    facts: DecisionInput,
    ruling: Ruling,
    prepared: PreparedCall,
    *,
    is_waiting: bool,
) -> tuple[Decision, Hold | None]:
    """The decision, which now names its hold, and that hold. With too many holds already, it is a block and None.

    A call that `is_waiting` has been decided before, and only looks again.
    """
    decision, hold = ruling.decision, facts.hold
    if decision.reason == "unvouched_plan":
        from onplan.mediator.state import unreviewed  # a hook needs the pins for few calls

        if change := unreviewed.first_shown_to(installation.config, tx, facts.caller):
            decision = replace(decision, message=f"{decision.message} {unreviewed.advice(change)}")
            ruling = replace(ruling, concerns=(*ruling.concerns, Concern("unreviewed", note=unreviewed.named(change))))
    stored = hold and tx.holds.live(hold.key, facts.call.target.destination, facts.now)
    if hold is None:
        if cause := no_room(installation, tx, run, lambda: len(prepared.held_args(is_locked=True)), facts.now):
            return cause.decision("block"), None
        from onplan.mediator.files.overwrites import replaces_a_file  # most calls are not held

        if ruling.concerns and replaces_a_file(facts.call):
            ruling = replace(ruling, concerns=(*ruling.concerns, Concern("replaces_file")))
        hold = _new_hold(installation, run, facts, replace(ruling, decision=decision), prepared)
    else:
        if hold.state == "approved" and hold.plan != run.current_plan:
            hold = replace(hold, plan=None)  # calls may not have been spending in that plan meanwhile
        hold = hold.held_again(ruling.requirements)
        if any(each.kind in _ABOUT_DATA for each in ruling.concerns):  # the run may have been given it meanwhile
            hold = _restated(installation, hold, ruling)
        if not is_waiting:
            hold = _with_the_plan_in_use(installation, tx, hold, facts, replace(ruling, decision=decision))
    if hold != stored:
        tx.holds.save(hold)
    if stored is None or stored.state != "pending" or stored.id != hold.id:
        send_notices(installation, tx, hold, facts.now)
    message = f"{decision.message} Tell the user that hold {hold.id} waits for their answer."
    return replace(decision, message=message, hold_id=hold.id), hold


def _with_the_plan_in_use(
    installation: Installation, tx: Transaction, hold: Hold, facts: DecisionInput, ruling: Ruling
) -> Hold:
    """The hold for a call that has come again, perhaps after a reconnect or under a new plan.

    A person may be looking at the hold, so the plan that it shows never changes. It moves to the same plan in another
    run. For a different plan of a model, a new hold takes its place.
    """
    current = facts.current
    if not current or current.signed.id == hold.plan or not current.awaits_approval(facts.now) or current.raw:
        return hold
    if hold.plan and installation.plan_state(tx, hold.plan).signed.plan.digest == current.signed.plan.digest:
        return hold if hold.run == facts.run else replace(hold, run=facts.run, plan=current.signed.id)
    if not current.by_model or ruling.outside_plan:
        return hold
    successor = new_id()
    end_unanswered(installation, tx, hold, "replaced", replaced_by=successor)
    installation.record(tx, "replacement", **hold.whose, tool=hold.tool, hold_id=successor, holds=[hold.id])
    hold = replace(hold, id=successor, opened=facts.now, run=facts.run, plan=current.signed.id, outside_plan=False)
    return _restated(installation, hold, ruling)


def _restated(installation: Installation, hold: Hold, ruling: Ruling) -> Hold:
    """The hold, with the reasons for which its call is held now."""
    decision, masker = ruling.decision, installation.config.masker
    message = masker.mask_configured_in_call(decision.message)
    concerns = tuple(_as_stored(each, masker) for each in ruling.concerns)
    return replace(hold, reason=decision.reason, rule=decision.rule, message=message, concerns=concerns)


def wait_for(
    installation: Installation, tx: Transaction, run: Run, facts: DecisionInput, decision: Decision, hold: Hold
) -> Wait:
    """All that could change the held call's decision."""
    now, plans = facts.now, (facts.presented, *facts.ancestors, facts.current, facts.backing)
    expiries: list[float] = [plan.signed.claims.exp for plan in plans if plan and plan.is_live(now)]
    # A rule that holds a call for its rate lets go of it as the window moves on.
    rules = installation.config.policy.in_force if decision.rule else ()
    rated = [(rate_counter(rule, run.owner), rule.rate) for rule in rules if rule.rate and rule.id == decision.rule]
    expiries += [until for counter, rate in rated if (until := tx.rates.full_until(counter, rate, now)) > now]
    topics = [changes.of_hold(each.id) for each in (hold, *facts.delegators_holds)]
    topics += changes.of_run(facts.run), changes.of_tool(facts.call.target.name), changes.of_key(facts.caller.agent)
    if decision.reason == "unverified_value":  # the result of another call of the run may bring the value
        topics.append(changes.of_results(facts.run))
    if facts.delegators:  # a denial of the same call to one of them stands for this caller too
        topics.append(changes.of_denials(facts.run))
    return Wait(
        topics=tuple(topics),
        until=min([hold.expires, *expiries]),
    )


def no_room(
    installation: Installation, tx: Transaction, run: Run, size_of: Callable[[], int], now: float
) -> Cause | None:
    """Why the run's owner can have no further hold whose arguments have that size."""
    cap = installation.config.settings.max_pending_holds
    if tx.holds.count_pending(run.owner.key, now) >= cap:
        return Cause("too_many_holds", f"{cap} calls wait for a person already", advice=_MAKE_ROOM)
    size = size_of()
    if size > MIB and size + tx.holds.pending_size(run.owner.key, now) > MAX_HELD_BYTES:
        why = f"over {MAX_HELD_BYTES // MIB} MiB of calls would wait for a person"
        return Cause("too_many_holds", why, advice=_MAKE_ROOM)
    return None


def _as_stored(concern: Concern, masker: Masker) -> Concern:
    """The concern with the configured secrets masked, and without a constraint that is too large to keep."""
    mask = masker.mask_configured_in_call
    planned = map_text(concern.planned, mask) if len(encoded(concern.planned)) <= _PLANNED_BYTES else None
    return replace(concern, argument=mask(concern.argument)[:_ARGUMENT_CHARS], planned=planned, note=mask(concern.note))


def _new_hold(
    installation: Installation, run: Run, facts: DecisionInput, ruling: Ruling, prepared: PreparedCall
) -> Hold:
    target, caller, config = facts.call.target, facts.caller, installation.config
    return Hold(
        id=new_id(),
        key=hold_key(facts.call, caller),
        quota=run.owner.key,
        opened=facts.now,
        expires=facts.now + config.settings.hold_ttl,
        kind=target.kind,
        tool=config.masker.mask_configured_in_call(target.name),
        args=prepared.held_args(is_locked=True),
        folder=target.folder,
        destination=target.destination,
        pin=target.pin,
        agent=caller.agent,
        user=caller.user,
        tenant=caller.tenant,
        delegators=tuple(delegator.agent for delegator in facts.delegators),
        run=run.id,
        plan=run.current_plan,
        outside_plan=ruling.outside_plan,
        reason=ruling.decision.reason,
        rule=ruling.decision.rule,
        message=config.masker.mask_configured_in_call(ruling.decision.message),
        concerns=tuple(_as_stored(each, config.masker) for each in ruling.concerns),
        requirements=tuple(dict.fromkeys(ruling.requirements)),
    )
