"""The general shapes of credentials. `service_keys` has the exact formats of each service's keys.

Add a new shape to `Credential`, and its finder to `secret_spans`.
"""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cached_property
from itertools import groupby
from typing import Any

from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.scanning import STRETCH

_KEY_NAMES = ("apikey", "api_key", "accesskey", "access_key", "privatekey", "private_key")
_NAMES = ("password", "passwd", "secret", "token", *_KEY_NAMES)
_KEY_PREFIXES = (
    # These have no format in `service_keys`.
    *("onplan_[0-9a-f]{32}", "GOCSPX-", "whsec_", "sq0csp-", "secret_[A-Za-z0-9]{23}"),
    # The most common keys are found at any length, so also when cut off or in a newer format.
    *("sk-", "xox[abeoprs]-", "xapp-", "AIza", "hf_", "npm_", "glpat-", "sk_live_", "rk_live_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
)
_IS = r"""(?:\\*["'])? ?(?:=>|:=|[:=]) ?(?:\\*["'])?"""
# The same with Markdown's marks or aligned columns. It is not for calls, where a backtick runs a command.
_IS_IN_PROSE = r"""(?:\\*["']|\*\*|`)? {0,16}(?:=>|:=|[:=])(?:\*\* )? {0,16}(?:\\*["']|`)?"""
VALUE_CHAR = r"[\w.~+/=!@#*^%-]"
# RE2 cannot look ahead, so this spells out a value of eight or more characters with a digit. No `=` precedes the digit,
# so a search that fails ends at the next name, and no text is read twice.
_NO_DIGIT = r"[A-Za-z_.~+/!@#*^%-]"
_WITH_A_DIGIT = "(?:{})".format(
    "|".join(
        [*(rf"{_NO_DIGIT}{{{n}}}\d{VALUE_CHAR}{{{7 - n},}}" for n in range(7)), rf"{_NO_DIGIT}{{7,}}\d{VALUE_CHAR}*"]
    )
)
# What lies between a key's lines, as JSON writes it. A file may be shown with the numbers of its lines.
_KEY_BREAK = r"(?: |\\+[nrt]|\d{1,6}\\+t)"


class Credential(Enum):
    """Each member gives the texts that it starts with, and a pattern for a call's text, for a log and for a result.

    START in a pattern stands for any of the starts, so a text that has none of them need not be searched. A start is
    plain text, which a character class may follow. A log's pattern is the widest. It is RE2, and all of it after
    group 1 is masked. A result's pattern is the narrowest, since what it finds can hold a call. Both RE2 and `re`
    read it, and its group `value` is the credential.
    """

    BEARER = (
        ["bearer"],
        r"START(?<!\wbearer)[ \t]++([\w.~+/=-]{12,}+)",
        r"(?i)(\bSTART\s+)[\w.~+/=-]{12,}",
        r"(?i:START) (?P<value>[\w.~+/=-]{19,}[\w=])",
    )
    BASIC = (
        ["Basic "],
        r"START(?<!\wBasic )([A-Za-z0-9+/]{16,}+=*+)",
        r"(\bSTART)[A-Za-z0-9+/]{16,}=*",
        r"START(?P<value>[A-Za-z0-9+/]{16,}=*)",
    )
    URL_LOGIN = (
        ["://"],
        r"""START([^\s/?#\\"]*+)""",
        r"(START)[^\s/@:]*:[^\s/]+@",
        r"START[\w.%-]*:(?P<value>[\w.~+=!*^%-]{8,})@",
    )
    # A signed link in a result is there to be followed.
    IN_QUERY = (
        ["?", "&"],
        r"START[\w-]{0,64}?(key|signature|sig)=",
        r"(?i)(START[\w-]*(?:key|token|secret|password|signature|sig)=)[^\s&#\"']+",
        "",
    )
    # Any value that follows the name directly. In a result, ASSIGNED finds those that look real.
    NAMED = (
        _NAMES,
        r"""(START)(?:=\\?["']?|\\?["']\s?:\s?\\?["'])""",
        r"""(?i)(START(?:=|\\?["']\s?:\s?\\?["']|=["']))[^\s"'\\&]+""",
        "",
    )
    ASSIGNED = (
        [*_NAMES, "passphrase", "secret_key", "secretkey", "api-key", "accountkey"],
        rf"(START){_IS}(?=[^\s\d]{{0,64}}+\d)(?={VALUE_CHAR}{{8}})",
        rf"(?i)(START{_IS_IN_PROSE}){_WITH_A_DIGIT}",
        rf"(?P<name>(?i:START)){_IS_IN_PROSE}(?P<value>{_WITH_A_DIGIT})",
    )
    API_KEY = (
        _KEY_PREFIXES,
        r"(?a)(?<!\w)START[\w-]{16,}+",
        r"()\bSTART[\w-]{16,}",
        r"(?P<value>START[\w-]{20,})",
    )
    AWS_KEY = (
        ["AKIA", "ASIA"],
        r"(?a)(?<!\w)START[0-9A-Z]{16}\b",
        r"()\bSTART[0-9A-Z]{16}\b",
        r"(?P<value>START[0-9A-Z]{16})\b",
    )
    JWT = (
        ["eyJ"],
        r"(?a)START(?<!\weyJ)[\w-]{8,}+(\.[\w-]{8,}+(?:\.[\w.-]*+|\Z))?",
        r"()\bSTART[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"(?P<value>START\w{8,}\.eyJ[\w-]{8,}\.[\w-]{20,})",
    )
    PRIVATE_KEY = (
        ["-----BEGIN "],
        r"START[A-Z ]{0,40}PRIVATE KEY(?: BLOCK)?-----",
        r"(?s)()START[A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*",
        rf"START[A-Z ]*PRIVATE KEY(?: BLOCK)?-----{_KEY_BREAK}*(?:[A-Za-z-]+: [\w ,.-]+(?:\\+[nr])+ *)*"
        rf"(?P<value>[A-Za-z0-9+/]{{40,}}=*(?:{_KEY_BREAK}+[A-Za-z0-9+/]{{40,}}=*)*"
        rf"(?:(?:{_KEY_BREAK}+[A-Za-z0-9+/=]+){{1,2}}{_KEY_BREAK}+-----END)?)",
    )

    def __init__(self, starts: Sequence[str], *patterns: str) -> None:
        parts = [start.partition("[") for start in starts]
        any_start = "|".join(re.escape(plain) + bracket + rest for plain, bracket, rest in parts)
        self._in_call, self._in_log, self.in_result = (each.replace("START", f"(?:{any_start})") for each in patterns)
        self.starts = [plain.lower() for plain, _, _ in parts]

    def starts_in(self, lower_case_text: str) -> bool:
        return any(start in lower_case_text for start in self.starts)

    @cached_property
    def in_call(self) -> re.Pattern[str]:
        return re.compile(self._in_call)

    @cached_property
    def in_log(self) -> Any:
        import re2  # loaded on use, since a hook starts anew for each call

        return re2.compile(self._in_log)


def any_of(starts: Iterable[str]) -> str:
    """A pattern that tries each first letter once, which is several times faster than trying each text."""
    groups = groupby(sorted(set(starts)), key=lambda start: start[0])
    return "|".join(f"{re.escape(first)}(?:{'|'.join(re.escape(each[1:]) for each in rest)})" for first, rest in groups)


_ANY_START = LazyRegex(any_of(start for credential in Credential for start in credential.starts))


def may_be_in(text: str) -> bool:
    """False for a short text in which no credential starts. One search of a long text would stall other threads."""
    return len(text) > STRETCH or _ANY_START.search(text.casefold()) is not None


_PLACEHOLDER = LazyRegex(
    r"example|sample|dummy|placeholder|redacted|change.?(?:me|this)|your[_-]|[_-]here|passw[o0]rd|foobar"
    r"|secret(?![_-][\w-]{20})|private.?key|[_-]1234"
    r"|(?:\b|_)(?:(?:fake|test|mock)(?:\b|[_\d])|\Amy[_-])|xxxxx|\*\*\*|\.\.\.|00000000|123456|abcdef|abc123|a1b2c3"
)
_WORDS = LazyRegex(r"[A-Z]?[a-z]{3,}|(?<![A-Za-z0-9])[A-Z]{3,}(?![A-Za-z0-9])")
_PIECES = LazyRegex(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SAMPLE_CHARS = 100


def is_placeholder(value: str) -> bool:
    """Whether the value says that it is made up, as `your-key-here` and `ghp_xxxxxxxx` do."""
    return _PLACEHOLDER.search(value[:_SAMPLE_CHARS].lower()) is not None


def is_random(value: str) -> bool:
    """Whether letters, digits and cases change as often as in a generated value. In a name they seldom do."""
    sample = value[-_SAMPLE_CHARS:]
    in_words = sum(map(len, _WORDS.findall(sample)))
    return in_words < 0.65 * len(sample) and len(_PIECES.findall(sample)) >= max(5, len(sample) / 6)


_JOINED_KEY = LazyRegex(
    # `sk-` ends words such as `task-`, so after a letter that is no escape's it needs more of its prefix.
    r"(?a)(?<=\w)(?:(?:(?<![A-Za-z])|(?<=%\w\w)|(?<=\\[nrt])|(?!sk-(?!proj-|ant-)))"
    rf"(?:{'|'.join(_KEY_PREFIXES)})[\w-]{{20,}}+|A[KS]IA[0-9A-Z]{{16}}"
    r"|(eyJ[\w-]{8,}+)(\.eyJ[\w-]{8,}+\.[\w-]{20,}+)?)"
)
_KEYS = (Credential.API_KEY, Credential.AWS_KEY, Credential.JWT)


def joined_keys(text: str) -> list[tuple[int, int]]:
    """The spans of keys that follow a letter or digit, as in `%20ghp_...`. Only one that looks random counts there."""
    lower = text.lower()
    if not any(each.starts_in(lower) for each in _KEYS):
        return []
    keys = (found for found in _JOINED_KEY.finditer(text) if found[2] or not found[1])
    return [key.span() for key in keys if is_random(key[0]) or (key[0].isupper() and not key[0].isalpha())]
