"""Signed plans, what each step has spent, and the digests of the result values that `from` constraints accept.

Beside those digests stand the words of `Progress`, which say how far each `from` has come.
"""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import msgspec

from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.plans.amendment import Lineage
from onplan.core.plans.fitting import Fit
from onplan.core.plans.plan import Step
from onplan.core.plans.spending import Spent
from onplan.core.plans.state import PlanState
from onplan.store.cached_sql import CachedSql, Table, cached
from onplan.store.sql import run_lock

Unsaved = dict[tuple[str, int], Spent]
"""The spending that waits for the commit, by plan and position of the step."""


class PlanFlags(msgspec.Struct, frozen=True):
    run: str
    raw: bool
    vouched: bool
    revoked: bool
    delegated: bool
    parent_blocks: bool
    by_model: bool
    approved: bool
    unshown: frozenset[int]


class PlanText(msgspec.Struct, frozen=True):
    token: str
    goal: str | None
    leaves: list[str]


class Plans(Table):
    def __init__(self, sql: CachedSql) -> None:
        super().__init__(sql)
        self._unsaved: Unsaved = {}

    def add(
        self, plan_state: PlanState, goal: str | None, free: Mapping[int, Sequence[str]], tools: JsonObject
    ) -> None:
        signed = plan_state.signed
        run = signed.claims.run
        self._sql.lock(run_lock(run))
        flags = map(int, (plan_state.raw, plan_state.delegated, plan_state.parent_blocks, plan_state.by_model))
        self._sql.run(
            "INSERT INTO plans (id, run, expires, parent, raw, delegated, parent_blocks, by_model, vouched, revoked)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0)",
            *(signed.id, run, signed.claims.exp, signed.claims.parent, *flags),
        )
        self._sql.run(
            "INSERT INTO plan_texts (id, token, goal, leaves, free, tools) VALUES (?, ?, ?, ?, ?, ?)",
            *(signed.id, signed.jwt, goal, dumps(signed.leaves), dumps({str(place): free[place] for place in free})),
            dumps(tools),
        )
        self._sql.run_many(
            "INSERT INTO steps (plan, position, run, tool, exact, used, sums, used_up)"
            " VALUES (?, ?, ?, ?, ?, 0, '', 0)",
            ((signed.id, step.position, run, step.tool, step.exact) for step in signed.plan.steps if step.counts),
        )

    @cached
    def flags(self, plan: str) -> PlanFlags | None:
        columns = "run, raw, vouched, revoked, delegated, parent_blocks, by_model, approved, unshown"
        if (row := self._sql.row(f"SELECT {columns} FROM plans WHERE id = ?", plan)) is None:
            return None
        raw, vouched, revoked, delegated, parent_blocks, by_model, approved = map(bool, row[1:-1])
        unshown = frozenset(map(int, row[-1].split()))
        return PlanFlags(row[0], raw, vouched, revoked, delegated, parent_blocks, by_model, approved, unshown)

    def _lock(self, plan: str) -> None:
        if flags := self.flags(plan):
            self._sql.lock(run_lock(flags.run))

    def text(self, plan: str) -> PlanText | None:
        row = self._sql.row("SELECT token, goal, leaves FROM plan_texts WHERE id = ?", plan)
        return PlanText(row[0], row[1], msgspec.json.decode(row[2], type=list[str])) if row else None

    def goal(self, plan: str) -> str | None:
        goal: str | None = (self._sql.row("SELECT goal FROM plan_texts WHERE id = ?", plan) or (None,))[0]
        return goal

    def free_targets(self, plan: str) -> dict[int, list[str]]:
        """By a step's position: the targets that a model's plan was known to leave free when it was declared."""
        row = self._sql.row("SELECT free FROM plan_texts WHERE id = ?", plan)
        return msgspec.json.decode(row[0], type=dict[int, list[str]]) if row else {}

    def tools(self, plan: str) -> dict[str, JsonObject]:
        """By name: what was known of each of the plan's tools when it was declared."""
        row = self._sql.row("SELECT tools FROM plan_texts WHERE id = ?", plan)
        return msgspec.json.decode(row[0], type=dict[str, dict[str, object]]) if row else {}

    def lineage(self, plan: str) -> Lineage | None:
        (text,) = self._sql.row("SELECT lineage FROM plan_texts WHERE id = ?", plan) or (None,)
        return msgspec.json.decode(text, type=Lineage) if text else None

    def set_lineage(self, plan: str, lineage: Lineage) -> None:
        self._lock(plan)
        self._sql.run("UPDATE plan_texts SET lineage = ? WHERE id = ?", msgspec.json.encode(lineage).decode(), plan)

    def vouch(self, plan: str, *, approved: bool) -> None:
        self._lock(plan)
        self._sql.run("UPDATE plans SET vouched = 1, approved = ? WHERE id = ?", int(approved), plan)

    def withdraw(self, plan: str) -> None:
        """Takes the plan's authority away. Unlike a revoked plan, it does not stop its run's reads."""
        self._lock(plan)
        self._sql.run("UPDATE plans SET vouched = 0, approved = 0 WHERE id = ?", plan)

    def set_unshown(self, plan: str, positions: Iterable[int]) -> None:
        self._lock(plan)
        self._sql.run("UPDATE plans SET unshown = ? WHERE id = ?", " ".join(map(str, positions)), plan)

    def revoke(self, plan: str) -> None:
        self._lock(plan)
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

    @cached
    def own_plans(self, run: str, most: int) -> list[tuple[str, int]] | None:
        """The id and expiry of each unrevoked plan of the run's own agent. None if the run has over `most` plans."""
        query = "SELECT id, expires, revoked, parent FROM plans WHERE run = ? LIMIT ?"
        rows = list(self._sql.rows(query, run, most + 1))
        own = [(plan, expires) for plan, expires, revoked, parent in rows if not revoked and parent is None]
        return own if len(rows) <= most else None

    def spent(self, plan: str, position: int) -> Spent:
        return self._unsaved.get((plan, position)) or self._saved_spent(plan, position)

    @cached
    def _saved_spent(self, plan: str, position: int) -> Spent:
        row = self._sql.row("SELECT used, sums FROM steps WHERE plan = ? AND position = ?", plan, position)
        return _spent_of(*row) if row else Spent()

    def all_spent(self, plan: str) -> dict[int, Spent]:
        """What each used step of the plan has spent, by the step's position."""
        rows = self._sql.rows("SELECT position, used, sums FROM steps WHERE plan = ? AND used > 0", plan)
        unsaved = {position: spent for (each, position), spent in self._unsaved.items() if each == plan}
        return {position: _spent_of(used, sums) for position, used, sums in rows} | unsaved

    def has_used_up_step(self, plan: str) -> bool:
        return self._sql.row("SELECT 1 FROM steps WHERE plan = ? AND used_up = 1", plan) is not None

    def spend(self, credit: Fit, cost: Spent) -> None:
        """Charges a call to the step that it fits. A negative cost is a refund."""
        if credit.step:
            self.charge(credit.plan.id, credit.step, cost)

    def charge(self, plan: str, step: Step, cost: Spent) -> None:
        if step.counts:
            self._lock(plan)
            before = self.spent(plan, step.position)
            after = self._unsaved[plan, step.position] = before + cost
            if (is_used_up := after.uses_up(step)) or cost.uses < 0:
                statement = "UPDATE steps SET used_up = ? WHERE plan = ? AND position = ?"
                self._sql.run(statement, int(is_used_up), plan, step.position, keeps_cache=True)

    def flush(self) -> None:
        if self._unsaved:
            rows = [(spent.uses, " ".join(map(str, spent.sums)), *step) for step, spent in self._unsaved.items()]
            statement = "UPDATE steps SET used = ?, sums = ? WHERE plan = ? AND position = ?"
            self._sql.run_many(statement, rows, keeps_cache=True)
            for step, spent in self._unsaved.items():
                self._sql.remember(Plans._saved_spent, step, spent)
            self._unsaved = {}

    def savepoint(self) -> Unsaved:
        return self._unsaved.copy()

    def restore(self, savepoint: Unsaved) -> None:
        self._unsaved = savepoint

    def add_seen(self, plan: str, source: str, digests: Iterable[str]) -> None:
        statement = "INSERT INTO seen (plan, source, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql.run_many(statement, ((plan, source, value) for value in digests), keeps_cache=True)

    def copy_seen(self, plan: str, source: str, to_plan: str, to_source: str) -> None:
        self._sql.run(
            "INSERT INTO seen (plan, source, value) SELECT ?, ?, value FROM seen WHERE plan = ? AND source = ?"
            " ON CONFLICT DO NOTHING",
            *(to_plan, to_source, plan, source),
        )

    def has_seen(self, plan: str, source: str, value: str) -> bool:
        query = "SELECT 1 FROM seen WHERE plan = ? AND source = ? AND value = ?"
        return self._sql.row(query, plan, source, value) is not None

    def seen_among(self, plan: str, source: str, values: Sequence[str]) -> set[str]:
        query = f"SELECT value FROM seen WHERE plan = ? AND source = ? AND value IN ({', '.join('?' * len(values))})"
        return {value for (value,) in self._sql.rows(query, plan, source, *values)}


def _spent_of(used: int, sums: str) -> Spent:
    return Spent(used, list(map(Decimal, sums.split())))
