"""The search that `audit list` and `audit export` share, and the table of what it finds."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Literal

import typer

from onplan.admin import record_words, retention, search_log
from onplan.admin.search_log import STATUSES, Row, Unsearched
from onplan.cli.terminal import compact, print_entries, progress_bar, say
from onplan.core.hold_words import REASONS
from onplan.core.text import lookalikes
from onplan.core.text.wording import counted
from onplan.mediator.admission import run_names
from onplan.mediator.state.installation import Installation
from onplan.store.index import RANGES, AuditIndex, IndexReader, Search, SearchError
from onplan.store.tables.records import ALTERED, Record

Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SEARCH]...", help="Words, addresses or file names that must all be there. Each is exact."),
]
Run = Annotated[str | None, typer.Option(help="Only this run's.")]
Tool = Annotated[str | None, typer.Option(help="Only this tool's.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent's.")]
User = Annotated[str | None, typer.Option(help="Only this user's.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]
Action = Annotated[
    Literal["allow", "hold", "block", "would_hold", "would_block"] | None,
    typer.Option(help="Only these decisions. The last two are calls that `enforce: false` or `observe` let run."),
]
Status = Annotated[
    Literal["ok", "error", "unknown", "not_sent", "no_outcome"] | None, typer.Option(help="Only calls that ended so.")
]
Kind = Annotated[str | None, typer.Option(help="Only plan, decision, outcome, answer, transport...")]
Incomplete = Annotated[bool, typer.Option("--incomplete", help="Only records with shortened or masked text.")]
From = Annotated[str | None, typer.Option("--from", help="From this local time on, such as 14:30 or 2026-03-01T14:30.")]
To = Annotated[str | None, typer.Option("--to", help="Before this time. A date alone is its first moment.")]
Last = Annotated[
    Literal["hour", "day", "week", "month"] | None, typer.Option(help="Only the last hour, 24 hours, 7 or 30 days.")
]

_DETAIL_CHARS = 120
_PROGRESS_SECONDS = 1


def search_of(
    words: list[str] | None,
    filters: dict[str, str | None],
    times: tuple[str | None, str | None, str | None],
    *,
    incomplete: bool,
) -> Search:
    """An argument that the shell kept together is one exact text, unless it has double quotes of its own."""
    pieces = [f'"{each}"' if len(each.split()) > 1 and '"' not in each else each for each in words or ()]
    start, end, last = times
    first, final = search_log.time_of(start, "--from"), search_log.time_of(end, "--to")
    if search_log.backwards(first, final):
        raise SearchError("--to must be later than --from. For one whole day, give the next day as --to.")
    given = {name: value for name, value in filters.items() if value} | ({"incomplete": "yes"} if incomplete else {})
    search = Search(given, " ".join(pieces).strip(), start=first, end=final)
    search.terms()
    return search.ending_at(time.time(), RANGES[last]) if last else search


def run_id(installation: Installation, name: str | None) -> str | None:
    with installation.store.read() as tx:
        return found.id if name and (found := run_names.find_any(tx, name, lambda _: True)) else name


@contextmanager
def indexed(
    installation: Installation, is_enough: Callable[[IndexReader], bool] = lambda _: False
) -> Iterator[IndexReader]:
    """Brings the index up to date, newest records first, or stops as soon as it has enough."""
    with closing(AuditIndex(installation.config.state_dir, installation.store)) as index:
        with index.read():  # makes the file, which then notes how far retention has come
            pass
        retention.clear_index(installation)
        size = installation.store.log_size()
        with progress_bar("Indexing the log", size) as reached:
            while not index.catch_up(_PROGRESS_SECONDS, size):
                with index.read() as reader:
                    if is_enough(reader):
                        break
                    reached(size - reader.missing())
        index.close()
        with index.read() as reader:
            yield reader


def print_rows(rows: list[Row], search: Search) -> None:
    headings = ("id", "time", "kind", "tool", "action", "outcome", "reason")
    print_entries(headings, (_entry(row, search) for row in rows))
    for record in (record for row in rows for record in row if record and record.altered):
        say(f"Record {record.id}: {ALTERED}", "red")


def what_may_hide(unsearched: Unsearched) -> Iterator[str]:
    if unsearched.incomplete:
        yield (
            f"A match may hide in {counted(unsearched.incomplete, 'row')} with shortened or masked text. "
            "To list such rows, give --incomplete in place of the search."
        )
    if unsearched.pruned:
        yield (
            f"Retention has dropped the content of the oldest {counted(unsearched.pruned, 'record')}, "
            "which no search can find. To list them, give only --kind dropped."
        )


def _entry(row: Row, search: Search) -> tuple[tuple[object, ...], tuple[str, str]]:
    """A row's cells, and the notes below them: who made the call, and its details."""
    record, outcome = row.record, row.outcome or row.record
    shown = {
        name: getattr(record, name)
        for name in ("label", "args", "goal", "approval", "by", "through", "event", "detail")
    }
    shown = {"masked": outcome.masked or None, **shown}
    if record.kind == "answer" and row.related:
        shown |= {"approval": None, "by": None, "through": None, "args": row.related.args}
    elif record.kind == "decision":  # the hold's state at that moment would pass for its state now
        shown["approval"] = None
    detail = " ".join(f"{name}={compact(value)}" for name, value in shown.items() if value is not None)
    whole = detail
    detail = detail if len(detail) <= _DETAIL_CHARS else f"{detail[:_DETAIL_CHARS]}..."
    if around := search_log.excerpt(record, search):
        detail = f"{detail} Found in: {compact(around)}"
    detail += lookalikes.note_on(f"{whole} {around or ''}")
    status = STATUSES.get(outcome.status or "", outcome.status) or (STATUSES["no_outcome"] if row.ran else None)
    reason = REASONS.get(record.reason, record.reason)  # type: ignore[call-overload]
    status = status or search_log.answer_to(row) or (record.answer and search_log.in_brief(record))
    cells = (
        record.id,
        record.time.astimezone().isoformat(" ", "seconds") if record.time.timestamp() else None,
        f"{record.kind} (ALTERED)" if any(each and each.altered for each in row) else record.kind,
        record.tool or record.server,
        (record.verdict or "").replace("_", " "),
        f"{status} ({outcome.error_class})" if outcome.error_class else status,
        f"{reason}; {record_words.unenforced(record)}" if record.unenforced else reason,
    )
    return cells, (_who(record), detail)


def _who(record: Record) -> str:
    named = (("", record.agent), ("for ", record.user), ("of ", record.tenant), ("in ", record.run))
    return " ".join(f"{word}{name}" for word, name in named if name)
