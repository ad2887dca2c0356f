"""The plans of each run that a planner or the program wrote, in their order. A planner is shown only these."""

from onplan.store.cached_sql import Table, cached
from onplan.store.sql import run_lock


class Tasks(Table):
    def add(self, run: str, plan: str, message: str | None) -> None:
        """`message` is the program's key for the user's message that the plan answers."""
        self._sql.lock(run_lock(run))
        [(number,)] = self._sql.rows("SELECT coalesce(max(number), 0) + 1 FROM tasks WHERE run = ?", run)
        self._sql.run("INSERT INTO tasks (run, number, plan, message) VALUES (?, ?, ?, ?)", run, number, plan, message)

    @cached
    def latest(self, run: str, most: int) -> list[tuple[str, str | None]]:
        """The plan and the message of the run's last tasks, oldest first."""
        rows = self._sql.rows("SELECT plan, message FROM tasks WHERE run = ? ORDER BY number DESC LIMIT ?", run, most)
        return [(plan, message) for plan, message in rows][::-1]

    def has(self, run: str, plan: str) -> bool:
        return any(self._sql.rows("SELECT 1 FROM tasks WHERE run = ? AND plan = ?", run, plan))
