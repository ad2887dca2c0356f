"""A run whose row has been cleaned up, as the log tells it. This is for showing it, and no decision reads it."""

from onplan.core.call import Caller
from onplan.mediator.admission import run_names
from onplan.store import Transaction
from onplan.store.index import IndexReader, Search
from onplan.store.tables.records import Record, record_of
from onplan.store.tables.runs import Run


def kept_or_recorded(tx: Transaction, index: IndexReader, run_id: str) -> Run | None:
    """The run with this id, of any tenant. A deleted one is the run of whoever its first record names."""
    if not run_names.may_be_deleted(tx, run_id):
        return tx.runs.get(run_id)
    first = _first(tx, index, run=run_id)
    if first is None or first.agent is None or first.reason == "invalid_token":  # that attempt entered no run
        return None
    exposure = _first(tx, index, run=run_id, kind="exposure")
    return Run(run_id, Caller(first.agent, first.user, first.tenant), exposed=exposure is not None)


def _first(tx: Transaction, index: IndexReader, **filters: str) -> Record | None:
    entries = map(tx.log.get, index.find(Search(filters), 1, oldest_first=True))
    return next((record_of(entry) for entry in entries if entry), None)
