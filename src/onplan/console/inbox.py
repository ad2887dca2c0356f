"""The inbox, and one hold's own page."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from onplan.admin.search_log import Row, with_related
from onplan.console import standing
from onplan.console.card import IN_THE_INBOX, ON_ITS_OWN_PAGE, Card, card_of, why_denial_stands
from onplan.console.page_context import PageContext
from onplan.console.servers import definition_view
from onplan.console.waiting import waiting_for
from onplan.core.holds import Hold
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_NAME_CHARS
from onplan.mediator.admission.waiting_list import HoldFilter, Task, by_run, task_of
from onplan.mediator.state import declined, pinning
from onplan.store.tables.records import Record

_CARDS = 20
_CARDS_OF_OTHERS = 5
_ANSWERS = 5
_STANDING = 3
_DEFINITIONS = 3
_CHOICES = 12


@dataclass(frozen=True, slots=True)
class RunGroup:
    """The cards of one run on one page."""

    cards: list[Card]
    total: int
    """How many of the run's holds the list has on all its pages."""
    task: Task | None


@dataclass(frozen=True, slots=True)
class Listing:
    """One page of a list of holds."""

    groups: list[RunGroup]
    total: int
    skip: int
    next_skip: int | None


@dataclass(frozen=True, slots=True)
class Choice:
    """A value to filter by."""

    value: str
    label: str
    count: int


def inbox(page: PageContext) -> JsonObject:
    waiting = waiting_for(page.installation, page.tx, page.viewer, page.now)
    wanted = HoldFilter(*(page.query.get(name) for name in HoldFilter.__struct_fields__))
    own, others = wanted.apply(waiting.own), wanted.apply(waiting.others)
    approvals = page.tx.standing.in_force(page.viewer.tenant)
    return {
        "own": _listing(page, own, "skip", _CARDS),
        "others": _listing(page, others, "others", _CARDS_OF_OTHERS),
        "filters": wanted.given,
        "choices": _choices(page, own + others),
        "changes": _changes(page, [] if wanted.given else waiting.servers),
        "standing": standing.in_words(page, approvals[::-1][:_STANDING]),
        "standing_total": len(approvals),
        "answers": _answers(page),
    }


def hold_page(page: PageContext) -> JsonObject:
    hold_id = page.query.get("id", "")
    if hold_id and not page.tx.holds.without_args(hold_id, page.now) and (history := page.find(20, hold_id=hold_id)):
        return {"id": hold_id, "card": None, "history": history[::-1]}
    hold = page.viewer.hold(page.tx, hold_id, page.now)
    return {
        "id": hold.id,
        "card": card_of(page, hold, ON_ITS_OWN_PAGE, reveal="reveal" in page.query),
        "task": task_of(page.installation, page.tx, hold.run),
        "history": page.find(20, hold_id=hold.id)[::-1],
    }


def _listing(page: PageContext, summaries: list[Hold], skip_name: str, most: int) -> Listing:
    runs = by_run(summaries)
    skip = min(page.number(skip_name, 0), max(len(summaries) - 1, 0) // most * most)
    shown = islice((hold for holds in runs.values() for hold in holds), skip, skip + most)
    groups = [
        RunGroup(
            [card_of(page, page.viewer.hold(page.tx, hold.id, page.now), IN_THE_INBOX) for hold in holds],
            len(runs[run]),
            task_of(page.installation, page.tx, run),
        )
        for run, holds in by_run(shown).items()
    ]
    return Listing(groups, len(summaries), skip, skip + most if len(summaries) > skip + most else None)


def _choices(page: PageContext, summaries: list[Hold]) -> dict[str, list[Choice]]:
    """For each filter that would narrow the list, its commonest values."""

    def label(name: str, value: str) -> str:
        task = task_of(page.installation, page.tx, value) if name == "run" else None
        return task.goal if task else value

    counts = {name: Counter(getattr(hold, name) for hold in summaries) for name in HoldFilter.__struct_fields__}
    return {
        name: [
            Choice(value, label(name, value), count)
            for value, count in values.most_common(_CHOICES)
            if len(value) <= MAX_NAME_CHARS  # a resource's address may be too long for a link
        ]
        for name, values in counts.items()
        if len(values) > 1
    }


def _changes(page: PageContext, servers: list[str]) -> list[JsonObject]:
    changes = declined.unanswered(page.tx, pinning.waiting(page.installation.config, page.tx)) if servers else []
    own = {server: [change for change in changes if change.server == server] for server in servers}
    return [
        {"server": name, "shown": list(map(definition_view, each[:_DEFINITIONS])), "total": len(each)}
        for name, each in own.items()
    ]


def _answers(page: PageContext) -> list[tuple[Record, Record | None, bool]]:
    """The latest answers, each with its call, and whether it is a denial that the viewer can take back."""
    answers, seen = [], set()
    for record in page.find(_ANSWERS, kind="answer"):
        is_latest_denial = record.answer == "deny" and record.hold_id not in seen
        hold = page.tx.holds.without_args(record.hold_id or "", page.now) if is_latest_denial else None
        call = with_related(page.tx, page.index, Row(record)).related
        answers.append((record, call, hold is not None and why_denial_stands(page, hold) is None))
        seen.add(record.hold_id)
    return answers
