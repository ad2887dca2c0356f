"""Declaring, delegating and revoking plans, and starting tasks, each inside one transaction."""

import time
from typing import Literal

from onplan.core.call import Caller
from onplan.core.decide import expired_or_revoked
from onplan.core.decision import Cause, Decision
from onplan.core.errors import InvalidPlan, OnplanError, refusal
from onplan.core.limits import MAX_DELEGATION_DEPTH, MAX_NAME_CHARS
from onplan.core.plans.state import PlanState
from onplan.core.plans.tokens import Claims, SignedPlan
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.mediator.admission import run_names
from onplan.mediator.admission.amending import Amending
from onplan.mediator.admission.drafts import Declared, PlanDraft
from onplan.mediator.admission.hold_expiry import end_unanswered
from onplan.mediator.admission.runs import Scope, enter, expose, identity, is_own
from onplan.mediator.admission.vouching import end_questions, vouch
from onplan.mediator.state import unreviewed
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.runs import Run
from onplan.store.tables.sightings import Mark


def join(
    installation: Installation, tx: Transaction, scope: Scope, now: float, *, message_exposed: bool = False
) -> tuple[str, SignedPlan | None]:
    """Enters the run, and returns its id with the plan that the session acts under."""
    run, caller = enter(installation, tx, scope, now)
    _exposed_to_new_definitions(installation, tx, run, caller)
    if scope.exposed:  # as after `expose()`, in a run that a result had exposed before
        tx.sightings.add(run.id, [Mark.UNSEEN], now)
    if message_exposed and not run.message_exposed:
        tx.runs.set_message_exposed(run.id, True)
    plan_id = scope.plan or run.current_plan
    return run.id, installation.plan_state(tx, plan_id).signed if plan_id else None


def declare(
    installation: Installation, tx: Transaction, scope: Scope, draft: PlanDraft, now: float
) -> Declared | Decision:
    """Signs and stores a plan. It is vouched only if the run has not been exposed, and it is not a sub-agent's.

    A decision is the refusal of an amendment that a person has denied.
    """
    run, caller = enter(installation, tx, scope, now)
    run = _exposed_to_new_definitions(installation, tx, run, caller)
    # A sub-agent's own plan becomes a child of the delegated one. It can only narrow that, and the run's plans stay.
    delegated = _delegated_plans(installation, tx, scope)
    parent = _live(delegated[0], now) if delegated else None
    may_amend = (
        (run.exposed or scope.asks_at_declaration) and draft.by_model and not (parent or draft.raw or run.stopped)
    )
    if may_amend and (amended := Amending(installation, tx, scope, run, caller, draft).declare(now)) is not None:
        return amended
    latest_id = scope.plan if parent else run.current_plan
    latest = installation.plan_state(tx, latest_id) if latest_id else None
    if latest and latest.is_live(now) and draft.is_same_as(latest) and not tx.plans.has_used_up_step(latest.signed.id):
        return Declared(latest, may_tighten=not run.exposed)

    signed = draft.sign(run.id, caller.agent, parent, now, scope.ttl)
    plan = PlanState(signed, vouched=not (run.exposed or parent), raw=draft.raw, by_model=draft.by_model)
    draft.store(tx, caller, plan)
    if not parent:
        tx.runs.set_current(run.id, signed.id)
    if plan.vouched:
        vouch(installation, tx, plan, now)
        draft.note_targets(tx, run.id, now)
        if not (plan.raw or plan.by_model):
            tx.tasks.add(run.id, signed.id, None)
    return Declared(plan, may_tighten=not run.exposed)


def start_task(
    installation: Installation, tx: Transaction, scope: Scope, draft: PlanDraft, message: str | None, now: float
) -> Declared | Decision:
    """Makes a plan the backing plan on the program's word, also in an exposed run. A decision is its refusal."""
    run, caller = enter(installation, tx, scope, now)
    if cause := why_no_task(installation, tx, scope, run):
        draft.record_refusal(tx, run.id, caller, "start_task", cause.decision("block"))
        return cause.decision("block")
    _exposed_to_new_definitions(installation, tx, run, caller)
    plan = PlanState(draft.sign(run.id, caller.agent, None, now, scope.ttl), vouched=True, by_model=draft.by_model)
    draft.store(tx, caller, plan, task=True)
    tx.runs.set_current(run.id, plan.signed.id)
    vouch(installation, tx, plan, now)
    draft.note_targets(tx, run.id, now)
    tx.tasks.add(run.id, plan.signed.id, message)
    if run.message_exposed:
        tx.runs.set_message_exposed(run.id, False)
    for hold in tx.holds.of_run(run.owner.key, run.id, "pending", now):  # no earlier plan may take the task's place
        tx.holds.save(replace(hold, plan=None))
    return Declared(plan)


def why_no_task(installation: Installation, tx: Transaction, scope: Scope, run: Run) -> Cause | None:
    if run.stopped or run.revoked:
        why = f"this run was {'stopped' if run.stopped else 'revoked'}, so it can start no task"
        return Cause("token_revoked", why, advice="Start a new run.")
    if run.origin == "host":
        return Cause(
            "invalid_token", "only a program can start a task, and this run is a host's", advice="Use another run."
        )
    if _delegated_plans(installation, tx, scope):
        return Cause("invalid_token", "a sub-agent cannot start a task", advice="Its parent can, and then delegate.")
    return None


def delegate(
    installation: Installation, tx: Transaction, scope: Scope, agent: str, draft: PlanDraft, now: float
) -> Declared:
    run, caller = enter(installation, tx, scope, now)
    delegated = _delegated_plans(installation, tx, scope)
    if len(delegated) >= MAX_DELEGATION_DEPTH:
        raise InvalidPlan(f"Work can be handed on {MAX_DELEGATION_DEPTH} times at most. Do it in this session.")
    parent = _live(delegated[0] if delegated else _task_plan(installation, tx, scope, run, now), now)
    signed = draft.sign(run.id, agent, parent, now, scope.ttl)
    plan = PlanState(signed, raw=draft.raw, delegated=True, parent_blocks=scope.block_unplanned)
    draft.store(tx, replace(caller, agent=agent), plan)
    return Declared(plan)


def id_of(installation: Installation, token_or_id: str) -> str:
    """A plan's id, given either that or its token. Every token is longer than any id."""
    return token_or_id if len(token_or_id) <= MAX_NAME_CHARS else installation.keys.plans.verify(token_or_id).jti


def revoke(
    installation: Installation,
    tx: Transaction,
    token_or_run: str,
    by: str,
    only: Caller | None = None,
    tenant: str | None = None,
    *,
    any_tenant: bool = False,
) -> list[str]:
    """Returns the ids of the tokens that are now revoked.

    With `only`, they must be that caller's, or below one. With `tenant`, they must be that tenant's.
    With `any_tenant`, a caller who names no tenant acts for all of them.
    """
    flags = tx.plans.flags(token_or_run)
    agents = [plan.signed.claims.sub for plan in installation.lineage(tx, token_or_run)] if flags and only else []

    def may_revoke(run: Run) -> bool:
        is_open = only is None or (run.is_open_to(only, agents) if any_tenant else is_own(run, only, agents))
        return is_open and tenant in (None, run.owner.tenant)

    if flags:  # by its id alone, since the caller may have a run with that id as its name
        run = tx.runs.get(flags.run)
    else:
        own = tx.runs.get(run_names.id_for(token_or_run, only)) if only else None
        run = own or run_names.find_any(tx, token_or_run, may_revoke)
    if run is None or not may_revoke(run):
        raise OnplanError(f"No token or run has the id {quoted(token_or_run)}. `onplan audit list` shows both.")
    tx.runs.lock(run.id)
    tx.holds.lock(run.owner.key)  # also if it has none to end: another run may be giving one of its approvals back
    revoked = tx.plans.with_descendants(token_or_run) if flags else tx.plans.of_run(run.id)
    for plan_id in revoked:
        tx.plans.revoke(plan_id)
    # An amendment does not show the steps that it keeps, so its approval would bring revoked ones back.
    is_in_use = {run.backing_plan, run.current_plan} & {*revoked}
    holds = end_questions(installation, tx, run, time.time(), "stopped") if is_in_use else []
    if not flags:
        tx.runs.revoke(run.id)
        holds += _end_holds(installation, tx, run, "approved")
        expose(installation, tx, run, "it was revoked")  # so that it cannot win anything back by declaring again
    installation.record(tx, "revocation", **identity(run.id, run.owner), plans=revoked, holds=holds, by=by)
    return revoked


def stop(installation: Installation, tx: Transaction, run_id: str, by: str, *, undo: bool = False) -> None:
    """Revokes the run, ends its holds, and blocks every call of it, reads too. Undoing gives no authority back."""
    run = run_names.find_any(tx, run_id, lambda _: True)
    if run is None:
        raise OnplanError(f"No run has the id {quoted(run_id)}. `onplan audit list --json` shows each record's.")
    holds = []
    if not undo:
        revoke(installation, tx, run.id, by)
        holds = _end_holds(installation, tx, run, "pending")
    tx.runs.set_stopped(run.id, not undo)
    installation.record(
        tx, "stop", **identity(run.id, run.owner), event="undone" if undo else "stopped", holds=holds, by=by
    )


def _delegated_plans(installation: Installation, tx: Transaction, scope: Scope) -> list[PlanState]:
    return [plan for plan in installation.lineage(tx, scope.plan) if plan.delegated]


def _task_plan(installation: Installation, tx: Transaction, scope: Scope, run: Run, now: float) -> PlanState:
    """The plan to delegate from: the session's own, or the backing plan if the session's is one turn's raw calls."""
    plan_id = scope.plan or run.current_plan
    if plan_id is None:
        raise InvalidPlan("There is no plan to hand a part of. Call start_plan before delegate.")
    plan = installation.plan_state(tx, plan_id)
    backing = installation.plan_state(tx, run.backing_plan) if run.backing_plan else None
    return backing if plan.raw and plan.is_live(now) and backing and backing.is_live(now) else plan


def _live(plan: PlanState, now: float) -> Claims:
    if cause := expired_or_revoked(plan, now):
        raise refusal(cause.decision("block"))
    return plan.signed.claims


def _exposed_to_new_definitions(installation: Installation, tx: Transaction, run: Run, caller: Caller) -> Run:
    if not run.exposed and (change := unreviewed.first_shown_to(installation.config, tx, caller)):
        tx.sightings.add(run.id, [Mark.UNSEEN], time.time())
        return expose(installation, tx, run, f"it is shown {unreviewed.named(change)}, which is not accepted")
    return run


def _end_holds(
    installation: Installation, tx: Transaction, run: Run, state: Literal["pending", "approved"]
) -> list[str]:
    """Ends the run's holds in that state. A hold belongs to its caller, whose other runs could otherwise use it."""
    holds = tx.holds.of_run(run.owner.key, run.id, state, time.time())
    for hold in holds:
        if state == "pending":
            end_unanswered(installation, tx, hold, "stopped")
        else:
            tx.holds.save(hold.after("lapse"))
    return [hold.id for hold in holds]
