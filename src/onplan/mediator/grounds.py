"""What a run has stored about one tool's calls, short of what they have spent. It seldom changes between calls."""

from collections.abc import Sequence

import msgspec

from onplan.core.call import Caller
from onplan.core.decision import Standing
from onplan.core.values import replace
from onplan.mediator.installation import Installation
from onplan.store import Transaction
from onplan.store.remembering import DERIVED
from onplan.store.runs import Run


class Grounds(msgspec.Struct, frozen=True, kw_only=True):
    presented: Standing | None
    ancestors: Sequence[Standing]
    delegators: Sequence[Caller]
    current: Standing | None
    backing: Standing | None
    open_plans: Sequence[Standing]
    """The run's other plans with a step that has constraints, and is not used up."""
    has_exact_steps: bool
    tool_approved: bool
    holds_until: float


def grounds_of(home: Installation, tx: Transaction, run: Run, plan: str | None, tool: str | None) -> Grounds:
    """`plan` is the one that the caller acts under. Raises InvalidToken."""

    def look_up(_: object) -> Grounds:
        lineage = home.lineage(tx, plan)
        agents = dict.fromkeys(each.signed.claims.sub for each in lineage[1:])
        found = tx.plans.open_to(run.id, tool) if tool else None
        others = [each for each in found.loose if each not in (run.current_plan, run.backing_plan)] if found else []
        return Grounds(
            presented=lineage[0] if lineage else None,
            ancestors=lineage[1:],
            delegators=[replace(run.owner, agent=agent) for agent in agents],
            current=home.standing(tx, run.current_plan) if run.current_plan else None,
            backing=home.standing(tx, run.backing_plan) if run.backing_plan else None,
            open_plans=[home.standing(tx, each) for each in others],
            has_exact_steps=found is not None and found.some_are_exact,
            tool_approved=tool is not None and tx.runs.tool_is_approved(run.id, tool),
            holds_until=tx.holds.last_lapse(),
        )

    return tx.sql.recall(DERIVED, look_up, (run, plan, tool))
