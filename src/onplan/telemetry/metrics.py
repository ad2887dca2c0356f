"""Counts events for `/metrics`. Each function does nothing until `start`, which only `onplan serve` calls.

A label is a name from the config or one of a fixed set. No tool, agent, user or tenant is one, so that callers cannot
add series.
"""

import os
from typing import TYPE_CHECKING
from weakref import WeakSet

from onplan.core.decision import Decision, Unenforced
from onplan.core.errors import StoreError
from onplan.telemetry.suppress_errors import suppress_errors

if TYPE_CHECKING:
    from onplan.telemetry.prometheus import Meters

WORKERS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_meters: "Meters | None" = None
_counted: WeakSet[StoreError] = WeakSet()


def start() -> "Meters":
    """With several workers, call it in each of them, after PROMETHEUS_MULTIPROC_DIR is set."""
    global _meters
    from onplan.telemetry.prometheus import Meters

    _meters = _meters or Meters(os.environ.get(WORKERS_FOLDER))
    return _meters


def decided(server: str | None, decision: Decision, seconds: float, unenforced: tuple[Unenforced, ...] = ()) -> None:
    """`server` becomes a label, so it must be a name from the config."""
    if _meters:
        _meters.decisions.append(((decision.action, decision.reason, server or ""), seconds))
        for each in unenforced:
            _meters.unenforced.append(((f"would_{each.action}", each.rule), 0))


def ended(server: str | None, status: str, seconds: float) -> None:
    if _meters:
        _meters.outcomes.append(((server or "", status), seconds))


@suppress_errors
def rejected(status: int) -> None:
    if _meters:
        _meters.rejected.labels(status).inc()


@suppress_errors
def database_failed(error: StoreError) -> None:
    """One error counts once, however many layers it passes through."""
    if _meters and error not in _counted:
        _counted.add(error)
        _meters.database_errors.inc()


@suppress_errors
def worker_died(pid: int) -> None:
    """Removes a dead worker's gauges. What it counted stays in the totals. The workers' parent calls this."""
    if folder := os.environ.get(WORKERS_FOLDER):
        from prometheus_client.multiprocess import mark_process_dead

        mark_process_dead(pid, folder)  # type: ignore[no-untyped-call]
