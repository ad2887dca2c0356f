"""The constraint keys that judge one value by itself.

Each builder takes the key's operand, or raises ValueError with what the key takes. The test it
returns gives True (holds), False (fails) or None (cannot tell).
"""

import math
from collections.abc import Callable
from fnmatch import fnmatchcase

from onplan.core import links, places
from onplan.core.jsonvalue import Json, digest, is_whole, kind_of, same
from onplan.core.limits import MAX_GLOB_CHARS, MAX_GLOB_CLASSES

Test = Callable[[Json], bool | None]

_NUMBERS = (int, float)


def number(operand: Json) -> int | float:
    if kind_of(operand) != "number" or (isinstance(operand, float) and not math.isfinite(operand)):
        raise ValueError("takes a number")
    result: int | float = operand
    return result


def strings(operand: Json, *, may_be_empty: bool = False) -> list[str]:
    items = [operand] if isinstance(operand, str) else operand
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError("takes a string or a list of strings")
    if not items and not may_be_empty:
        raise ValueError("takes at least one entry")
    return items


def _on(kind: str, test: Test) -> Test:
    return lambda value: test(value) if kind_of(value) == kind else None


def _equals(operand: Json) -> Test:
    if isinstance(operand, str):
        return lambda value: value == operand if isinstance(value, str) else None
    return _on(kind_of(operand), lambda value: same(value, operand))


def _one_of(operand: Json) -> Test:
    if not isinstance(operand, list) or not operand:
        raise ValueError("takes a list with at least one value")
    kinds, digests = set(map(kind_of, operand)), set(map(digest, operand))
    return lambda value: digest(value) in digests if kind_of(value) in kinds else None


def _min(operand: Json) -> Test:
    least = number(operand)
    return lambda value: value >= least if type(value) in _NUMBERS else None


def _max(operand: Json) -> Test:
    most = number(operand)
    return lambda value: value <= most if type(value) in _NUMBERS else None


def _total(operand: Json) -> Test:
    """The sum is judged with the run's history. A negative value would win some of it back."""
    if number(operand) < 0:
        raise ValueError("takes a number from 0 up")
    return _min(0)


def _glob(operand: Json) -> Test:
    globs = strings(operand)
    # Matching takes time in proportion to both the text and these.
    if any(len(glob) > MAX_GLOB_CHARS or glob.count("?") + glob.count("[") > MAX_GLOB_CLASSES for glob in globs):
        raise ValueError(f"takes patterns of at most {MAX_GLOB_CHARS:,} characters, {MAX_GLOB_CLASSES} of them ? or [")
    return _on("string", lambda value: any(fnmatchcase(value, glob) for glob in globs))


def _regex(operand: Json) -> Test:
    import re2  # loaded on use, like SQL, since a hook starts anew for each call

    if not isinstance(operand, str):
        raise ValueError("takes a string")
    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(operand, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:200]
        raise ValueError(f"takes RE2 syntax, with no look-around or back-references ({cause})") from None
    return _on("string", lambda value: pattern.fullmatch(value) is not None)


def _max_length(operand: Json) -> Test:
    if not is_whole(operand) or operand < 0:
        raise ValueError("takes a whole number of characters")
    return lambda value: len(value) <= operand if isinstance(value, str) else None


def _under(operand: Json) -> Test:
    if not all(map(places.is_absolute, strings(operand))):
        raise ValueError("takes an absolute folder, such as /srv/work")
    folders = [places.resolved(folder) for folder in strings(operand)]
    return _on("string", lambda value: places.is_under(value, folders))


def _email(operand: Json) -> Test:
    if any("@" in entry for entry in strings(operand)):
        raise ValueError("takes domains such as example.com; for whole addresses use `one_of`")
    domains = places.Hosts(strings(operand))
    return lambda value: domains.has_address(value) if isinstance(value, str) else None


def _links(operand: Json) -> Test:
    hosts = places.Hosts(strings(operand, may_be_empty=True))
    return _on("string", lambda value: links.all_point_to(value, hosts))


def _host(operand: Json) -> Test:
    hosts = places.Hosts(strings(operand))
    return _on("string", lambda value: hosts.has(*found) if (found := places.url_host(value)) else None)


def _sql(operand: Json) -> Test:
    from onplan.core.sql.query import sql_test

    return sql_test(operand)


# In the order they run: cheap ones first.
BUILDERS: dict[str, Callable[[Json], Test]] = {
    "equals": _equals,
    "one_of": _one_of,
    "min": _min,
    "max": _max,
    "total": _total,
    "max_length": _max_length,
    "glob": _glob,
    "regex": _regex,
    "links": _links,
    "under": _under,
    "email": _email,
    "host": _host,
    "sql": _sql,
}
