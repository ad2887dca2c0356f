"""One text under search, and the bound on the work that its candidates may cause."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

Span = tuple[int, int]

# Work is counted in steps of a few microseconds. All detectors share them. A long list of ordinary rows can have
# a candidate in each, and must fit.
_FREE_STEPS, _FEW_STEPS, _BYTES_PER_STEP = 100_000, 1000, 2000
CHECK_STEPS = 3
# The most that RE2 may keep of one pattern's states. With its default of 8 MB, a varied text has it build them anew.
_RE2_BYTES = 32 << 20

LINE_BREAK = r"\\[nrt]"
"""A line break or a tab as JSON writes it. Its letter is no part of the next word."""
_WORD_BREAK = rf"{LINE_BREAK}|%[0237][0-9A-F]|[^\w\\-]"
BEFORE_A_KEY = rf"(?:^|{_WORD_BREAK})_{{0,2}}"
"""A key must begin a word, since base64 holds any short text by chance. `%20` is a URL's space, and `_` Markdown's."""
_BEFORE_A_KEY = rf"(?!://)(?:{_WORD_BREAK})?_{{0,2}}".encode()
_COLOUR = rb"(?:\x1b|\\u001b)\[[0-9;]{0,24}m"
_SAMPLE_BYTES, _SAMPLE_CODES = 10_000, 50


def compile_anew(pattern: str, *, longest: bool = False) -> Any:
    """The RE2 pattern, for bytes. With no groups to fill, RE2 needs only its fastest engine."""
    import re2  # loaded on use, since a hook starts anew for each call

    options = re2.Options()
    options.encoding, options.never_capture = re2.Options.Encoding.LATIN1, True
    options.log_errors, options.max_mem, options.longest_match = False, _RE2_BYTES, longest
    return re2.compile(pattern.encode(), options)


compiled = lru_cache(maxsize=64)(compile_anew)


def _without_colours(data: bytes) -> bytes:
    """Puts spaces in place of a terminal's colour codes, whose last letter would join the next word."""
    if not _has_colours(data):
        return data
    # A log repeats a few codes, and replacing each of them at once is several times faster.
    for code in set(re.findall(_COLOUR, data[:_SAMPLE_BYTES])[:_SAMPLE_CODES]):
        data = data.replace(code, b" " * len(code))
    return re.sub(_COLOUR, lambda code: b" " * len(code[0]), data) if _has_colours(data) else data


def _has_colours(data: bytes) -> bool:
    return b"\x1b" in data or b"\\u001b[" in data


class Search:
    """`data` is UTF-8, as plain text or as JSON. Once the steps are spent, each candidate counts as a find."""

    def __init__(self, data: bytes, *, is_quick: bool = False) -> None:
        """`is_quick` gives far fewer steps, for a text of any size that is searched on the event loop."""
        self.data = _without_colours(data)
        self._steps_left = (_FEW_STEPS if is_quick else _FREE_STEPS) + len(data) // _BYTES_PER_STEP

    def spend(self, steps: int = 1) -> bool:
        """Whether there was room for that much work."""
        self._steps_left -= steps
        return self._steps_left >= 0

    def refund(self, steps: int) -> None:
        self._steps_left += steps

    @property
    def is_spent(self) -> bool:
        return self._steps_left < 0

    def candidates(self, pattern: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
        return (found.span() for found in compiled(pattern).finditer(self.data, start, end))

    def start_of_key(self, position: int) -> int:
        """Where a candidate's own text starts, after what `BEFORE_A_KEY` has matched at `position`."""
        lead = re.compile(_BEFORE_A_KEY).match(self.data, position)
        return lead.end() if lead else position

    def before(self, position: int, size: int) -> bytes:
        return self.data[max(position - size, 0) : position]
