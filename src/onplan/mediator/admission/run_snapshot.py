"""Reads, inside a call's transaction, all that the decision needs to know about the call's run."""

from onplan.core.call import Call, Caller
from onplan.core.decision_input import DecisionInput
from onplan.core.holds import hold_key
from onplan.core.limits import MAX_CREDITED_PLANS
from onplan.core.structs import replace
from onplan.mediator.admission import standing_calls
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.runs import Run


def read_input(
    installation: Installation, tx: Transaction, scope: Scope, run: Run, caller: Caller, call: Call, now: float
) -> DecisionInput:
    """Raises InvalidToken for a plan that does not verify, and Unprepared for one that is not in memory yet."""
    presented_id = scope.plan or run.current_plan
    in_use = (presented_id, run.current_plan, run.backing_plan)
    earlier = [each for each in _earlier_plans(tx, run, now) if each not in in_use] if run.current_plan else []
    installation.plans.require_loaded(tx, (*in_use, *earlier))
    lineage = installation.lineage(tx, presented_id)
    follows_the_run = scope.tokenless or not (scope.plan or scope.block_unplanned)
    if lineage and follows_the_run and lineage[0].signed.claims.has_expired(now):  # that is simply no plan
        lineage = []
    plans = {plan.signed.id: plan for plan in lineage}
    earlier_plans = [installation.plan_state(tx, each) for each in earlier if each not in plans]
    for each in (run.current_plan, run.backing_plan):
        if each and each not in plans:
            plans[each] = installation.plan_state(tx, each)
    ancestors, proven = lineage[1:], scope.proven
    agents = dict.fromkeys([plan.signed.claims.sub for plan in ancestors])
    facts = DecisionInput(
        call=call,
        caller=caller,
        run=run.id,
        now=now,
        exposed=run.exposed,
        block_unplanned=scope.block_unplanned,
        run_labels=tx.labels.of_run(run.id),
        stopped=run.stopped,
        is_hosts=run.origin == "host",
        presented=lineage[0] if lineage else None,
        proven_step=proven[1] if proven and lineage and proven[0] == presented_id else None,
        ancestors=ancestors,
        delegators=[replace(run.owner, agent=agent) for agent in agents],
        current=plans.get(run.current_plan or ""),
        backing=plans.get(run.backing_plan or ""),
        earlier_plans=earlier_plans,
        tool_approved=call.target.kind == "tool" and tx.runs.tool_is_approved(run.id, call.target.name),
        enforce=installation.config.settings.enforces(run.owner.agent, *agents, caller.agent),
    )
    is_usable = call.target.availability == "offered" and not call.args_problem
    # An agent chooses its sub-agents' names, so a sub-agent must not get the approvals that go with a name.
    installation.has_standing_approvals = has_standing = tx.standing.exist()
    if is_usable and not ancestors and has_standing:
        covering = standing_calls.covering(installation, tx, call, caller, now)
        facts = replace(facts, standing={part: approval.id for part, approval in covering.items()})
    return _with_holds(tx, facts) if is_usable and now < tx.holds.last_expiry() else facts


def _earlier_plans(tx: Transaction, run: Run, now: float) -> list[str]:
    """All live plans of a run that has few. Of a run with many, only those that can still gain authority.

    An earlier plan gains authority in one way: a person approves it through a pending hold. Allowed calls always spend
    in such a plan, so that its approval refills nothing. They also spend in the last task, since a planner is told
    what is left of that.
    """
    few = tx.plans.own_plans(run.id, MAX_CREDITED_PLANS)
    if few is not None:
        return [plan for plan, expires in few if now < expires]
    awaiting = tx.holds.plans_awaiting_approval(run.owner.key, run.id, now)
    return [*awaiting, *(plan for plan, _ in tx.tasks.latest(run.id, 1) if plan not in awaiting)]


def _with_holds(tx: Transaction, facts: DecisionInput) -> DecisionInput:
    """Adds the open holds for this exact call: the caller's own, and those of the agents that delegated to it."""
    call, callers = facts.call, (facts.caller, *facts.delegators)
    own, *theirs = (tx.holds.live(hold_key(call, who), call.target.destination, facts.now) for who in callers)
    hold = own and own.delegated_by(who.agent for who in facts.delegators)
    return replace(facts, hold=hold, delegators_holds=list(filter(None, theirs)))
