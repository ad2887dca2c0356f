"""Splits a record's text and a search alike into tokens, so that a search for a name finds only that whole name.

A *name* is letters and digits, joined by `.`, `-`, `+` or `_`, such as `report.txt` or `jim.bob`. It is one token. Any
other character is a token by itself, and so is white space. docs/platform/audit.md has the rules as a user meets them.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain

# Invisible characters are removed from all text, so these tokens can come from nowhere else.
_SPACE, _ROOT, _NEXT_VALUE = "\u200b", "\u200c", "\u200d"
# Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean put no space around a name. Each letter is a token.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_BLANK = re.compile(r"[\s\x00-\x1f\x7f]+")
_JOINER = re.compile(r"[._+~-]+")
_FIRST_SLASH = re.compile(r"/(?<![\w~]/)")
_ENDINGS_OF_A_NAME = 8


def _token_pattern(letters: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<!\.)\.)?{letters}(?:[.+-]++{letters})*+~*+|.")


_ASCII_TOKEN = _token_pattern("[a-z0-9_]++")


@cache
def _unicode_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns of a token and of an invisible character. `re` has no classes for marks and format characters."""
    found: dict[str, str] = dict.fromkeys(("Mn", "Mc", "Me", "Cf"), "")
    for char in map(chr, chain(range(0x20000), range(0xE0000, 0xE01F0))):
        if (category := unicodedata.category(char)) in found:
            found[category] += char
    marks = found["Mn"] + found["Mc"] + found["Me"]
    token = _token_pattern(rf"(?:[^\W{_UNSPACED}]|(?=[^\x00-\x7f{_UNSPACED}])[{marks}])++")
    return token, re.compile(rf"(?=[^\x00-\x7f])[{found['Cf']}\ufe00-\ufe0f]")


def tokens_of(values: Iterable[str]) -> list[str]:
    """The tokens of the values, in lower case. No run of tokens reaches from one value into the next."""
    plain = [_BLANK.sub(" ", value) if not value.isprintable() or "  " in value else value for value in values]
    text, token = "\t".join(plain).lower(), _ASCII_TOKEN
    if not text.isascii():
        token, invisible = _unicode_patterns()
        text = invisible.sub("", text.encode(errors="backslashreplace").decode())
        text = re.sub(" {2,}", " ", unicodedata.normalize("NFC", text)).replace(
            "\u03c2", "\u03c3"
        )  # Greek's two sigmas
    # A slash that follows no name begins an absolute path, so `/etc` is not found in `/backup/etc`.
    text = _FIRST_SLASH.sub(_ROOT, text.replace(" ", _SPACE).replace("\t", _NEXT_VALUE))
    return token.findall(text)


def parts_of(tokens: Iterable[str]) -> str:
    """The words inside the names, and the names' endings: `mail.acme.com` has `acme`, `.com` and `.acme.com`."""
    names = [token for token in set(tokens) if len(token) > 1 and not token.isalnum()]
    parts = [_JOINER.sub(" ", " ".join(names))]
    for name in names:
        end = len(name)
        for _ in range(_ENDINGS_OF_A_NAME):
            if (end := name.rfind(".", 0, end)) < 0:
                break
            parts.append(name[end:])
    return " ".join(parts)


def is_word(token: str) -> bool:
    return not _JOINER.search(token)


def is_ending(token: str) -> bool:
    """Whether `parts_of` gives this token for each name that ends with it."""
    return len(token) > 1 and token[0] == "." and token.count(".") <= _ENDINGS_OF_A_NAME


def is_blank(token: str) -> bool:
    return token == _SPACE
