"""A call's transaction: read the run, decide, record and spend, all before anything is forwarded."""

import random
from collections.abc import Iterable
from functools import partial

import msgspec

from onplan.config import posix
from onplan.core.decide import Ruling, decide
from onplan.core.decision import Decision
from onplan.core.decision_input import DecisionInput, PlanCoverage
from onplan.core.detectors import SECRET
from onplan.core.errors import InvalidToken
from onplan.core.holds import Hold
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans.matching import Unprepared
from onplan.core.structs import replace
from onplan.mediator.admission import approvals, carrying, holding, labelling, run_names
from onplan.mediator.admission.admitted import Admission, Grounds
from onplan.mediator.admission.hold_expiry import end_unanswered
from onplan.mediator.admission.ledger import RunLedger, rate_counter
from onplan.mediator.admission.preparing import PreparedCall, remember_run
from onplan.mediator.admission.run_snapshot import read_input
from onplan.mediator.admission.runs import Scope, enter, expose
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.records import RecordedCoverage
from onplan.store.tables.runs import Run

_CREDITS_RECORDED = 20
# The source of request ids. They are no secret, and asking the kernel for each would cost a system call.
_numbers = random.Random()
posix.at_fork(after_in_child=_numbers.seed)


class Gate(msgspec.Struct):
    """One attempt at a call's transaction, and the only code that stores what `decide` says.

    The record, the spent uses, the rates, the hold, and the run's exposure and labels commit together or not at all.
    The run is locked meanwhile, so a gate does no matching: where it would have to, it raises Unprepared, the
    transaction is undone, and the call is tried again once that work is done.
    """

    installation: Installation
    tx: Transaction
    scope: Scope
    prepared: PreparedCall
    now: float
    trace_id: str | None = None
    _run: Run | None = None
    """Set unless the call is turned away at its token."""

    def admit(self, *, spend: bool, waiting_on: str | None = None) -> Admission:
        """With `spend` false an allowed call leaves no trace. `waiting_on` is a hold that is recorded already."""
        installation, tx, facts = self.installation, self.tx, self._read(self.scope)
        if spend and facts.hold and facts.hold.run != facts.run and self._takes_over(facts.hold):
            facts = self._read(self.scope)
        if facts.exposed and SECRET in facts.run_labels:
            facts = replace(facts, carried=carrying.carried(installation, tx, facts.run, self.prepared))
        ruling = self._decide(facts)
        decision, hold, run, wait = ruling.decision, facts.hold, self._run, None
        if run and decision.action == "hold" and decision.enforced:
            if hold or not (self.scope.sources_first and ruling.awaits_step):
                decision, hold = holding.open_or_join(
                    installation, tx, run, facts, ruling, self.prepared, is_waiting=waiting_on is not None
                )
                if facts.hold and hold and hold.run != facts.hold.run:  # the hold has moved to this run
                    labelling.inherit(installation, tx, facts.hold.run, hold.run)
            wait = holding.wait_for(installation, tx, run, facts, decision, hold) if hold else None
        record_fields = self._record_fields(facts)
        recorded = decision.hold_id != waiting_on if wait else spend or decision.action != "allow"
        record = self._record(facts, ruling, decision, hold, record_fields) if recorded else None
        spends = spend and decision.allowed
        if run and spends:
            self._spend(run, ruling, hold)
            if hold and hold.run != run.id:  # the same call has come again, as after a reconnect
                if hold.state == "approved":
                    labelling.inherit(installation, tx, hold.run, run.id)
                if hold.plan_approved:
                    approvals.follow_the_agent(installation, tx, hold, facts.current, self.now)
        remember_run(installation, self.scope, facts, exposed=facts.exposed or (spends and facts.call.target.exposes))
        plan = facts.presented.signed.id if facts.presented else None
        return Admission(
            decision,
            ruling.credits,
            record_fields,
            plan,
            None,
            recorded,
            facts.call.args,
            wait,
            record,
            facts.enforce,
            ruling.unenforced,
            self._grounds(ruling, hold) if spends else None,
        )

    def readmit(self, plan_ids: Iterable[str], record_fields: JsonObject | None) -> Decision:
        """Decides a later round of a call that was allowed. It is recorded only if it is stopped."""
        scope = self.scope
        revoked = next((each for each in plan_ids if self.installation.plan_state(self.tx, each).revoked), None)
        run = record_fields["run"] if record_fields else None
        scope = replace(scope, run=run or scope.run, plan=revoked or scope.plan)
        facts = replace(self._read(scope), continues=True)
        ruling = self._decide(facts)
        if ruling.decision.action != "allow":
            self._record(facts, ruling, ruling.decision, None, record_fields or self._record_fields(facts))
        return ruling.decision

    def refuse_repeat(self) -> Admission | None:
        """For a repeat under an idempotency key. A stop, a revocation or line 4 withholds the first result."""
        facts = replace(self._read(self.scope, outlasts_its_plan=True), continues=True)
        ruling = self._decide(facts)
        decision = ruling.decision
        if decision.allowed or not (ruling.line == 4 or decision.reason == "token_revoked"):
            return None
        message = f"{decision.message} The first call with this idempotency key was allowed, and may have run."
        decision, record_fields = replace(decision, message=message), self._record_fields(facts)
        self._record(facts, ruling, decision, None, record_fields)
        return Admission(decision, (), record_fields, recorded=True)

    def _read(self, scope: Scope, *, outlasts_its_plan: bool = False) -> DecisionInput:
        """A bad token does not raise: it goes into the input, so that the attempt is decided and recorded."""
        installation, call, now = self.installation, self.prepared.call, self.now
        try:
            self._run, caller = enter(installation, self.tx, scope, now)
            scope = replace(scope, tokenless=True) if outlasts_its_plan else scope
            return read_input(installation, self.tx, scope, self._run, caller, call, now)
        except InvalidToken as error:
            return DecisionInput(
                call=call,
                caller=scope.caller,
                run=scope.run,
                now=now,
                exposed=True,
                block_unplanned=scope.block_unplanned,
                token_problem=str(error),
            )

    def _takes_over(self, hold: Hold) -> bool:
        """Gives a host's new connection what the run of its held call was given, since the model still knows that.

        A program says which run it is in, and so does a host's hook. A connection has only this to go by.
        """
        run, tx = self._run, self.tx
        if not (run and run.origin == "host" and run_names.is_generated(run.id) and tx.labels.of_run(hold.run)):
            return False
        labelling.inherit(self.installation, tx, hold.run, run.id)
        if (earlier := tx.runs.get(hold.run)) and earlier.exposed:
            expose(self.installation, tx, run, f"it repeated a held call of the run {hold.run}")
        return True

    def _decide(self, facts: DecisionInput) -> Ruling:
        prepared, ledger = self.prepared, RunLedger(self.tx, self._run, self.now)
        prepared.matches.lock(is_locked=True)
        try:
            return decide(facts, self.installation.config.policy, ledger, prepared.matches)
        except Unprepared as lacking:
            raise Unprepared(partial(prepared.catch_up, facts, lacking.prepare)) from None
        finally:
            prepared.matches.lock(is_locked=False)

    def _spend(self, run: Run, ruling: Ruling, hold: Hold | None) -> None:
        tx, target = self.tx, self.prepared.call.target
        for credit in ruling.credits:
            tx.plans.spend(credit, credit.cost)
        for rule in ruling.rated:
            if rule.rate:
                tx.rates.count(rate_counter(rule, run.owner), rule.rate, self.now)
        if hold and hold.state == "approved":
            tx.holds.save(hold.after("use"))
        elif hold and hold.state == "pending":
            end_unanswered(self.installation, tx, hold, "overtaken")
        if target.exposes and not run.exposed:
            expose(self.installation, tx, run, f"it was given the result of {target.name}")
        labelling.add_configured(self.installation, tx, run, target)

    def _grounds(self, ruling: Ruling, hold: Hold | None) -> Grounds | None:
        """None unless the server wants attestations, and the call is allowed. Observe mode runs calls that are not."""
        server = self.installation.config.servers.get(self.prepared.call.target.server or "")
        if not (server and server.attest and ruling.decision.action == "allow"):
            return None
        root = ruling.credits[0].plan.claims.root if ruling.credits else None
        approvers = hold.approvers if hold and hold.state == "approved" else ()
        return Grounds(ruling.decision.reason, root, [approver.name for approver in approvers])

    def _record_fields(self, facts: DecisionInput) -> JsonObject:
        target, caller = facts.call.target, facts.caller
        fields = {
            "request_id": f"c_{_numbers.getrandbits(96):024x}",
            "run": facts.run or None,
            "agent": caller.agent,
            "user": caller.user,
            "tenant": caller.tenant,
            "server": target.server,
            "tool": target.name,
            "type": target.kind,
        }
        return {**fields, "trace_id": self.trace_id} if self.trace_id else fields

    def _record(
        self, facts: DecisionInput, ruling: Ruling, decision: Decision, hold: Hold | None, record_fields: JsonObject
    ) -> int:
        """Appends the decision's record, and returns its id. docs/platform/audit.md lists its fields."""
        call, caller, credits = facts.call, facts.caller, ruling.credits[:_CREDITS_RECORDED]
        has_secrets = SECRET in facts.run_labels
        return self.installation.record(
            self.tx,
            "decision",
            carrying.finder(self.installation, self.tx, facts.run) if has_secrets else None,
            action=decision.action,
            reason=decision.reason,
            **record_fields,
            line=ruling.line,
            rule=decision.rule,
            message=decision.message,
            enforced=decision.enforced,
            **({"unenforced": msgspec.to_builtins(ruling.unenforced)} if ruling.unenforced else {}),
            risk=ruling.risk or call.target.risk,
            exposed=facts.exposed,
            run_labels=sorted(facts.run_labels),
            **({"carried": facts.carried.source} if facts.carried else {}),
            groups=caller.groups,
            scopes=caller.scopes,
            plan=facts.presented.signed.id if facts.presented else None,
            **({"backing": facts.backing.signed.id} if facts.backing and decision.action != "allow" else {}),
            credited=[(credit.plan.id, credit.step.position) for credit in credits if credit.step],
            footing=ruling.coverage and _recorded(ruling.coverage, facts),  # the stored name of the coverage
            policy_revision=self.installation.config.policy.revision,
            hold_id=hold and hold.id,
            approval=hold and hold.state,
            approvers=[approver.name for approver in hold.approvers] if hold else (),
            **({"checks": call.verdicts} if call.verdicts else {}),
            folder=call.target.folder,
            args=call.args,
        )


def _recorded(coverage: PlanCoverage, facts: DecisionInput) -> RecordedCoverage:
    denial = facts.denial
    return RecordedCoverage(
        coverage.unplanned.reason if coverage.unplanned else None,
        coverage.unbacked.reason if coverage.unbacked else None,
        coverage.granted,
        facts.tool_approved,
        denial.id if denial else None,
        [caller.agent for caller in facts.delegators],
        facts.hold.approvers if facts.hold and facts.hold.state == "approved" else (),
    )
