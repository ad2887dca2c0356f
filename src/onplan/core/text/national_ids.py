"""Finds national identity numbers. python-stdnum checks each one's checksum, date and area."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from onplan.core.text.search import CHECK_STEPS, LINE_BREAK, Search, Span, compiled


class Scheme(NamedTuple):
    module: str
    """Its module in python-stdnum."""
    words: str
    form: str
    """Counts after one of the words, or in a table that has one in its heading."""
    distinctive: str = ""
    """Counts anywhere."""


def _digits(*groups: int) -> str:
    return "[ .-]?".join(rf"\d{{{size}}}" for size in groups)


_ITALY = r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"
_MEXICO = r"[A-Z]{4}\d{6}[HM][A-Z]{5}[0-9A-Z]\d"
SCHEMES = (
    Scheme("br.cpf", "cpf", _digits(3, 3, 3, 2), r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    Scheme("ca.sin", '(?-i:SIN)|sin.?"|social.?insurance', _digits(3, 3, 3)),
    Scheme("ch.ssn", "ahv|avs", "756" + _digits(0, 4, 4, 2), r"756\.\d{4}\.\d{4}\.\d\d"),
    Scheme("cn.ric", "身份证|resident.?id|id.?card", r"\d{17}[\dXx]"),
    Scheme("de.idnr", "idnr|steuer.?id|steuerliche", _digits(2, 3, 3, 3)),
    Scheme("es.dni", "dni|nif", r"\d{8}-?[A-Z]"),
    Scheme("es.nie", "nie|nif", r"[XYZ]-?\d{7}-?[A-Z]"),
    Scheme("fi.hetu", "hetu|henkilötunnus", r"\d{6}[A+-]\d{3}[\dA-Y]"),
    Scheme("fr.nir", "nir|insee|sécurité.sociale", _digits(1, 2, 2, 2, 3, 3, 2)),
    Scheme("gb.nhs", "nhs", _digits(3, 3, 4)),
    Scheme("in_.aadhaar", "aadhaa?r", _digits(4, 4, 4)),
    Scheme("it.codicefiscale", "codice.?fiscale", _ITALY, _ITALY),
    Scheme("mx.curp", "curp", _MEXICO, _MEXICO),
    Scheme("nl.bsn", "bsn|burgerservicenummer", _digits(4, 2, 3)),
    Scheme("pl.pesel", "pesel", r"\d{11}"),
    Scheme("se.personnummer", "personnummer", r"(?:\d\d)?\d{6}[+-]?\d{4}"),
    Scheme("us.ssn", "ssn|social.?security", _digits(3, 2, 4), r"\d{3}-\d\d-\d{4}"),
)
_ANY_COUNTRY = "national.?id"

_LEAD = rf"(?:^|[^\w./+-]|{LINE_BREAK})"
_WORD_START = rf"(?:^|[^A-Za-z]|{LINE_BREAK})"
# What may lie between a word and its number: the rest of a name such as `ssnNumber`, and up to three more words.
_BETWEEN = r"(?:s|N[A-Za-z]+)?(?:[^A-Za-z0-9]+[A-Za-z]+){0,3}[^A-Za-z0-9]*"
_HEADING_BYTES = 2000
_CELL_EDGE = rf"(?:[,;|\t\r\n]|{LINE_BREAK})"
_NUMBER = re.compile(rb"(?:[A-Z]{6}|[A-Z]{4}(?=\d{6}[HM])|\b[XYZ]-?)?\d.*", re.DOTALL)


_ANY_WORD = "|".join([*(scheme.words for scheme in SCHEMES), _ANY_COUNTRY])
# Any word with any form. Pairing each word with its own form would give RE2 more states than it can keep.
_NAMED = rf"{_WORD_START}(?i:{_ANY_WORD}){_BETWEEN}(?:{'|'.join(scheme.form for scheme in SCHEMES)})"


@cache
def _candidates(in_heading: tuple[Scheme, ...]) -> str:
    anywhere = [scheme.form if scheme in in_heading else scheme.distinctive for scheme in SCHEMES]
    return rf"(?:{_NAMED}|{_LEAD}(?:{'|'.join(filter(None, anywhere))}))\b"


def _heading(words: str) -> str:
    cell = rf"(?i:(?:[a-z]+_)?(?:{words})(?:[ _]?(?:number|no))?)"
    return rf'{_CELL_EDGE} *{cell} *{_CELL_EDGE}|(?:^|"){cell} *{_CELL_EDGE}'


_ANY_HEADING = _heading(_ANY_WORD)


def find(search: Search) -> Iterator[Span]:
    in_heading = _in_heading(search.data[:_HEADING_BYTES])
    forms_after: dict[bytes, list[tuple[Scheme, re.Pattern[bytes]]]] = {}  # the rows of a list repeat their words
    for start, end in search.candidates(_candidates(in_heading)):
        number = _number_in(search.data, start, end)
        if not search.spend(CHECK_STEPS + (end - start) // 20):
            yield number
            continue
        if (before := search.data[start : number[0]]) not in forms_after:
            search.spend(CHECK_STEPS)
            forms_after[before] = _forms(before, in_heading)
        if span := _checked(search, number[0], forms_after[before]):
            search.refund(3 * CHECK_STEPS)
            yield span


def _in_heading(data: bytes) -> tuple[Scheme, ...]:
    if not compiled(_ANY_HEADING).search(data):
        return ()
    return tuple(scheme for scheme in SCHEMES if compiled(_heading(scheme.words)).search(data))


def _number_in(data: bytes, start: int, end: int) -> Span:
    number = _NUMBER.search(data, start + (not data[start : start + 1].isalnum()), end)
    assert number
    return number.span()


@cache
def _words() -> list[re.Pattern[bytes]]:
    return [re.compile(f"(?i:{scheme.words}|{_ANY_COUNTRY})".encode()) for scheme in SCHEMES]


@cache
def _whole(form: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?:{form})\b(?![.-]\d|-[A-Za-z])".encode())


def _forms(before: bytes, in_heading: tuple[Scheme, ...]) -> list[tuple[Scheme, re.Pattern[bytes]]]:
    """The schemes that a number after these words may have, each with the form that it then needs."""
    forms = (
        (scheme, scheme.form if scheme in in_heading or words.search(before) else scheme.distinctive)
        for scheme, words in zip(SCHEMES, _words(), strict=True)
    )
    return [(scheme, _whole(form)) for scheme, form in forms if form]


@cache
def _validator(module: str) -> Callable[[str], bool]:
    is_valid: Callable[[str], bool] = import_module(f"stdnum.{module}").is_valid
    return is_valid


def _checked(search: Search, position: int, forms: list[tuple[Scheme, re.Pattern[bytes]]]) -> Span | None:
    """The number's span, if a scheme whose form it has finds it valid."""
    for scheme, form in forms:
        if number := form.match(search.data, position):
            search.spend(2 * CHECK_STEPS)
            # In these two, the sign in the middle gives the century.
            has_sign = scheme.module in ("fi.hetu", "se.personnummer")
            if _validator(scheme.module)((number[0] if has_sign else number[0].translate(None, b" .-")).decode()):
                return number.span()
    return None
