"""Finds the credentials in a result: services' keys and the shapes of `Credential`, where the value looks real."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from functools import cache

from onplan.core.detectors import password_tables
from onplan.core.text import service_keys
from onplan.core.text.credentials import Credential, any_of, is_placeholder, is_random
from onplan.core.text.search import BEFORE_A_KEY, CHECK_STEPS, Search, Span

_SHAPES = [each for each in Credential if each.in_result]
_KEYS = (Credential.API_KEY, Credential.AWS_KEY, Credential.JWT)
# RE2 would fill a named group with its slowest engine, so the names go.
_ANY_KEY, _ANY_OTHER = (
    re.sub(r"\?P<\w+>", "?:", "|".join(each.in_result for each in _SHAPES if (each in _KEYS) == is_key))
    for is_key in (True, False)
)
_KEY_CANDIDATES = f"{BEFORE_A_KEY}(?:{_ANY_KEY})"
_CANDIDATES = f"{_KEY_CANDIDATES}|{_ANY_OTHER}"
_ANY_CANDIDATE = f"{_CANDIDATES}|{service_keys.candidates()}"
# In a candidate up to this size, a look for a key's start costs less than a call of RE2.
_SHORT_BYTES = 200
_KEY_START = re.compile(f"{BEFORE_A_KEY}(?i:{any_of(start for each in _KEYS for start in each.starts)})".encode())
# A longer candidate is taken as it is.
_EXAMINED_BYTES = 16_384

_KEY_LINE = re.compile(rb"\\++[nrt]|\d{1,6}\\++t|-----END|([A-Za-z0-9+/=]++)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_NOT_FOR_ACCESS = re.compile(
    rb"(?i)(?:pag(?:e|ing|ination)|next|prev(?:ious)?|continu[a-z]+|cursor|sync|resume|delta|skip|start|scroll"
    rb"|[cx]srf|idempotency|request|client|cancel[a-z]*|change|lock|public|publishable|key)[_-]?\Z"
)
_FOR_ACCESS = re.compile(rb"(?:(?i:access|refresh|auth|api|bearer|session|bot|private|secret)[_-]?|[A-Z]_)\Z")
_IDENTIFIER = re.compile(r"(?:[A-Za-z_.]+\d{0,3}){1,2}[A-Za-z_.]*")
_NOT_A_VALUE = re.compile(r"[/.~@#*]|(?:sha\d+|pk|arn)[_-]|0x|\w+\.\w+\.[a-z]|.*\.[a-z]{2,4}\Z")
_PASSWORD_CHARS, _KEY_CHARS = 8, 16


def find(search: Search) -> Iterator[Span]:
    """The spans are in no order, and may overlap."""
    for start, end in password_tables.find(search):
        value = search.data[start:end].decode()
        if not search.spend(CHECK_STEPS) or (_is_password(value) and not is_placeholder(value)):
            yield start, end
    # Most texts have no candidate, and need only this one pass.
    if not (first := next(search.candidates(_ANY_CANDIDATE), None)):
        return
    for start, end in service_keys.find(search, first[0]):
        if search.is_spent or not is_placeholder(search.data[start:end].decode()):
            yield start, end
    for start, end in search.candidates(_CANDIDATES, first[0]):
        yield from _examine(search, start, end)


def _examine(search: Search, start: int, end: int, *, is_a_cursor: bool = False) -> Iterator[Span]:
    start = search.start_of_key(start)
    has_room = search.spend(1 + CHECK_STEPS + (end - start) // 200)
    for credential, pattern in _patterns(search.data[start : start + 2].lower()):  # noqa: B007
        if found := pattern.match(search.data, start, end):
            break
    else:
        return
    if is_a_cursor and credential is Credential.JWT:
        return
    if credential is Credential.PRIVATE_KEY:
        yield from _key_lines(search, *found.span("value"))
    elif not has_room or end - start > _EXAMINED_BYTES or _is_real(credential, found, search):
        yield (
            found.start("value"),
            found.start("value") + len(found["value"].rstrip(b"._" if credential in _KEYS else b".")),
        )
    elif credential not in _KEYS and (end - start > _SHORT_BYTES or _KEY_START.search(search.data, start + 1, end)):
        # The candidate may hold a key that has a shape of its own, as in `token=ghp_...`.
        is_a_cursor = _NOT_FOR_ACCESS.search(search.before(start, 16)) is not None
        for span in search.candidates(_KEY_CANDIDATES, start + 1, end):
            yield from _examine(search, *span, is_a_cursor=is_a_cursor)


@cache
def _patterns(first_two: bytes) -> list[tuple[Credential, re.Pattern[bytes]]]:
    """The shapes that can start with these two bytes, in lower case."""
    shapes = (each for each in _SHAPES if any(start.encode().startswith(first_two) for start in each.starts))
    return [(each, re.compile(each.in_result.encode())) for each in shapes]


def _key_lines(search: Search, start: int, end: int) -> Iterator[Span]:
    for line in _KEY_LINE.finditer(search.data, start, end):
        search.spend()
        if line[1]:
            yield line.span(1)


def _is_real(credential: Credential, found: re.Match[bytes], search: Search) -> bool:
    value = found["value"].decode()
    return not is_placeholder(value) and _CHECKS.get(credential, _is_key)(value, found, search)


def _is_key(value: str, *_: object) -> bool:
    return is_random(value) or (value.isupper() and value.isalnum())


def _is_login(value: str, *_: object) -> bool:
    text = value.rstrip("=")
    login = b64decode(text + "==") if len(text) % 4 != 1 else b""
    return b":" in login and login.isascii() and not is_placeholder(login.decode())


def _is_password(value: str, *_: object) -> bool:
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= _PASSWORD_CHARS and has_both and not _UUID.fullmatch(value)


def _is_assigned(value: str, found: re.Match[bytes], search: Search) -> bool:
    """Whether the name is a credential's, and the value is neither code nor a path."""
    name, before = found["name"].lower(), search.before(found.start(), 16)
    if name == b"token" and (_NOT_FOR_ACCESS.search(before) or not _FOR_ACCESS.search(before)):
        return False
    if _UUID.fullmatch(value) or (_NOT_A_VALUE.match(value[:200]) and not (len(value) >= 40 and value[0] == "/")):
        return False
    is_quoted = search.before(found.start("value"), 1) in (b'"', b"'", b"`")
    if not is_quoted and search.data[found.end() : found.end() + 1] in (b"(", b"["):
        return False
    if not name.startswith(b"pass"):
        return len(value) >= _KEY_CHARS and is_random(value)
    is_code = not (is_quoted or found["name"].isupper()) and _IDENTIFIER.fullmatch(value[:40])
    return _is_password(value) and not is_code


_CHECKS: dict[Credential, Callable[[str, re.Match[bytes], Search], bool]] = {
    Credential.BEARER: lambda value, *_: is_random(value) and not _UUID.fullmatch(value),
    Credential.BASIC: _is_login,
    Credential.URL_LOGIN: _is_password,
    Credential.ASSIGNED: _is_assigned,
}
