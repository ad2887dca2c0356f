"""Signed plans, what has been spent of each step, and the values that `from` has seen."""

import time
from collections.abc import Iterable
from decimal import Decimal

import msgspec

from onplan.core.decision import Standing
from onplan.core.fitting import Fit, Spent
from onplan.core.jsonvalue import dumps
from onplan.store.remembering import Remembering, Table

Unsaved = dict[tuple[str, int], Spent]

# The decision has its own reading of the clock, and passes over a plan that has expired.
_CLOCK_SLACK_SECONDS = 60


class PlanFlags(msgspec.Struct, frozen=True):
    run: str
    raw: bool
    vouched: bool
    revoked: bool
    delegated: bool
    parent_blocks: bool


class PlanText(msgspec.Struct, frozen=True):
    token: str
    goal: str | None
    leaves: list[str]


class OpenPlans(msgspec.Struct, frozen=True):
    loose: list[str]
    """Those with a step that has constraints."""
    some_are_exact: bool


class Plans(Table):
    def __init__(self, sql: Remembering) -> None:
        super().__init__(sql)
        self._unsaved: Unsaved = {}

    def add(self, standing: Standing, goal: str | None) -> None:
        signed = standing.signed
        run = signed.claims.run
        marks = map(int, (standing.raw, standing.delegated, standing.parent_blocks))
        self._sql.run(
            "INSERT INTO plans (id, run, expires, parent, raw, delegated, parent_blocks, vouched, revoked)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0)",
            *(signed.id, run, signed.claims.exp, signed.claims.parent, *marks),
        )
        self._sql.run(
            "INSERT INTO plan_texts (id, token, goal, leaves) VALUES (?, ?, ?, ?)",
            *(signed.id, signed.jwt, goal, dumps(signed.leaves)),
        )
        self._sql.run_many(
            "INSERT INTO steps (plan, position, run, tool, exact, used, sums, used_up)"
            " VALUES (?, ?, ?, ?, ?, 0, '', 0)",
            ((signed.id, step.position, run, step.tool, step.exact) for step in signed.plan.steps if step.counts),
        )

    def flags(self, plan: str) -> PlanFlags | None:
        return self._sql.recall("plans", self._flags, plan)

    def _flags(self, plan: str) -> PlanFlags | None:
        row = self._sql.row("SELECT run, raw, vouched, revoked, delegated, parent_blocks FROM plans WHERE id = ?", plan)
        return PlanFlags(row[0], *map(bool, row[1:])) if row else None

    def text(self, plan: str) -> PlanText | None:
        row = self._sql.row("SELECT token, goal, leaves FROM plan_texts WHERE id = ?", plan)
        return PlanText(row[0], row[1], msgspec.json.decode(row[2], type=list[str])) if row else None

    def vouch(self, plan: str) -> None:
        self._sql.run("UPDATE plans SET vouched = 1 WHERE id = ?", plan)

    def revoke(self, plan: str) -> None:
        self._sql.run("UPDATE plans SET revoked = 1 WHERE id = ?", plan)

    def with_descendants(self, plan: str) -> list[str]:
        rows = self._sql.rows(
            "WITH RECURSIVE family (id) AS (SELECT id FROM plans WHERE id = ?"
            " UNION ALL SELECT plans.id FROM plans JOIN family ON plans.parent = family.id) SELECT id FROM family",
            plan,
        )
        return [member for (member,) in rows]

    def of_run(self, run: str) -> list[str]:
        return [plan for (plan,) in self._sql.rows("SELECT id FROM plans WHERE run = ?", run)]

    def open_to(self, run: str, tool: str) -> OpenPlans:
        """The run's plans in which a call to the tool might spend something, leaving out those of sub-agents."""
        return self._sql.recall("plans", self._open_to, (run, tool))

    def _open_to(self, run_and_tool: tuple[str, str]) -> OpenPlans:
        query = "SELECT 1 FROM steps WHERE run = ? AND tool = ? AND exact > '' AND used_up = 0 LIMIT 1"
        return OpenPlans(self.with_steps(*run_and_tool, ""), self._sql.row(query, *run_and_tool) is not None)

    def with_steps(self, run: str, tool: str, exact: str) -> list[str]:
        """Those that are unexpired, and have an open step with that digest of exact arguments."""
        query = (
            "SELECT DISTINCT plans.id FROM steps JOIN plans ON plans.id = steps.plan WHERE steps.run = ?"
            " AND tool = ? AND exact = ? AND used_up = 0 AND revoked = 0 AND expires > ? AND parent IS NULL"
        )
        return [plan for (plan,) in self._sql.rows(query, run, tool, exact, int(time.time()) - _CLOCK_SLACK_SECONDS)]

    def spent(self, plan: str, position: int) -> Spent:
        step = plan, position
        return self._unsaved.get(step) or self._sql.recall("plans", self._spent, step)

    def _spent(self, step: tuple[str, int]) -> Spent:
        row = self._sql.row("SELECT used, sums FROM steps WHERE plan = ? AND position = ?", *step)
        return Spent(row[0], list(map(Decimal, row[1].split()))) if row else Spent()

    def has_used_up_step(self, plan: str) -> bool:
        return self._sql.row("SELECT 1 FROM steps WHERE plan = ? AND used_up = 1", plan) is not None

    def spend(self, credit: Fit, cost: Spent) -> None:
        """A negative cost refunds."""
        plan, step = credit.plan.id, credit.step
        if step and step.counts:
            before = self.spent(plan, step.position)
            after = self._unsaved[plan, step.position] = before + cost
            if (is_used_up := after.uses_up(step)) or cost.uses < 0:
                statement = "UPDATE steps SET used_up = ? WHERE plan = ? AND position = ?"
                self._sql.run(statement, int(is_used_up), plan, step.position)

    def save_spending(self) -> None:
        if self._unsaved:
            rows = [(spent.uses, " ".join(map(str, spent.sums)), *step) for step, spent in self._unsaved.items()]
            statement = "UPDATE steps SET used = ?, sums = ? WHERE plan = ? AND position = ?"
            self._sql.run_many(statement, rows, is_remembered=True)
            for step, spent in self._unsaved.items():
                self._sql.remember("plans", step, spent)
            self._unsaved = {}

    def mark(self) -> Unsaved:
        return self._unsaved.copy()

    def undo(self, mark: Unsaved) -> None:
        self._unsaved = mark

    def see(self, plan: str, source: str, digests: Iterable[str]) -> None:
        statement = "INSERT INTO seen (plan, source, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql.run_many(statement, ((plan, source, value) for value in digests))

    def has_seen(self, plan: str, source: str, value: str) -> bool:
        query = "SELECT 1 FROM seen WHERE plan = ? AND source = ? AND value = ?"
        return self._sql.row(query, plan, source, value) is not None
