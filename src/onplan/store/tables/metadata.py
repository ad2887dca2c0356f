"""Named values: which installation owns the database, how far housekeeping has come, and whether it was restored."""

from typing import Literal

from onplan.core.errors import StoreError
from onplan.store.cached_sql import Table, cached

Name = Literal[
    "installation",
    "swept",
    "dropped",
    "dropped_time",
    "probe",
    "clock",
    "backed_up",
    "confirmed",
    "upgraded",
    "runs_deleted",
]


class UnconfirmedRestore(StoreError):
    """The database was restored and awaits `confirm`. The message holds no detail of it, so any caller may read it."""

    def __init__(self) -> None:
        super().__init__(
            "onplan's database comes from a backup, so no call runs and no key works until an admin has checked it. "
            "On onplan's machine, run `onplan database confirm`."
        )


class Metadata(Table):
    def get(self, name: Name) -> str | None:
        return self._of_every_call().get(name) if name in ("backed_up", "runs_deleted") else self._one(name)

    @cached
    def _of_every_call(self) -> dict[str, str]:
        """One query, so that a new run costs no read of its own."""
        rows = self._sql.rows("SELECT name, value FROM marks WHERE name IN ('backed_up', 'runs_deleted')")
        return {row[0]: row[1] for row in rows}

    @cached
    def _one(self, name: Name) -> str | None:
        row = self._sql.row("SELECT value FROM marks WHERE name = ?", name)
        return row[0] if row else None

    def set(self, name: Name, value: str) -> None:
        self._sql.lock(f"mark:{name}")
        self.overwrite(name, value)

    def overwrite(self, name: Name, value: str) -> None:
        """As `set`, with no lock. It is for a value that rests on no read."""
        statement = "INSERT INTO marks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self._sql.run(statement, name, value)

    def runs_deleted(self) -> int:
        """The latest date in the id of a deleted run, or -1. Any id that is dated no later may have been a run's."""
        return int(self.get("runs_deleted") or -1)

    def note_runs_deleted(self, date: int) -> None:
        self.set("runs_deleted", str(max(date, self.runs_deleted())))

    def require_confirmed(self) -> None:
        """`backed_up` is set in every backup, to the time of its last record, until its restore is confirmed."""
        if self.get("backed_up"):
            raise UnconfirmedRestore

    def predates_restore(self, issued: float, now: float) -> bool:
        """Whether a ticket or a sign-in is older than the last restore, which may have lost its use or its sign-out."""
        return issued < int(self.get("confirmed") or 0) <= now
