"""The calls that a host's hook has seen, kept for the gateway or the later hook that sees the same call next."""

from typing import Literal

import msgspec

from onplan.store.cached_sql import Table

State = Literal["announced", "planning", "arrived", "allowed", "asked", "noted"]
"""A call to the gateway is `announced` (`planning`, for the plan tool) until it has `arrived` there. A call to one of
the host's own tools was `allowed`, or the host has `asked` its user. A row that is `noted` is no call,
but a fact about the session, in `ticket`."""

KEPT_SECONDS = 86400


class HookCall(msgspec.Struct, frozen=True):
    id: str
    """Two hooks that see the same call compute the same id."""
    call: str
    """The digest by which the call is recognised later."""
    run: str
    state: State
    at: float
    ticket: str = ""
    """For a call to the gateway, this is what else the hook tells the gateway, as JSON."""


class HookCalls(Table):
    def save(self, call: HookCall) -> None:
        self._sql.lock(f"hook:{call.call}")
        # A call that is dated far in the future was saved under a wrong clock, and would never grow old.
        self._sql.run("UPDATE hooked_calls SET at = ? WHERE at > ?", call.at, call.at + KEPT_SECONDS)
        self._sql.run(
            "INSERT INTO hooked_calls (id, call, run, state, at, ticket) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET state = excluded.state, at = excluded.at, ticket = excluded.ticket",
            *msgspec.structs.astuple(call),
        )

    def find(self, call: str, since: float = 0) -> list[HookCall]:
        """The saved calls with this digest, oldest first."""
        query = "SELECT id, call, run, state, at, ticket FROM hooked_calls WHERE call = ? AND at >= ? ORDER BY at"
        return [HookCall(*row) for row in self._sql.rows(query, call, since)]

    def forget(self, call: HookCall) -> None:
        self._sql.lock(f"hook:{call.call}")
        self._sql.run("DELETE FROM hooked_calls WHERE id = ?", call.id)

    def awaits_any(self, run: str) -> bool:
        return self._sql.row("SELECT 1 FROM hooked_calls WHERE run = ? AND state = 'announced'", run) is not None
