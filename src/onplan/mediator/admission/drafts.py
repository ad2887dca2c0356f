"""A declared plan on its way to being signed, and what comes of declaring it."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec

from onplan.core.call import Call, Caller, Target
from onplan.core.decide import risk_of
from onplan.core.decision import Decision
from onplan.core.jsonvalue import JsonObject, digest, encoded
from onplan.core.plans import amendment
from onplan.core.plans.declaration import Declaration
from onplan.core.plans.feasibility import sample_args
from onplan.core.plans.matching import Unprepared
from onplan.core.plans.plan import Step
from onplan.core.plans.state import PlanState
from onplan.core.plans.targets import unbound_in_step, visits_urls
from onplan.core.plans.tokens import Claims, SignedPlan, UnsignedPlan
from onplan.core.risk import host_tools
from onplan.core.structs import replace
from onplan.core.text.redaction import map_text
from onplan.core.values.mentioned import Mentioned
from onplan.mediator.admission import carrying, step_outlook
from onplan.mediator.admission.examination import examine
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import identity
from onplan.mediator.origins import noting, searching
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction

# Each is looked up under the run's lock. If all of these are covered, a later step's call asks by itself.
_MOST_SAMPLES = 50


class Declared(msgspec.Struct, frozen=True):
    """A plan that is stored, and where it stands."""

    plan: PlanState
    hold_id: str | None = None
    """The pending question, if the plan is an amendment that needs a person."""
    is_amendment: bool = False
    may_tighten: bool = False
    """The run is clean, so the plan can be declared anew with no question."""
    used_up: list[int] = []
    """The positions of the steps that earlier calls have used up."""
    unfed: list[int] = []
    """The positions of the steps that a `from` names, and that have given it nothing yet."""


class Setting(NamedTuple):
    """What decides, beside the rules, whether a step's calls would be held."""

    caller: Caller
    is_exposed: bool
    has_sandbox: bool
    run_labels: frozenset[str]


class Changes(msgspec.Struct, frozen=True):
    """What a draft changes in one backing plan."""

    amendment: amendment.Amendment
    unshown: set[int]
    """The kept steps that had to bind their targets. Approving more uses of one does not open its targets."""
    held: list[Call]
    """A sample call of each added step that would be held, unless a person's earlier answer covers it."""
    question: msgspec.Raw
    """The `args` of the hold that asks about them, with the configured secrets masked."""


class PlanDraft:
    """A declared plan with all that is costly to work out. That is done with no lock held."""

    def __init__(
        self,
        installation: Installation,
        declared: Declaration,
        find_tool: Callable[[str], Target],
        *,
        is_task: bool,
        named: Mentioned | None = None,
    ) -> None:
        self.plan, self.goal, self.by_model = declared.plan, declared.goal, declared.by_model
        self.raw = declared.raw and not is_task
        self.unsigned = UnsignedPlan.of(declared.plan)
        self.digest = declared.plan.digest
        self._installation = installation
        self._targets = {tool: find_tool(tool) for tool in {step.tool for step in self.plan.steps}}
        self._tools = {tool: step_outlook.to_keep(target) for tool, target in self._targets.items()}
        self._changes: dict[tuple[str | None, Setting], Changes] = {}
        steps = self.plan.steps if self.by_model else ()
        self.unbound = {step: free for step in steps if (free := unbound_in_step(step, self._targets[step.tool]))}
        """The targets that each step of a model's plan is known to leave free."""
        self.destination = digest(sorted({target.destination for target in self._targets.values()}))[:32]
        """A digest of where the plan's calls act."""
        self._mentioned = searching.in_value([self.goal, *(step.document.get("args") for step in self.plan.steps)])
        self._named = named

    def sign(self, run: str, agent: str, parent: Claims | None, now: float, ttl: int) -> SignedPlan:
        """A plan with a parent never outlives it."""
        issued = int(now)
        expires, parent_id = (min(issued + ttl, parent.exp), parent.jti) if parent else (issued + ttl, None)
        return self._installation.keys.plans.sign(
            self.unsigned, agent=agent, run=run, issued=issued, expires=expires, parent=parent_id
        )

    def store(self, tx: Transaction, caller: Caller, plan_state: PlanState, **details: object) -> None:
        """Adds the signed plan with its record."""
        claims = plan_state.signed.claims
        tx.plans.add(plan_state, self.goal, {step.position: free for step, free in self.unbound.items()}, self._tools)
        self._installation.record(
            tx,
            "plan",
            carrying.finder(self._installation, tx, claims.run),
            **identity(claims.run, caller),
            plan=claims.jti,
            parent=claims.parent,
            root=claims.root,
            size=claims.size,
            expires=claims.exp,
            vouched=plan_state.vouched,
            by_model=plan_state.by_model,
            **details,
            goal=self.goal,
            steps=self.plan.documents,
        )

    def note_targets(self, tx: Transaction, run: str, now: float) -> None:
        """For a plan that no outside content has influenced: notes the targets that it and the user have named."""
        rows = noting.hashed(self._installation, run, "plan", self._mentioned)
        named = noting.hashed(self._installation, run, "user", self._named) if self._named is not None else []
        tx.sightings.add(run, rows + named, now)

    def record_refusal(self, tx: Transaction, run: str, caller: Caller, tool: str, decision: Decision) -> None:
        said = {"action": "block", "reason": decision.reason, "message": decision.message, "enforced": True}
        args = {"goal": self.goal, "steps": self.plan.documents}
        finder = carrying.finder(self._installation, tx, run)
        self._installation.record(tx, "refusal", finder, **identity(run, caller), tool=tool, **said, args=args)

    def is_same_as(self, other: PlanState) -> bool:
        plan = other.signed.plan
        is_alike = (other.raw, other.by_model, len(plan.steps)) == (self.raw, self.by_model, len(self.plan.steps))
        return is_alike and plan.digest == self.digest

    def changes_to(self, backing: PlanState | None, setting: Setting) -> Changes:
        """Raises Unprepared the first time that it is asked about a backing plan."""
        if (changes := self._changes.get((backing.signed.id if backing else None, setting))) is None:
            raise Unprepared(partial(self._compare, backing, setting))
        return changes

    def _compare(self, backing: PlanState | None, setting: Setting) -> None:
        found = amendment.compare(self.plan, backing.signed.plan if backing else None)
        unshown = {new for new, old in found.kept.items() if backing and backing.must_bind(old)}
        free = {step: names for step, names in self.unbound.items() if step.position not in unshown}
        question: JsonObject = {"goal": self.goal, "added": amendment.shown(found, self.plan, free)}
        samples = (self._call_if_held(each.step, setting) for each in found.added)
        held = list(islice(filter(None, samples), _MOST_SAMPLES))
        for item, each in zip(question["added"], found.added if held else (), strict=False):
            target, caller = self._targets[each.step.tool], setting.caller
            labels, exposed = setting.run_labels, setting.is_exposed
            item.update(step_outlook.of_step(self._installation, each.step, target, caller, labels, exposed=exposed))
        masked = encoded(map_text(question, self._installation.config.masker.mask_configured_in_call))
        self._changes[backing.signed.id if backing else None, setting] = Changes(
            found, unshown, held, msgspec.Raw(masked)
        )

    def _call_if_held(self, step: Step, setting: Setting) -> Call | None:
        """Judged by a sample call. A wrong no gives no authority: the real call is then held by itself."""
        installation, target, args = self._installation, self._targets[step.tool], sample_args(step)
        if step.tool == host_tools.EDIT:  # whether an edit is inside the workspace shows only in the call
            return None
        if step.tool == host_tools.SHELL:
            target = replace(target, folder=installation.project)
        named = step.args.by_name.keys() if step.args else set[str]()
        if step.tool == host_tools.SHELL and setting.has_sandbox and named <= host_tools.PLAIN_COMMAND_ARGUMENTS:
            args[host_tools.SANDBOXED] = True
        call = examine(Request("tool", step.tool, args), target, installation.own_files)
        risk = "write" if target.risk == "read" and visits_urls(step, target) else risk_of(call, exposed=True)
        rules = installation.config.policy.evaluate(call, (setting.caller,), risk, True, setting.run_labels).matched
        allows = (rule for rule in rules if not (rule.id == host_tools.SANDBOX_RULE and call.discards_work))
        # In a clean run, the plan itself is enough for a call whose targets it binds.
        needs_approval = setting.is_exposed or host_tools.is_uncontained(call) or step in self.unbound
        is_held = risk != "read" and needs_approval and not any(rule.effect == "allow" for rule in allows)
        return call if is_held else None
