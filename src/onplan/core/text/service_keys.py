"""Finds the keys of services by their exact formats, which `hatch_build.py` takes from the Kingfisher secret scanner.

All formats together take longer to compile than a hook can spare. So a text is searched for how keys start, and a
format is compiled once its start turns up.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.scanning import STRETCH
from onplan.core.text.search import BEFORE_A_KEY, CHECK_STEPS, Search, Span, compile_anew, compiled
from onplan.core.text.service_key_formats import FORMATS

# A key's head is its first characters. Every start has that many.
_HEAD_CHARS = 3
_SHORTEST, _LONGEST = 16, 4096
_CHAR = r"[\w+/=.~:-]"
_WORD = re.compile(f"{_CHAR}+".encode())
_LONG_RUN = LazyRegex(rf"(?a){_CHAR}{_CHAR}{{{_SHORTEST - 1},}}+")
_LONG_WORD = LazyRegex(rf"(?a){BEFORE_A_KEY}(?=(\w..){_CHAR}{{{_SHORTEST - _HEAD_CHARS}}})")
_LONG_PIECE = LazyRegex(r"[A-Za-z0-9]{10,100}")
_WORDS = LazyRegex(r"(?:(?:[A-Z]?[a-z]{2,}+)++|[A-Z]*+)\d*+")
# A long list may have a word such as `patient_reference` in each row. After this many misses of one head, RE2 is
# given that head's whole formats. That is done for a few heads only, since many formats together would make it slow.
_MISSES, _COMMON_HEADS = 50, 6


def may_be_in(text: str) -> bool:
    """False for a short text in which no long word starts as a key does."""
    if not _SHORTEST <= len(text) <= STRETCH:
        return len(text) > STRETCH
    if "\x1b" in text or "\\u001b" in text:
        return True
    for run in _LONG_RUN.finditer(text):
        for word in _LONG_WORD.finditer(text, max(run.start() - 1, 0), run.end()):
            formats = _formats_by_head().get(word[1])
            if formats and any(text.startswith(starts, word.end()) for starts, _ in formats):
                return True
    return False


def in_text(text: str) -> list[Span]:
    return list(find(Search(text.encode("ascii", "replace")))) if may_be_in(text) else []


def find(search: Search, position: int = 0) -> Iterator[Span]:
    data, misses, common = search.data, Counter[str](), frozenset[str]()
    while found := compiled(candidates(common)).search(data, position):
        start = search.start_of_key(found.start())
        word = run[0] if (run := _WORD.match(data, start, start + _LONGEST)) else b""
        head, end = word[:_HEAD_CHARS].decode(), start + _size_of_key(word)
        position = max(end, found.end() if head in common else start + 1)
        if not search.spend(1 + CHECK_STEPS + len(word) // 500):
            position = max(position, start + len(word))
            yield start, start + len(word)
        elif end == start:
            misses[head] += 1
            if misses[head] == _MISSES and len(common) < _COMMON_HEADS:
                common |= {head}
        elif _stands_alone(data, start, end) and _is_generated(data[start:end].decode()):
            yield start, start + len(data[start:end].rstrip(b"._"))


@cache
def _formats_by_head() -> dict[str, list[tuple[tuple[str, ...], str]]]:
    formats: dict[str, list[tuple[tuple[str, ...], str]]] = {}
    for _, starts, pattern in FORMATS:
        for head in {start[:_HEAD_CHARS] for start in starts}:
            formats.setdefault(head, []).append((starts, pattern))
    return formats


@lru_cache(maxsize=16)
def candidates(common: frozenset[str] = frozenset()) -> str:
    """The RE2 pattern for the start of any key, but for the whole key where its head is in `common`."""
    starts = sorted({start for _, starts, _ in FORMATS for start in starts if start[:_HEAD_CHARS] not in common})
    # Three letters also start ordinary words, as `pat` does in `path/to/file`.
    any_start = "|".join(re.escape(each) + r"[\w-]{6}" * (len(each) == 3 and each.isalnum()) for each in starts)
    whole = "".join(f"|{pattern}" for head in sorted(common) for _, pattern in _formats_by_head().get(head, ()))
    return f"{BEFORE_A_KEY}(?:(?:{any_start}){_CHAR}{{8}}{whole})"


@cache
def _format(pattern: str) -> Any:
    return compile_anew(pattern, longest=True)


def _size_of_key(word: bytes) -> int:
    """The size of the longest key that the word starts with, or 0."""
    text = word.decode()
    keys = (
        _format(pattern).match(word)
        for starts, pattern in _formats_by_head().get(text[:_HEAD_CHARS], ())
        if text.startswith(starts)
    )
    return max((key.end() for key in keys if key), default=0)


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    """Whether it is neither the start of a longer word nor a stretch of base64."""
    before, after = data[max(start - 1, 0) : start], data[end : end + 3].lstrip(b"_")[:1]
    if after.isalnum() or end - start < _SHORTEST:
        return False
    return {before, after}.isdisjoint((b"+", b"/")) or not data[start : start + _SHORTEST].isalnum()


def _is_generated(key: str) -> bool:
    """False for a name that fits a format, as `polar_at_the_south_of_the_map` does, and for a run of one letter."""
    return any(
        not _WORDS.fullmatch(piece) and max(map(piece.count, set(piece))) < 0.4 * len(piece)
        for piece in _LONG_PIECE.findall(key)
    )
