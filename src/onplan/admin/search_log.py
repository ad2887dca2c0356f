"""What the console and the terminal share of a search: its rows, its times, and what it cannot see."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from onplan.core.jsonvalue import dumps
from onplan.store import Transaction
from onplan.store.index import IndexReader, Search, SearchError, Selection
from onplan.store.index.blocks import awaits_outcome, milliseconds
from onplan.store.index.search import LAST
from onplan.store.index.words import texts_in
from onplan.store.tables.records import DROPPED, Record, record_of

STATUSES = {
    "ok": "succeeded",
    "error": "failed",
    "unknown": "may have run",
    "not_sent": "not sent",
    "no_outcome": "no outcome yet",
}
"""How a call that was let run has ended, in words."""
_SHOWN_CHARS, _AROUND_CHARS, _PLACES_TRIED = 100, 40, 20
_IN_AN_ARGUMENT = re.compile(r"[A-Za-z_]+[:=](?!//)(.+)")
_TIME_OF_DAY = re.compile(r"\d\d?(?::\d\d){1,2}")


class Row(NamedTuple):
    """A call's decision with its latest outcome, or any other record alone."""

    record: Record
    outcome: Record | None = None
    related: Record | None = None
    """From `with_related`: for a held call its latest answer, and for an answer its call."""

    @property
    def ran(self) -> bool:
        return awaits_outcome(self.record)


class Unsearched(NamedTuple):
    """Where a match may hide."""

    incomplete: int
    """The rows within the filters and times whose text is shortened or masked."""
    pruned: int
    """The records of the whole log whose content retention has dropped."""


def rows_of(tx: Transaction, found: Selection, limit: int, last: int = LAST) -> list[Row]:
    """The latest rows, newest first. The index only gives ids: each record is read from the log."""
    rows = []
    for record_id, outcome_id in found.rows(limit, last):
        if entry := tx.log.get(record_id):
            outcome = tx.log.get(outcome_id) if outcome_id else None
            rows.append(Row(record_of(entry), record_of(outcome) if outcome else None))
    return rows


def with_related(tx: Transaction, index: IndexReader, row: Row) -> Row:
    record = row.record
    is_answer = record.kind == "answer"
    if not (record.hold_id and (is_answer or record.verdict == "hold")):
        return row
    wanted = {"kind": "decision"} if is_answer else {"kind": "answer"}
    ids = index.find(Search({"hold_id": record.hold_id, **wanted}), 1, oldest_first=is_answer)
    related = next(map(record_of, filter(None, map(tx.log.get, ids))), None)
    return row._replace(related=related) if related and related.tenant == record.tenant else row


def answer_to(row: Row) -> str | None:
    """What became of a held call, in a few words. The row is from `with_related`."""
    if not (row.record.verdict == "hold" and row.record.hold_id):
        return None
    return in_brief(row.related) if row.related else "not answered"


def in_brief(answer: Record) -> str:
    if answer.answer == "undo":
        return f"denial taken back by {answer.by}"
    more = ", and more must approve" if answer.approval == "pending" else ""
    return f"{'approved' if answer.answer == 'approve' else 'denied'} by {answer.answerer}{more}"


def hint_for(search: Search) -> str | None:
    """Advice for a search that found nothing, if it looks like `to:bob@example.com`."""
    found = next(filter(None, map(_IN_AN_ARGUMENT.fullmatch, search.text.split())), None)
    return f"A search cannot be limited to one argument. Search for {found[1]} alone." if found else None


def excerpt(record: Record, search: Search) -> str | None:
    """The text around a match in the arguments or steps, if it lies beyond the start that a row shows."""
    start = dumps(record.args)[:_SHOWN_CHARS] if record.args else ""
    for term in (term for term in search.terms() if term.piece and not term.is_in(start)):
        pattern = re.compile(re.escape(term.piece), re.IGNORECASE)
        places = (place for text in texts_in([record.steps, record.args]) for place in pattern.finditer(text))
        for place in islice(places, _PLACES_TRIED):
            first, end = max(0, place.start() - _AROUND_CHARS), place.end() + _AROUND_CHARS
            margin = place.string[max(0, place.start() - 3) : place.end() + 3]
            if term.is_in(margin) and term.is_in(around := place.string[first:end]):
                return f"{'...' if first else ''}{around}{'...' if end < len(place.string) else ''}"
    return None


def unsearched(tx: Transaction, index: IndexReader, search: Search) -> Unsearched:
    filters = {**search.filters, "incomplete": "yes"}
    incomplete = index.select(replace(search, filters=filters, text="")).count if search.text else 0
    if search.is_everything or search.filters.get("kind") == DROPPED:
        return Unsearched(incomplete, 0)
    return Unsearched(incomplete, int(tx.metadata.get("dropped") or 0))


def time_of(text: str | None, name: str, *, needs_offset: bool = False) -> int | None:
    """An ISO 8601 time in milliseconds. One without an offset is in this machine's time zone, and `14:30` is today."""
    if not text:
        return None
    if _TIME_OF_DAY.fullmatch(text):
        text = f"{datetime.now().astimezone():%Y-%m-%d}T{'0' * (text[1] == ':')}{text}"
    try:
        at = datetime.fromisoformat(text)
        if at.tzinfo or not needs_offset:
            return milliseconds(at.astimezone())
    except (ValueError, OverflowError):
        pass
    example = (
        "2026-03-01T14:30:00Z" if needs_offset else "14:30, 2026-03-01, 2026-03-01T14:30 or 2026-03-01T14:30+01:00"
    )
    raise SearchError(f"{name} is not a time that onplan can read. Write it as in {example}.")


def backwards(start: int | None, end: int | None) -> bool:
    return start is not None and end is not None and end <= start
