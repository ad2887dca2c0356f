"""What the console and `onplan runs` share: a run's state and labels, a call's two records, and searching for runs."""

from collections.abc import Callable

from onplan.store import Transaction
from onplan.store.index import Search
from onplan.store.index.blocks import awaits_outcome
from onplan.store.tables.labels import RunLabel
from onplan.store.tables.records import Record, id_of
from onplan.store.tables.runs import Run

Find = Callable[[Search, int], list[Record]]
"""Gives at most so many of the records that match, and that the reader may see, newest first."""

_BATCH = 200
_BATCHES = 10


def state_of(run: Run) -> tuple[str, str]:
    """The run's state as a name, and in words."""
    if run.stopped:
        return "stopped", "stopped"
    return ("exposed", "may have read outside content") if run.exposed else ("clean", "no outside content")


def labels_of(tx: Transaction, run: str) -> list[RunLabel]:
    """The run's labels, oldest first, each with the id of its record."""
    return [each._replace(record=id_of(tx.log, each.record)) for each in tx.labels.with_sources(run)]


def other_half(find: Find, record: Record) -> Record | None:
    """The outcome of a call that was let run, or the decision that an outcome follows."""
    if not (record.request_id and (awaits_outcome(record) or record.kind == "outcome")):
        return None
    kind = "decision" if record.kind == "outcome" else "outcome"
    found = find(Search({"kind": kind, "request_id": record.request_id}), 5)
    return next((each for each in found if kind == "outcome" or awaits_outcome(each)), None)


def runs_matching(find: Find, text: str, last: int, limit: int) -> tuple[list[Record], int | None]:
    """The latest matching record of each run, newest first, and the id from which to look for more.

    One call reads a bounded number of records. So a run with very many matches may also be in the next answer.
    """
    found: dict[str, Record] = {}
    for _ in range(_BATCHES):
        records = find(Search({}, text, last=last), _BATCH + 1)
        for record in records[:_BATCH]:
            if record.run and record.run not in found:
                if len(found) == limit:
                    return list(found.values()), record.id
                found[record.run] = record
        if len(records) <= _BATCH:
            return list(found.values()), None
        last = records[-1].id
    return list(found.values()), last
