"""Finds payment card numbers: an issuer's range and length, a card's grouping, and the Luhn checksum."""

import re
from collections.abc import Iterator

from onplan.core.text.search import CHECK_STEPS, LINE_BREAK, Search, Span, compiled

# The first four digits, by the length of the number.
_16 = (
    r"(?:4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720"  # Visa, Mastercard
    r"|6011|64[4-9]\d|6[25]\d\d|352[89]|35[3-8]\d|220[0-4])"  # Discover, UnionPay, JCB, Mir
)
_15 = r"3[47]\d\d"  # American Express
_14 = r"3(?:0[0-5]|[68]\d)\d"  # Diners Club
_19 = r"(?:4\d{3}|62\d\d)"  # Visa, UnionPay

_GAP = "(?:[ -]|\u00a0|\u202f|\u2013)"
_GROUPED = rf"{_16}(?:{_GAP}\d{{4}}){{3}}|{_15}{_GAP}\d{{6}}{_GAP}\d{{5}}|{_14}{_GAP}\d{{6}}{_GAP}\d{{4}}"
_PLAIN = rf"{_16}\d{{12}}|{_15}\d{{11}}"
# Ids and times often have these lengths, so such a number needs a word before it.
_RARE = rf"{_14}\d{{10}}|{_19}\d{{15}}|{_19}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}"
_WORD = r"(?i:card|visa|amex|\bpan\b|\bcc(?:\b|_|n)|karte|carte|tarjeta)"
_LEAD = rf"(?:^|[^\w.+-]|{LINE_BREAK})"
_NAMED = rf"{_WORD}[A-Za-z]*(?:[^A-Za-z0-9]+[A-Za-z]+){{0,3}}[^A-Za-z0-9]*(?:{_RARE})"
_DISTINCTIVE = rf"(?:{_NAMED}|{_LEAD}(?:{_GROUPED}))\b"
_ANY = rf"{_DISTINCTIVE}|{_LEAD}(?:{_PLAIN})\b"

_NUMBER = re.compile(rb"\d.*", re.DOTALL)
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
_WORD_NEAR = re.compile(_WORD.encode())
_NEAR_BYTES = 48
_OTHER_NAME = re.compile(
    rb"(?:(?:\b|_)(?i:ids?|ts)|[a-z]I[dD]s?|(?i:time|stamp|seed|hash|size|bytes|amount|nonce|offset|imei))"
    rb"""[\\"' ]{0,4}[:= ][\\"' \[]{0,5}\Z"""
)
_GOES_ON = re.compile(rb"[.-]\d|-[A-Za-z]")
_GROUP_AFTER, _GROUP_BEFORE = re.compile(rb" \d{4}\b"), re.compile(rb"\b\d{4} \Z")
# After this many more failures than passes, a text's plain numbers are taken for ids.
_FAILURES_OF_IDS = 20
# One in ten numbers passes the checksum by chance. If this many pass and no more fail, the text holds cards.
_PASSES = 100
# If this many different ones fail in a row, they were made to fail, and each further candidate counts unexamined.
_FAILURES_OF_DECOYS = 1000


def find(search: Search) -> Iterator[Span]:
    """A number with no grouping and no word near it counts only if most such numbers in the text pass the checksum."""
    plain: list[Span] = []
    passes, failures, has_word = 0, 0, None
    failed_in_a_row: set[bytes] = set()
    candidates = search.candidates(_ANY)
    while candidate := next(candidates, None):
        number = _NUMBER.search(search.data, *candidate)
        assert number
        span, is_plain = number.span(), number[0].isdigit()
        if len(failed_in_a_row) >= _FAILURES_OF_DECOYS or not search.spend(1 + (span[0] - candidate[0]) // 100):
            yield span
            continue
        if number[0] in failed_in_a_row or _is_something_else(search, span):
            failures += is_plain
        elif not _passes(search, number[0]):
            failures += is_plain
            failed_in_a_row.add(number[0])
        else:
            failed_in_a_row.clear()
            is_bare = is_plain and not _is_named(search, span)
            passes += is_bare
            if not is_bare:
                search.refund(1 + CHECK_STEPS)
                yield span
            elif has_word or passes > failures + _FAILURES_OF_IDS or passes >= max(failures, _PASSES):
                search.refund(1 + CHECK_STEPS)
                yield from (*plain, span)
                plain.clear()
            else:
                plain.append(span)
        if has_word is None and failures >= passes + _FAILURES_OF_IDS:
            has_word = _has_heading(search)
            if not has_word:
                candidates = search.candidates(_DISTINCTIVE, span[1])
    if plain and (passes >= failures or _has_heading(search)):
        yield from plain


def _has_heading(search: Search) -> bool:
    """Whether the text names card numbers at its start, as the heading of a table does."""
    heading = r"(?i)(?:credit|debit|payment)[ _-]?card|(?:card|\bcc)[ _-]?(?:num|no\b)|[,;|] ?(?:card|pan) ?[,;|\\]"
    return compiled(heading).search(search.data, 0, 2000) is not None


def _is_named(search: Search, span: Span) -> bool:
    return _WORD_NEAR.search(search.before(span[0], _NEAR_BYTES)) is not None


def _is_something_else(search: Search, span: Span) -> bool:
    """Whether the number is named as an id or a size, or is a part of a longer one, a path or a row of numbers."""
    before, end = search.before(span[0], 16), span[1]
    if _OTHER_NAME.search(before) or _GOES_ON.match(search.data, end):
        return True
    is_a_part = before.endswith(b"/") or _GROUP_BEFORE.search(before) or _GROUP_AFTER.match(search.data, end)
    return bool(is_a_part) and not _is_named(search, span)


def _passes(search: Search, number: bytes) -> bool:
    from stdnum import luhn

    search.spend(CHECK_STEPS)
    return bool(luhn.is_valid(number.translate(None, _NOT_DIGITS).decode()))
