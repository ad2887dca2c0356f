"""The calls that wait on a hold, or last did. A process renews the rows of its calls, so those of a dead one lapse."""

from collections.abc import Sequence
from typing import Literal

from onplan.store.cached_sql import Table

WaitState = Literal["waiting", "asking", "cancelled", "stopped", "lost"]
"""`asking` is a form in the agent's host. `lost` is never stored: it is a wait that its process has not renewed."""

_FIRST_TO_TELL: tuple[WaitState, ...] = ("waiting", "asking", "lost", "cancelled", "stopped")
_LAPSED: dict[WaitState, WaitState] = {"waiting": "lost", "asking": "stopped"}
_FORM = "form"
_AT_A_TIME = 500


class Waits(Table):
    def begin(self, hold: str, call: str, process: str, run: str, now: float, until: float, deadline: float) -> None:
        """The row counts `until` it must be renewed, and never past the call's `deadline`. `run` is the call's own."""
        over = "state IN ('cancelled', 'stopped') OR until < ?"
        self._sql.run(f"DELETE FROM waits WHERE hold = ? AND ({over})", hold, now, keeps_cache=True)
        self._save(hold, call, process, "waiting", until, deadline, run)

    def renew(self, process: str, now: float, until: float) -> None:
        statement = "UPDATE waits SET until = ? WHERE process = ? AND state = 'waiting' AND deadline > ?"
        self._sql.run(statement, until, process, now, keeps_cache=True)

    def end(self, hold: str, call: str, state: Literal["cancelled", "stopped"]) -> None:
        self._sql.run("UPDATE waits SET state = ? WHERE hold = ? AND call = ?", state, hold, call, keeps_cache=True)

    def show_form(self, hold: str, until: float) -> None:
        self._save(hold, _FORM, "", "asking", until, until, None)

    def close_form(self, hold: str) -> None:
        self.end(hold, _FORM, "stopped")

    def states(self, holds: Sequence[str], now: float) -> dict[str, WaitState]:
        """What the agent of each hold is doing. One that has never waited counts as `stopped`."""
        found: dict[str, WaitState] = dict.fromkeys(holds, "stopped")
        for start in range(0, len(holds), _AT_A_TIME):
            some = holds[start : start + _AT_A_TIME]
            query = f"SELECT hold, state, until FROM waits WHERE hold IN ({', '.join('?' * len(some))})"
            for hold, stored, until in self._sql.rows(query, *some):
                state = _LAPSED[stored] if until < now and stored in _LAPSED else stored
                found[hold] = min(found[hold], state, key=_FIRST_TO_TELL.index)
        return found

    def _save(self, *row: object) -> None:
        self._sql.run(
            "INSERT INTO waits (hold, call, process, state, until, deadline, run) VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (hold, call) DO UPDATE SET state = excluded.state, until = excluded.until",
            *row,
            keeps_cache=True,
        )
