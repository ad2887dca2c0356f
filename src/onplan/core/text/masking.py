"""Keeps secrets, card numbers and national ids out of logs, errors and the audit record.

There are two ways to mask. `Masker.mask` is for logs and errors, and hides generously. `Masker.mask_in_call` is for
text that a person judges or audits: it hides nothing that could execute, and each of its masks gives its size.
"""

import json
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from urllib.parse import quote

from onplan.core.text import credentials, personal_numbers, service_keys
from onplan.core.text.lazy_regex import LazyRegex

MASK = "[redacted]"
# Shorter values would mask ordinary words wherever they appear.
_MIN_SECRET_CHARS = 6
# A call in flight may still echo a token that has just been replaced.
_LEARNED_PER_SOURCE = 6
# By source, such as a server's sign-in: its latest secrets, and their spellings.
_learned: dict[str, list[str]] = {}
_learned_spellings: dict[str, list[str]] = {}

SECRET_NAME_PATTERN = (
    r"(?:^|_)(?:pass|passwd|password|passphrase|pwd|pat|secret|token|auth|authorization|cookie"
    r"|credentials?|secrets|passwords|(?:api|access|private|secret|signing)_?keys?|cvv|ssn|otp)"
    r"(?:_(?:confirm|confirmation|value|new|old|[0-9]))?$"
)
_SECRET_NAME = LazyRegex(SECRET_NAME_PATTERN)
_WORD_BREAK = LazyRegex(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]")

# Text that is to be shortened is shown from this far into it at most, however much its masks save.
_REACH_CHARS = 8192
# This much more is searched, so that a credential which lies across the cut is still recognised.
_OVERLAP_CHARS = 4096


def sized_mask(characters: int) -> str:
    return f"[redacted: {characters:,} character{'' if characters == 1 else 's'}]"


@lru_cache(maxsize=1024)
def _ends_in_a_secret_name(ending: str) -> bool:
    return _SECRET_NAME.search(_WORD_BREAK.sub("_", ending).lower()) is not None


def names_a_secret(name: str) -> bool:
    """True for `password`, `apiKey` and `GITHUB_TOKEN`; false for `max_tokens` and `author`."""
    return _ends_in_a_secret_name(name[-64:])


def _spellings(secrets: Iterable[str]) -> list[str]:
    long_enough = {secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS}
    spellings = long_enough | {quote(secret, safe="", errors="replace") for secret in long_enough}
    spellings |= {json.dumps(secret)[1:-1] for secret in long_enough}
    return sorted(spellings, key=len, reverse=True)


def learn_secrets(source: str, secrets: Iterable[str]) -> None:
    """Makes every Masker in this process mask the secrets, since a token can outlive the config that it came under."""
    newest_first = dict.fromkeys([*secrets, *_learned.get(source, ())])
    kept = _learned[source] = list(newest_first)[:_LEARNED_PER_SOURCE]
    _learned_spellings[source] = _spellings(kept)


class Masker:
    """Masks the configured and learned secrets, anything shaped like a credential, cards and national ids."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = _spellings(secrets)

    @property
    def knows_secrets(self) -> bool:
        return bool(self._secrets or _learned)

    def with_more(self, secrets: Iterable[str]) -> "Masker":
        return Masker([*self._secrets, *secrets])

    def mask_configured(self, text: str) -> str:
        """Masks only the configured and learned secrets."""
        for secret in chain(*_learned_spellings.values(), self._secrets):
            text = text.replace(secret, MASK)
        return text

    def mask_configured_in_call(self, text: str) -> str:
        """As `mask_configured`, but each mask gives its size."""
        return with_masks(text, self._configured_spans(text, len(text)), len(text), None)

    def mask_in_call(
        self,
        text: str,
        *,
        limit: int | None = None,
        look_ahead: bool = True,
        is_secret_field: bool = False,
        name: str = "",
    ) -> str:
        """Masks credentials in an argument, and leaves all that could execute. The result can be encoded as UTF-8.

        With `limit`, about that many characters are kept, and only the start of the text is searched. Without
        `look_ahead`, nothing past the limit is searched, so the word that the limit cuts in two is left out.
        `is_secret_field` says that the text is the value of a name such as `password`. `name` is its place, which
        may say what kind of number it holds.
        """
        if limit is None or len(text) <= limit:
            reach, searched = len(text), text
        elif look_ahead:
            reach, searched = min(len(text), _REACH_CHARS), text[: _REACH_CHARS + _OVERLAP_CHARS]
        else:
            reach = max(text.rfind(" ", 0, limit), text.rfind("\n", 0, limit), 0)
            searched = text[:reach]
        spans = self._configured_spans(text, reach) + personal_numbers.in_call(searched, name)
        if is_secret_field or credentials.may_be_in(searched) or service_keys.may_be_in(searched):
            from onplan.core.text import secret_spans  # its patterns take time to compile, and a hook seldom needs them

            if not is_secret_field:
                spans += secret_spans.in_text(searched)
            else:
                found = secret_spans.in_secret_field(searched)
                spans += [(start, len(text) if end == len(searched) else end) for start, end in found]
        if spans or (limit is not None and len(text) > limit):
            text = with_masks(text, spans, reach, limit)
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()

    def _configured_spans(self, text: str, reach: int) -> list[tuple[int, int]]:
        """The span of each configured or learned secret that starts before `reach`."""
        spans = []
        for secret in chain(*_learned_spellings.values(), self._secrets):
            end = 0
            while (start := text.find(secret, end, reach + len(secret))) >= 0:
                spans.append((start, end := start + len(secret)))
        return spans

    def mask(self, text: str, name: str = "") -> str:
        """Masks text for a log or an error. The result can always be encoded as UTF-8."""
        text = self.mask_configured(text).encode(errors="backslashreplace").decode()
        if credentials.may_be_in(text):
            folded = text.casefold()
            for credential in credentials.Credential:
                if credential.starts_in(folded):
                    text = credential.in_log.sub(rf"\1{MASK}", text)
            text = _with_plain_masks(text, credentials.joined_keys(text))
        text = _with_plain_masks(text, service_keys.in_text(text))
        return _with_plain_masks(text, personal_numbers.in_text(text, name))


def _with_plain_masks(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def with_masks(text: str, spans: list[tuple[int, int]], reach: int, limit: int | None) -> str:
    """Puts a mask in each span's place. Text past `reach`, or past `limit` characters of the result, is counted."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        elif start < min(end, reach):
            merged.append([start, end])
    pieces, position, room = [], 0, sys.maxsize if limit is None else limit
    for start, end in merged:
        if start - position >= room:
            break
        pieces += [text[position:start], sized_mask(end - start)]
        position, room = end, room - len(pieces[-2]) - len(pieces[-1])
    stop = max(position, min(reach, position + room))
    pieces.append(text[position:stop])
    if stop < len(text):
        pieces.append(f"[{len(text) - stop} more characters]")
    return "".join(pieces)
