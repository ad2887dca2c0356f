"""The tags and tokens under which a record is indexed."""

from collections.abc import Iterator
from operator import attrgetter

from onplan.core.jsonvalue import Json
from onplan.store.index.search import FILTERS, tag
from onplan.store.index.tokens import parts_of, tokens_of
from onplan.store.tables.records import UNREADABLE, Record

_FIELDS = tuple(name for name in FILTERS if name != "incomplete")
_filtered = attrgetter(*("verdict" if name == "action" else name for name in _FIELDS))
_worded = attrgetter(
    *_FIELDS, "rule", "plan", "goal", "folder", "error_class", "event", "detail", "by", "through", "note"
)
_FAILED = "failed"


def words_of(record: Record) -> tuple[str, str, str]:
    """The record's tags, text and parts of names. Tags have their own column, so no argument can pass for one."""
    tags = [tag(name, value) for name, value in zip(_FIELDS, _filtered(record), strict=True) if value]
    if record.redacted or record.altered or record.kind == UNREADABLE:
        tags.append(tag("incomplete", "yes"))
    message = record.message if record.action != "allow" else None
    failed = _FAILED if record.status == "error" else None
    rules = [each.rule for each in record.unenforced]
    text = tokens_of(
        [*filter(None, (*_worded(record), message, failed)), *rules, *texts_in(record.args), *texts_in(record.steps)]
    )
    return " ".join(tags), " ".join(text), parts_of(text)


def outcome_tokens(status: str | None, error_class: str | None) -> list[str]:
    """The tokens that an outcome can have and its call lack. Its other fields repeat the call's."""
    text = tokens_of(["outcome", _FAILED, status or "", error_class or ""])
    return [tag("kind", "outcome"), tag("status", status or ""), *text, *parts_of(text).split()]


def texts_in(value: Json) -> Iterator[str]:
    """Each key and each value, at any depth."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting.extend((*item, *item.values()))
        elif isinstance(item, list):
            waiting.extend(item)
        elif item is not None:
            yield str(item)
