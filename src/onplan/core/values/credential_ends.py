"""Recognises a credential inside any text by its end, so that the credential itself need not be kept.

The end is its last 16, 12 or 8 letters and digits, in lower case. Many credentials begin alike, and few end alike.
All else is left out on both sides, so quoting, line breaks and separators make no difference.
"""

import re
from collections.abc import Callable, Collection, Iterator
from hashlib import blake2b
from urllib.parse import unquote

_WIDTHS = (16, 12, 8)
# A record is written under its run's lock. This many tries take about 15 ms.
_MOST_TRIES = 10_000
_NOT_COMPARED = r"\\[nrt]|[^A-Za-z0-9\\]+|\\"


def digest_of(credential: str) -> str | None:
    """`WIDTH:HEX`. None for a credential that ordinary text would match: a very short one, or a plain word."""
    text = _compared(unquote(credential)) if "%" in credential else _compared(credential)
    width = next((width for width in _WIDTHS if width <= len(text)), None)
    if width is None or (width < _WIDTHS[0] and credential.isalpha() and credential[1:].islower()):
        return None
    return f"{width}:{_digest(text[-width:]).hex()}"


def readings(text: str) -> set[bytes]:
    """The text as it is compared: as it stands, and with percent-encoding undone once and twice."""
    once = unquote(text)
    return {_compared(each) for each in {text, once, unquote(once)}}


def digests_in(reading: bytes, width: int) -> Iterator[bytes]:
    """The digest of each stretch that could be the end of a credential."""
    return (_digest(reading[start : start + width]) for start in range(len(reading) - width + 1))


class Finder:
    """Finds known credentials in the texts of one record. `is_known` is given a digest."""

    def __init__(self, widths: Collection[int], is_known: Callable[[bytes], bool]) -> None:
        self._widths, self._is_known, self._tries_left = widths, is_known, _MOST_TRIES

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """A span is a credential's end, widened to whole runs of letters and digits. It never covers a space."""
        for word in re.finditer(r"\S{8,}", text):
            compared, starts = b"", list[int]()
            for run in re.compile(r"[A-Za-z0-9]+").finditer(text, *word.span()):
                compared += run[0].lower().encode()
                starts += [run.start()] * len(run[0])
                for width in (each for each in self._widths if each <= len(compared)):
                    if self._tries_left == 0:
                        return
                    self._tries_left -= 1
                    if self._is_known(_digest(compared[-width:])):
                        yield starts[-width], run.end()


def _compared(text: str) -> bytes:
    return re.sub(_NOT_COMPARED, "", text).lower().encode()


def _digest(end: bytes) -> bytes:
    return blake2b(end, digest_size=8).digest()
