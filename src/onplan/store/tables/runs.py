"""Runs: their owner, their exposure, and which plans are current and backing."""

from collections.abc import Collection, Iterator
from typing import Literal

import msgspec

from onplan.core.call import Caller
from onplan.core.jsonvalue import dumps
from onplan.core.text.lazy_regex import LazyRegex
from onplan.store.cached_sql import Table, cached
from onplan.store.sql import run_lock

Origin = Literal["program", "untrusted", "host"]
"""Who started a run: a program, a program that said `exposed=True` and so does not trust its user, or a host."""

ACTIVITY_SECONDS = 86400
"""How far `Run.active` may trail the run's last call. It is stored this seldom, so that a call needs no write."""

_DATED = LazyRegex(r"r_([0-9a-f]{8})[0-9a-f]{20}")


def date_of(run_id: str) -> int | None:
    """When a generated id was made, in Unix time. None for a name, and for the undated ids of earlier releases."""
    return int(found[1], 16) if (found := _DATED.fullmatch(run_id)) else None


class Run(msgspec.Struct, frozen=True, cache_hash=True):
    id: str
    owner: Caller
    exposed: bool = False
    current_plan: str | None = None
    backing_plan: str | None = None
    stopped: bool = False
    origin: Origin = "program"
    revoked: bool = False
    """It was revoked whole, so it can start no task."""
    message_exposed: bool = False
    """The program has called `expose()` since the last task began."""
    active: float | None = None
    """About when it was last entered. None once it has been cleaned up, or if it was not entered since an upgrade."""

    def is_open_to(self, caller: Caller, agents: Collection[str] = ()) -> bool:
        """Whether the caller may act in this run. `agents` names those that may, besides the owner's own agent."""
        owner = self.owner
        same_people = caller.user in (None, owner.user) and caller.tenant in (None, owner.tenant)
        return same_people and caller.agent in (owner.agent, *agents)


class Runs(Table):
    def lock(self, run: str) -> None:
        """Keeps every other write to the run, its plans and what it was given, out of this transaction's way."""
        self._sql.lock(run_lock(run))

    @cached
    def get(self, run: str) -> Run | None:
        return next(self._where("id = ?", run), None)

    def starting_with(self, prefix: str) -> list[Run]:
        """The runs whose id is the prefix with hexadecimal digits after it, and perhaps some others."""
        return list(self._where("id > ? AND id < ?", prefix, f"{prefix}g"))

    def _where(self, condition: str, *values: object) -> Iterator[Run]:
        columns = "id, owner, current_plan, backing_plan, origin, active, exposed, stopped, revoked, message_exposed"
        for run, owner, current, backing, origin, active, *flags in list(
            self._sql.rows(f"SELECT {columns} FROM runs WHERE {condition}", *values)
        ):
            caller = msgspec.json.decode(owner, type=Caller)
            exposed, stopped, revoked, message_exposed = map(bool, flags)
            yield Run(run, caller, exposed, current, backing, stopped, origin, revoked, message_exposed, active)

    def start(self, run: str, owner: Caller, origin: Origin, now: float) -> Run:
        self.lock(run)
        into = "runs (id, owner, origin, started, active, exposed, stopped)"
        self._sql.run(f"INSERT INTO {into} VALUES (?, ?, ?, ?, ?, 0, 0)", run, dumps(owner), origin, now, now)
        return Run(run, owner, origin=origin, active=now)

    def note_activity(self, run: Run, now: float) -> None:
        if run.active is None or now - run.active > ACTIVITY_SECONDS:
            self.lock(run.id)
            self._sql.run("UPDATE runs SET active = ? WHERE id = ?", now, run.id)

    def set_message_exposed(self, run: str, exposed: bool) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET message_exposed = ? WHERE id = ?", int(exposed), run)

    def revoke(self, run: str) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET revoked = 1 WHERE id = ?", run)
        self._sql.run("DELETE FROM approved_tools WHERE run = ?", run)

    def expose(self, run: str) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET exposed = 1 WHERE id = ?", run)

    def set_stopped(self, run: str, stopped: bool) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET stopped = ? WHERE id = ?", int(stopped), run)

    def set_current(self, run: str, plan: str) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET current_plan = ? WHERE id = ?", plan, run)

    def set_backing(self, run: str, plan: str | None) -> None:
        self.lock(run)
        self._sql.run("UPDATE runs SET backing_plan = ? WHERE id = ?", plan, run)

    def approve_tool(self, run: str, tool: str) -> None:
        self.lock(run)
        self._sql.run("INSERT INTO approved_tools (run, tool) VALUES (?, ?) ON CONFLICT DO NOTHING", run, tool)

    @cached
    def approved_tools(self, run: str) -> list[str]:
        return [tool for (tool,) in self._sql.rows("SELECT tool FROM approved_tools WHERE run = ?", run)]

    def tool_is_approved(self, run: str, tool: str) -> bool:
        return tool in self.approved_tools(run)
