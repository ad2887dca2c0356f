"""A model declares a plan in an exposed run that has had one: what it adds becomes one question to a person.

Until that is approved, the new plan is current but gives no authority, and the backing plan stays.
"""

from itertools import islice

from onplan.core.call import Call, Caller
from onplan.core.decision import Cause, Decision
from onplan.core.holds import Hold, new_id
from onplan.core.jsonvalue import digest
from onplan.core.limits import MAX_SOURCE_QUERIES
from onplan.core.plans import plan_tool
from onplan.core.plans.amendment import Lineage
from onplan.core.plans.state import PlanState
from onplan.core.structs import replace
from onplan.mediator.admission import host_questions, standing_calls, vouching
from onplan.mediator.admission.drafts import Changes, Declared, PlanDraft, Setting
from onplan.mediator.admission.hold_expiry import end_unanswered
from onplan.mediator.admission.hold_notices import send_notices
from onplan.mediator.admission.holding import no_room
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.runs import Run

_ADDS_CALLS = Cause("unvouched_plan", "the agent wants to add to its plan, after it may have read outside content")


class Amending:
    """One declaration of a model in an exposed run, inside its transaction."""

    def __init__(
        self, installation: Installation, tx: Transaction, scope: Scope, run: Run, caller: Caller, draft: PlanDraft
    ) -> None:
        self._installation, self._tx, self._scope = installation, tx, scope
        self._run, self._caller, self._draft = run, caller, draft
        self._setting = Setting(caller, run.exposed, scope.has_sandbox, tx.labels.of_run(run.id))
        self._enforces = installation.config.settings.enforces(run.owner.agent, caller.agent)
        self._key = digest([caller.key, "plan", draft.digest])
        # A host that reconnects has a new run, so its question outlives the run. A program joins its run again.
        self._destination = draft.destination if scope.tokenless else run.id

    def declare(self, now: float) -> Declared | Decision | None:
        """The decision is the refusal of a plan that a person has denied. None means that no amendment is needed."""
        tx, run = self._tx, self._run
        hold = tx.holds.live(self._key, self._destination, now) if self._enforces else None
        if hold and hold.state == "denied":
            return self._denied(hold)
        current = self._live(run.current_plan, now)
        same = current if current and self._draft.is_same_as(current) else None
        if hold and hold.run != run.id and not (same and same.vouched) and (first := self._source_of(hold, now)):
            return self._take_over(hold, first, now)
        if hold and hold.state == "approved":
            tx.holds.save(hold.after("use"))
        elif hold and same and hold.plan == same.signed.id and self._source_of(hold, now):
            return self._declared(same, hold)
        elif hold:
            end_unanswered(self._installation, tx, hold, "replaced")
        if same and same.vouched and (run.exposed or same.approved):
            return self._declared(same, None)
        return self._amend(same, now) if run.backing_plan or self._scope.asks_at_declaration else None

    def _amend(self, same: PlanState | None, now: float) -> Declared | None:
        installation, tx, run = self._installation, self._tx, self._run
        backing = self._live(run.backing_plan, now) if run.exposed else None
        changes = self._draft.changes_to(backing, self._setting)
        if backing and self._is_another_task(backing, changes):
            backing, changes = None, self._draft.changes_to(None, self._setting)
        asks = self._enforces and not all(self._is_approved(call, now) for call in changes.held)
        if not (asks or run.exposed):
            return None
        if same and not asks:
            return self._declared(same, None)
        plan = self._signed(now)
        asks = asks and no_room(installation, tx, run, lambda: len(changes.question), now) is None
        hold = host_questions.as_shown(tx, self._scope.asked, self._new_hold(plan, changes, now)) if asks else None
        self._store(plan, hold, now)
        if backing:
            lineage = Lineage(backing.signed.id, changes.amendment.kept, changes.amendment.kept_sources)
            tx.plans.set_lineage(plan.signed.id, lineage)
            tx.plans.set_unshown(plan.signed.id, changes.unshown)
            vouching.catch_up(tx, plan.signed, backing.signed.id, lineage.steps)
        if hold:
            send_notices(installation, tx, hold, now)
        return self._declared(plan, hold)

    def _is_approved(self, call: Call, now: float) -> bool:
        """Whether a person has approved the call's tool for the run, or such calls always."""
        if self._tx.runs.tool_is_approved(self._run.id, call.target.name):
            return True
        covered = standing_calls.covering(self._installation, self._tx, call, self._caller, now)
        return all(part.args_digest in covered for part in call.parts or (call,))

    def _is_another_task(self, backing: PlanState, changes: Changes) -> bool:
        """Whether the plan has another goal and leaves out a write that has run.

        A step that it shares with the last task, such as a commit, is then meant to run anew, so all are shown as new.
        """
        tx, steps, kept = self._tx, backing.signed.plan.steps, set(changes.amendment.kept.values())
        ran = {position for position in tx.plans.all_spent(backing.signed.id) if steps[position].uses is not None}
        return bool(ran - kept and ran & kept) and tx.plans.goal(backing.signed.id) != self._draft.goal

    def _source_of(self, hold: Hold, now: float) -> PlanState | None:
        """The plan that another run's hold is about, while that run has not moved on from it."""
        plan = self._live(hold.plan if hold.state == "approved" else hold.first_plan or hold.plan, now)
        return plan if plan and vouching.is_in_use(self._tx, plan) and plan.vouched == hold.plan_approved else None

    def _take_over(self, hold: Hold, first: PlanState, now: float) -> Declared:
        """The host has reconnected and declared the same plan, so the question or its approval moves to this run."""
        installation, tx, plan = self._installation, self._tx, self._signed(now)
        if hold.state == "pending":
            hold = replace(hold, run=self._run.id, plan=plan.signed.id, first_plan=hold.first_plan or hold.plan)
            self._store(plan, hold, now)
            return self._declared(plan, hold)
        self._store(plan, None, now)
        tx.holds.save(hold.after("use"))
        return self._declared(vouching.hand_over(installation, tx, first, plan, now), None)

    def _denied(self, hold: Hold) -> Decision:
        why = "a person denied this change of the plan" + (f". They said: {hold.note}" if hold.note else "")
        advice = "Keep to the earlier plan, or tell the user what it lacks."
        decision = Cause("denied", why, advice=advice, hold_id=hold.id).decision("block")
        self._draft.record_refusal(self._tx, self._run.id, self._caller, plan_tool.NAME, decision)
        return decision

    def _signed(self, now: float) -> PlanState:
        return PlanState(self._draft.sign(self._run.id, self._caller.agent, None, now, self._scope.ttl), by_model=True)

    def _store(self, plan: PlanState, hold: Hold | None, now: float) -> None:
        tx, hold_id = self._tx, hold.id if hold else None
        vouching.end_questions(self._installation, tx, self._run, now, "replaced", replaced_by=hold_id)
        self._draft.store(tx, self._caller, plan, amends=self._run.backing_plan, hold_id=hold_id)
        tx.runs.set_current(self._run.id, plan.signed.id)
        if hold:
            tx.holds.save(hold)

    def _declared(self, plan: PlanState, hold: Hold | None) -> Declared:
        steps, spent = plan.signed.plan.steps, self._tx.plans.all_spent(plan.signed.id)
        used_up = sorted(position for position, each in spent.items() if each.uses_up(steps[position]))
        most = MAX_SOURCE_QUERIES if plan.vouched else 0  # the backing plan's values come with the approval
        feeds = islice(((step.position, key) for step in steps for key in step.feeds), most)
        unfed = {position for position, key in feeds if not self._tx.plans.has_seen(plan.signed.id, key, "has_values")}
        return Declared(plan, hold.id if hold else None, is_amendment=True, used_up=used_up, unfed=sorted(unfed))

    def _live(self, plan_id: str | None, now: float) -> PlanState | None:
        plan = self._installation.plan_state(self._tx, plan_id) if plan_id else None
        return plan if plan and plan.is_live(now) else None

    def _new_hold(self, plan: PlanState, changes: Changes, now: float) -> Hold:
        caller, decision = self._caller, _ADDS_CALLS.decision("hold")
        return Hold(
            id=new_id(),
            key=self._key,
            quota=self._run.owner.key,
            opened=now,
            expires=min(now + self._installation.config.settings.hold_ttl, plan.signed.claims.exp),
            kind="plan",
            tool=plan_tool.NAME,
            args=changes.question,  # type: ignore[arg-type]  # it is JSON text already
            destination=self._destination,
            agent=caller.agent,
            user=caller.user,
            tenant=caller.tenant,
            run=self._run.id,
            plan=plan.signed.id,
            reason=decision.reason,
            rule=None,
            message=decision.message,
        )
