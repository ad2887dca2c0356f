"""The digest of a call's arguments: SHA-256 of their RFC 8785 form, with a rule for integers that no double holds.

Libraries for the RFC refuse or round such integers, so the form is written here.
"""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from hashlib import sha256
from json import JSONEncoder

from onplan.core.limits import MAX_DEPTH

_LARGEST_SAFE_INTEGER = 2**53 - 1
_quoted = JSONEncoder(ensure_ascii=False).encode


def digest_of(arguments: object) -> str:
    """None counts as `{}`. Raises ValueError for all but an object of JSON values, and for half a surrogate pair."""
    if not isinstance(arguments, Mapping | None):
        raise ValueError("the arguments are not an object")
    hashed = sha256()
    for piece in _pieces(arguments or {}, MAX_DEPTH):
        hashed.update(piece.encode())
    return hashed.hexdigest()


def _pieces(value: object, levels: int) -> Iterator[str]:
    if value is None or isinstance(value, str | bool):
        yield _quoted(value)
    elif isinstance(value, int):
        # The `n` keeps a big integer apart from the double that a parser would round it to.
        yield f"{value:d}" if abs(value) <= _LARGEST_SAFE_INTEGER else f"{value:d}n"
    elif isinstance(value, float):
        yield _double(value)
    elif levels and isinstance(value, list | tuple):
        yield "["
        for place, item in enumerate(value):
            yield "," if place else ""
            yield from _pieces(item, levels - 1)
        yield "]"
    elif levels and isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        yield "{"
        for place, key in enumerate(sorted(value, key=lambda key: key.encode("utf-16-be"))):
            yield f"{',' if place else ''}{_quoted(key)}:"
            yield from _pieces(value[key], levels - 1)
        yield "}"
    else:
        raise ValueError("a value is not JSON, or is nested too deeply")


def _double(value: float) -> str:
    """As ECMAScript writes it (RFC 8785, section 3.2.2.3). `repr` has the same digits in another layout."""
    if not math.isfinite(value):
        raise ValueError("NaN and infinity are not JSON numbers")
    if value == 0:
        return "0"
    shortest = Decimal(float.__repr__(value).removesuffix(".0"))
    return format(shortest, "f" if 1e-6 <= abs(value) < 1e21 else "e")
