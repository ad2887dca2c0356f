"""The form in which arguments and steps enter the audit record."""

import math
import re
from collections.abc import Callable

from onplan.core.jsonvalue import Json, encoded
from onplan.core.limits import MAX_AUDIT_STRING_CHARS, MAX_AUDIT_VALUES
from onplan.core.masking import MASK, Masker, is_named_so, names_a_secret

PLACE_NAME_CHARS = 100
_SURELY_UNCUT_BYTES = min(MAX_AUDIT_STRING_CHARS, 2 * MAX_AUDIT_VALUES)
_KEY = re.compile(r'"([^"]*+)(?=":)')


def is_surely_whole(value: Json, masker: Masker) -> bool:
    """Whether a Redactor would change nothing. For most records one look at their JSON shows it."""
    try:
        data = encoded(value)
    except UnicodeEncodeError:
        return False
    if len(data) >= _SURELY_UNCUT_BYTES or b"\\" in data:  # with no escape, each string stands in it as it is
        return False
    text = data.decode()
    return masker.surely_keeps(text) and not ('":' in text and any(map(is_named_so, _KEY.findall(text))))


class Redactor:
    """Use one per record. `changed` then lists each place that differs from the real value."""

    def __init__(self, masker: Masker, *, shorten: bool = True) -> None:
        self._masker = masker
        self._shorten = shorten
        self._values_left = MAX_AUDIT_VALUES if shorten else math.inf
        self.changed: list[str] = []

    def redact(self, value: Json, where: str = "$") -> Json:
        self._values_left -= 1
        if isinstance(value, str):
            return self._text(value, where)
        if isinstance(value, list):
            items: list[Json] = []
            for index, item in enumerate(value):
                if self._values_left <= 0:
                    return [*items, self._cut(len(value) - index, where)]
                items.append(self.redact(item, f"{where}[{index}]"))
            return items
        if isinstance(value, dict):
            fields: dict[str, Json] = {}
            for index, (key, item) in enumerate(value.items()):
                if self._values_left <= 0:
                    return {**fields, "...": self._cut(len(value) - index, where)}
                name = self._text(key, where)
                fields[name] = self._field(key, item, f"{where}.{name[:PLACE_NAME_CHARS]}")
            return fields
        return value

    def _field(self, key: str, value: Json, where: str) -> Json:
        if names_a_secret(key) and value is not None and not isinstance(value, bool):
            self._values_left -= 1
            self.changed.append(where)
            return MASK
        return self.redact(value, where)

    def _text(self, text: str, where: str) -> str:
        # Masked before it is cut, so that no cut leaves the first half of a secret behind.
        shown = self._masker.mask(text)
        if self._shorten and len(shown) > MAX_AUDIT_STRING_CHARS:
            shown = f"{shown[:MAX_AUDIT_STRING_CHARS]}[{len(shown) - MAX_AUDIT_STRING_CHARS} more characters]"
        if shown != text:
            self.changed.append(where)
        return shown

    def _cut(self, count: int, where: str) -> str:
        self.changed.append(where)
        return f"[{count} more]"


def map_values(value: Json, change: Callable[[str], str]) -> Json:
    """Changes text, but not keys."""
    if isinstance(value, dict):
        return {key: map_values(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_values(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
