"""Finds allowed calls that never got an outcome, as when their process was killed, and records it as unknown.

It reads the audit log in the background, so a call does no bookkeeping for it.
"""

import time
from collections.abc import Callable, Iterable
from datetime import datetime

import msgspec

from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.joining import join_all
from onplan.store.tables.log import LogEntry
from onplan.store.tables.records import record_of

_SLACK_SECONDS = 5
_UNTIMED_SECONDS = 86400
_TASK_SECONDS = 7 * 86400
_FACTS = ("request_id", "run", "agent", "user", "tenant", "server", "tool", "type")


class _Call(msgspec.Struct, kw_only=True):
    time: datetime
    kind: str
    request_id: str
    action: str | None = None
    enforced: bool = True
    run: str | None = None
    agent: str | None = None
    user: str | None = None
    tenant: str | None = None
    server: str | None = None
    tool: str | None = None
    type: str | None = None


class _Progress(msgspec.Struct):
    through: int = 0  # the id of the last record that was read
    open: dict[str, tuple[float, int]] = {}
    """For each call without an outcome, by request id: when it is overdue, and the id of its latest record."""


_decode = msgspec.json.Decoder(_Call).decode


class Sweeper:
    """Gives overdue calls their outcome. Any number of processes may sweep at once.

    The clock may be wrong, either now or in a call's record. So a call is overdue only once this process has watched
    it for its whole time-out, or once the store's confirmed time (see `tables.clock`) is past its deadline.
    """

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._watched: dict[int, float] = {}
        """For the latest record of each open call, when the watch ends by the monotonic clock."""

    def sweep(self, confirmed_time: float, keep_going: Callable[[], bool]) -> None:
        """Reads the new records, and writes the outcomes that are due. It blocks."""
        store = self._installation.store
        stored, size = store.peek(lambda tx: (tx.metadata.get("swept"), tx.log.size()))
        swept = msgspec.json.decode(stored or "{}", type=_Progress)
        has_grown = swept.through != size
        if has_grown or any(record not in self._watched for _, record in swept.open.values()):
            with store.read() as tx:
                while keep_going() and (batch := tx.log.batch(swept.through + 1, size)):
                    self._follow(swept, batch)
                self._watched = {record: self._watch(tx, record, due) for due, record in swept.open.values()}
        now = time.monotonic()
        overdue = {record for due, record in swept.open.values() if due < confirmed_time or self._watched[record] < now}
        if (has_grown or overdue) and keep_going():
            store.write(lambda tx: self._record_overdue(tx, stored, swept, overdue)).result()

    def _watch(self, tx: Transaction, record: int, due: float) -> float:
        if record in self._watched:
            return self._watched[record]
        entry = tx.log.get(record)
        return time.monotonic() + (due - record_of(entry).time.timestamp() if entry and entry.body else 0)

    def _follow(self, swept: _Progress, entries: Iterable[LogEntry]) -> None:
        # Most calls end within the same batch, and need no deadline.
        begun: dict[str, tuple[_Call, int]] = {}
        for entry in entries:
            swept.through = entry.id
            try:
                call = _decode(entry.body)
            except ValueError:  # the record is not about a call
                continue
            if call.kind == "outcome":
                begun.pop(call.request_id, None)
                swept.open.pop(call.request_id, None)
            elif call.kind == "decision":
                if call.type != "sampling" and (call.action == "allow" or not call.enforced):
                    begun[call.request_id] = call, entry.id
            elif call.kind == "round" and (call.request_id in begun or call.request_id in swept.open):
                begun[call.request_id] = call, entry.id
        for request_id, (call, record_id) in begun.items():
            seconds = _TASK_SECONDS if call.kind == "round" else self._timeout_of(call)
            swept.open[request_id] = call.time.timestamp() + seconds, record_id

    def _timeout_of(self, call: _Call) -> float:
        server = self._installation.config.servers.get(call.server or "")
        if server is None:
            return _UNTIMED_SECONDS
        return server.timeout_for((call.tool or "").removeprefix(f"{call.server}__")) + _SLACK_SECONDS

    def _record_overdue(self, tx: Transaction, stored: str | None, swept: _Progress, overdue: set[int]) -> None:
        if tx.metadata.get("swept") != stored:  # another process has swept meanwhile
            return
        swept = _Progress(swept.through, swept.open.copy())  # this work may be undone and run again
        if overdue:
            join_all(tx)  # an outcome may be waiting
        while overdue and (batch := tx.log.batch(swept.through + 1, tx.log.size())):
            self._follow(swept, batch)
        for request_id in [request_id for request_id, (_, record) in swept.open.items() if record in overdue]:
            if (entry := tx.log.get(swept.open.pop(request_id)[1])) and entry.body:
                facts = {name: getattr(_decode(entry.body), name) for name in _FACTS}
                self._installation.record(tx, "outcome", **facts, status="unknown", error_class="no_outcome")
        tx.metadata.set("swept", msgspec.json.encode(swept).decode())
