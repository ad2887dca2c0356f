"""Scans a JSON value with every detector.

The value is scanned as one JSON text. That covers keys and numbers, puts each value next to its name, and costs far
less than a walk through it.
"""

import json
from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

import msgspec

from onplan.core.detectors import CARD, NATIONAL_ID, SECRET
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.limits import MAX_RUN_CREDENTIALS
from onplan.core.text import credentials, personal_numbers, service_keys
from onplan.core.text.masking import MASK
from onplan.core.text.redaction import unused_key
from onplan.core.text.search import Search

_CREDENTIAL_CHARS = 8
# Up to here, a look for the signs of a candidate costs less than RE2's passes.
_SHORT_BYTES = 1000
_NONE: frozenset[str] = frozenset()


class Scan(NamedTuple):
    value: Json
    """The value itself, or a copy if something was masked. A masked number becomes a text."""
    labels: frozenset[str] = _NONE
    credentials: frozenset[str] = _NONE
    """The text of each credential. A private key gives its lines."""
    is_complete: bool = True
    """False if there were too many candidates to examine or credentials to keep, so `credentials` may lack some."""


def scan(value: Json, redact: Collection[str] = (), *, is_quick: bool = False) -> Scan:
    """Finds the value's labels and credentials, and masks the kinds that `redact` names. `Search` has `is_quick`."""
    data = _as_json(value)
    short = data.decode(errors="replace") if len(data) <= _SHORT_BYTES else None
    has_secrets = short is None or credentials.may_be_in(short) or service_keys.may_be_in(short)
    has_numbers = personal_numbers.may_be_in_long(data) if short is None else personal_numbers.may_be_in(short)
    if not (has_secrets or has_numbers):
        return Scan(value)
    search, found, is_complete = Search(data, is_quick=is_quick), dict[str, list[tuple[int, int]]](), True
    texts: set[str] = set()
    if has_secrets:
        from onplan.core.detectors import secrets

        found[SECRET] = []
        for start, end in secrets.find(search):
            found[SECRET].append((start, end))
            if end - start >= _CREDENTIAL_CHARS:
                texts.add(data[start:end].decode())
            is_complete = not search.is_spent and len(texts) <= MAX_RUN_CREDENTIALS
            if not (is_complete or SECRET in redact):
                break
    if has_numbers:
        from onplan.core.text import cards, national_ids

        for label, find in ((CARD, cards.find), (NATIONAL_ID, national_ids.find)):
            found[label] = list(islice(find(search), None if label in redact else 1))
    masked = sorted(span for label in redact for span in found.get(label, ()))
    labels = frozenset(label for label, spans in found.items() if spans)
    return Scan(_with_masks(data, masked) if masked else value, labels, frozenset(texts), is_complete)


def _as_json(value: Json) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON allows
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")


def _with_masks(data: bytes, spans: list[tuple[int, int]]) -> Json:
    """A number's mask gets quotes, also in JSON that lies inside a text, so that both can still be read."""
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"_'")  # only the quotes around texts are left
    pieces, position, quotes, mask = [], 0, 0, MASK.encode()
    for start, end in spans:
        if end <= position:
            continue
        if (escape := plain.rfind(b"\\", max(start - 2, 0), start)) >= 0 and (
            escape == start - 1 or plain[start - 1 : start] == b"u"
        ):
            start = escape  # the mask must not cut an escape in two
        start = max(start, position)
        quotes += plain.count(b'"', position, start)
        if quotes % 2 == 0:
            quote = b'"'
            while start > position and data[start - 1] in b"0123456789.eE+-":
                start -= 1
            while end < len(data) and data[end] in b"0123456789.eE+-":
                end += 1
        else:
            is_a_value = plain[max(start - 4, 0) : start].rstrip().endswith(b"_':") and data[end] in b",}\\"
            quote = b'\\"' if is_a_value and data[start:end].isdigit() else b""
        pieces += [data[position:start], quote, mask, quote]
        position = end
    return json.loads(b"".join([*pieces, data[position:]]), object_pairs_hook=_object)


def _object(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    fields: JsonObject = {}
    for key, item in pairs:
        fields[unused_key(key, fields)] = item
    return fields
