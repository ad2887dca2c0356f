"""Finds allowed calls that never got an outcome, as when their process was killed, and marks them as unknown.

It follows the log, so that a call itself pays little for it.
"""

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial

import msgspec

from onplan.mediator.installation import Installation
from onplan.store import Transaction
from onplan.store.log import Entry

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


class _Swept(msgspec.Struct):
    through: int = 0
    open: dict[str, tuple[float, int]] = {}
    """When each call is overdue, and its latest record."""

    def overdue(self, now: float) -> list[str]:
        return [request_id for request_id, (due, _) in self.open.items() if due < now]


_decode = msgspec.json.Decoder(_Call).decode


def sweep(home: Installation, goes_on: Callable[[], bool]) -> None:
    """It blocks. Any number of processes may do it at once."""
    stored, size = home.store.peek(lambda tx: (tx.marks.get("swept"), tx.log.size()))
    swept = msgspec.json.decode(stored or "{}", type=_Swept)
    if swept.through == size and not swept.overdue(time.time()):
        return
    with home.store.read() as tx:
        while goes_on() and (piece := tx.log.piece(swept.through + 1, size)):
            _follow(home, swept, piece)
    if goes_on():
        home.store.write(partial(_mark, home, stored=stored, swept=swept)).result()


def _follow(home: Installation, swept: _Swept, entries: Iterable[Entry]) -> None:
    # Most calls end within the same piece, and need no deadline.
    begun: dict[str, tuple[_Call, int]] = {}
    for entry in entries:
        swept.through = entry.id
        try:
            call = _decode(entry.body)
        except ValueError:  # it is about no call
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
        seconds = _TASK_SECONDS if call.kind == "round" else _longest(home, call)
        swept.open[request_id] = call.time.timestamp() + seconds, record_id


def _longest(home: Installation, call: _Call) -> float:
    server = home.config.servers.get(call.server or "")
    if server is None:
        return _UNTIMED_SECONDS
    return server.timeout_for((call.tool or "").removeprefix(f"{call.server}__")) + _SLACK_SECONDS


def _mark(home: Installation, tx: Transaction, stored: str | None, swept: _Swept) -> None:
    if tx.marks.get("swept") != stored:
        return
    if swept.overdue(now := time.time()):
        while piece := tx.log.piece(swept.through + 1, tx.log.size()):
            _follow(home, swept, piece)
    for request_id in swept.overdue(now):
        if (entry := tx.log.get(swept.open.pop(request_id)[1])) and entry.body:
            facts = {name: getattr(_decode(entry.body), name) for name in _FACTS}
            home.record(tx, "outcome", **facts, status="unknown", error_class="no_outcome")
    tx.marks.set("swept", msgspec.json.encode(swept).decode())
