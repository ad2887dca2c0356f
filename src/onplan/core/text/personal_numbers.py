"""Card numbers and national ids in a text that is to be recorded, logged or shown."""

from collections.abc import Iterator

from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.scanning import STRETCH
from onplan.core.text.search import Search, compiled

# What every such number has. It is tried only where a word's digits start, which leaves out most hashes.
_SIGN = LazyRegex(
    r"\d(?:(?<![\d.]\d)(?:[ .+\u00a0\u202f\u2013-]?\d){6}(?:(?:[ .\u00a0\u202f\u2013-]?\d){2}|\d?-?[A-Z]\b)"
    r"|(?<=[A-Z]\d)(?:\d{5}[HM]|\d[A-Z]\d\d[A-Z]\d{3})|(?<!\d\d)\d{5}A\d{3})"
)
# The same for RE2, which cannot look behind.
_DIGIT = "(?:[ .+-]|\u00a0|\u202f|\u2013)?[0-9]"
_SIGN_IN_BYTES = rf"\d(?:{_DIGIT}){{6}}(?:(?:{_DIGIT}){{2}}|\d?-?[A-Z])|\d{{6}}[AHM]|\d\d[A-Z]\d\d[A-Z]\d{{3}}"
_NAME_CHARS = 60
_CARD_DIGITS_SHOWN = 4
_ENDS_A_NAME = LazyRegex(r"/|\.[A-Za-z]")


def may_be_in(text: str) -> bool:
    """False for a short text that has no such number."""
    return len(text) > STRETCH or _SIGN.search(text) is not None


def may_be_in_long(data: bytes) -> bool:
    """False for UTF-8 that has no such number. This one pass often saves that of each detector."""
    return compiled(_SIGN_IN_BYTES).search(data) is not None


def in_text(text: str, name: str = "") -> list[tuple[int, int]]:
    """The spans to mask, which leave a card's last four digits. `name` is the name of the field that holds the text."""
    if not may_be_in(text):
        return []
    from onplan.core.text import cards, national_ids

    lead = f"{''.join(each for each in name[-_NAME_CHARS:] if not each.isdigit())}: " if name else ""
    search = Search((lead + text).encode(errors="replace"))
    spans = [(start, end - _CARD_DIGITS_SHOWN) for start, end in cards.find(search)] + list(national_ids.find(search))
    return [(start - len(lead), end - len(lead)) for start, end in _in_characters(search.data, sorted(spans))]


def in_call(text: str, name: str = "") -> list[tuple[int, int]]:
    """As `in_text`, without the numbers that are a part of a path or of a host's name."""
    return [
        (start, end)
        for start, end in in_text(text, name)
        if text[start - 1 : start] != "/" and not _ENDS_A_NAME.match(text[end : end + 7].lstrip("0123456789"))
    ]


def _in_characters(data: bytes, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    position = characters = 0
    for start, end in spans:
        characters += len(data[position:start].decode())
        position = start
        yield characters, characters + len(data[start:end].decode())
