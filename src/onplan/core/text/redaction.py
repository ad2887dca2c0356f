"""The form in which arguments and steps are shown to a person, and enter the audit record."""

import math
from collections.abc import Callable, Iterable

from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.limits import MAX_AUDIT_STRING_CHARS, MAX_AUDIT_VALUES
from onplan.core.text import personal_numbers
from onplan.core.text.masking import MASK, Masker, names_a_secret, sized_mask, with_masks

FindMore = Callable[[str], Iterable[tuple[int, int]]]
"""Gives further spans to mask in a text."""

PLACE_NAME_CHARS = 100
_COMMAND_WORDS, _WORD_CHARS = 20, 50
# How many long texts of one record are searched past where they are cut. This bounds the work for a call with hundreds.
_TEXTS_SEARCHED_PAST_THE_CUT = 10
# Inside an object such as `auth`, these fields say what is done, where and by whom.
NEVER_SECRET = frozenset(
    (
        *("command", "cmd", "args", "argv", "script", "shell", "exec", "run", "sql", "query", "action", "method"),
        *("host", "hostname", "port", "path", "file", "to", "type", "name", "user", "username", "role", "roles"),
        *("scope", "scopes", "permissions"),
        # The constraints of a plan's step, other than those which give the value itself.
        *("min", "max", "total", "max_length", "glob", "regex", "links", "under", "email", "from", "take"),
    )
)


class Redactor:
    """Masks the secrets in a call's values, and leaves all that says what the call does.

    Use one per record. `changed` then lists each place that differs from the real value.
    """

    def __init__(self, masker: Masker, *, shorten: bool = True, find_more: FindMore | None = None) -> None:
        self._masker, self._find_more = masker, find_more
        self._limit = MAX_AUDIT_STRING_CHARS if shorten else None
        self._values_left = MAX_AUDIT_VALUES if shorten else math.inf
        self._long_texts = 0
        self.changed: list[str] = []

    def redact(self, value: Json, where: str = "$", *, is_secret: bool = False) -> Json:
        """`is_secret` says that the value lies under a name such as `password`, at any depth."""
        self._values_left -= 1
        if isinstance(value, str):
            return self._text(value, where, is_secret=is_secret)
        if isinstance(value, list):
            return self._items(value, where, is_secret=is_secret and not _is_command(value))
        if isinstance(value, dict):
            return self._fields(value, where, is_secret=is_secret)
        if is_secret and value is not None and not isinstance(value, bool):
            self.changed.append(where)
            return sized_mask(len(str(value)))
        if _is_long_number(value) and (shown := self._text(str(value), where)) != str(value):
            return shown
        return value

    def _items(self, value: list[Json], where: str, *, is_secret: bool) -> list[Json]:
        items: list[Json] = []
        for index, item in enumerate(value):
            if self._values_left <= 0:
                return [*items, self._cut(len(value) - index, where)]
            items.append(self.redact(item, f"{where}[{index}]", is_secret=is_secret))
        return items

    def _fields(self, value: JsonObject, where: str, *, is_secret: bool) -> JsonObject:
        fields: JsonObject = {}
        for index, (key, item) in enumerate(value.items()):
            if self._values_left <= 0:
                return {**fields, "...": self._cut(len(value) - index, where)}
            name = unused_key(self._text(key, where), fields)
            place, known = f"{where}.{name[:PLACE_NAME_CHARS]}", len(self.changed)
            hides = names_a_secret(key) or (is_secret and key.lower() not in NEVER_SECRET)
            fields[name] = self.redact(item, place, is_secret=hides)
            if hides and len(self.changed) > known:
                self.changed[known:] = [place]
        return fields

    def _text(self, text: str, where: str, *, is_secret: bool = False) -> str:
        self._long_texts += len(text) > MAX_AUDIT_STRING_CHARS
        look_ahead = self._long_texts <= _TEXTS_SEARCHED_PAST_THE_CUT
        shown = self._masker.mask_in_call(
            text, limit=self._limit, look_ahead=look_ahead, is_secret_field=is_secret, name=where
        )
        if self._find_more:
            shown = with_masks(shown, list(self._find_more(shown)), len(shown), None)
        if shown != text:
            self.changed.append(where)
        return shown

    def _cut(self, count: int, where: str) -> str:
        self.changed.append(where)
        return f"[{count} more]"


def _is_long_number(value: Json) -> bool:
    """Whether it is a whole number with as many digits as a card number or a national id."""
    return isinstance(value, int) and 10**8 <= value < 10**19


def unused_key(name: str, fields: JsonObject) -> str:
    """Two keys can be masked alike, and one must not take the other's place."""
    while name in fields:
        name = f"{name} ({len(fields) + 1})"
    return name


def _is_command(items: list[Json]) -> bool:
    """Whether the list is a program with its arguments, such as `["rm", "-rf", "/"]`."""
    from onplan.core.text.secret_spans import reads_as_code

    return reads_as_code(" ".join(item[:_WORD_CHARS] for item in items[:_COMMAND_WORDS] if isinstance(item, str)))


def for_a_log(value: Json, masker: Masker, name: str = "") -> Json:
    """Masks generously, for text that nobody judges: all that lies under a name such as `password` goes."""
    if isinstance(value, dict):
        return {
            masker.mask(key): (
                MASK if names_a_secret(key) and not isinstance(item, bool | None) else for_a_log(item, masker, key)
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [for_a_log(item, masker, name) for item in value]
    if _is_long_number(value) and personal_numbers.in_text(str(value), name):
        return MASK
    return masker.mask(value, name) if isinstance(value, str) else value


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    """Applies `change` to each text and each key in the value."""
    return map_values(value, change, change)


def map_values(value: Json, change: Callable[[str], str], change_key: Callable[[str], str] = lambda key: key) -> Json:
    """Applies `change` to each text in the value. Keys stay as they are, unless `change_key` is given."""
    if isinstance(value, dict):
        fields: JsonObject = {}
        for key, item in value.items():
            fields[unused_key(change_key(key), fields)] = map_values(item, change, change_key)
        return fields
    if isinstance(value, list):
        return [map_values(item, change, change_key) for item in value]
    return change(value) if isinstance(value, str) else value
