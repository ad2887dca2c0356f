"""Finds the parts of a call's text that may be masked for a person who judges the call.

An agent writes this text, and could dress a command up as a secret. So a span covers only the characters of a
credential. It ends before anything that a shell, a database or a URL parser would act on, and it never covers a host,
a path or a function's name. Where a real secret contains such syntax, the rest of it is shown.

Every pattern here takes linear time: repetitions are possessive or bounded, and each search moves past what it read.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from onplan.core.text import service_keys
from onplan.core.text.credentials import Credential, joined_keys
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.scanning import end_of

Span = tuple[int, int]

# A secret's characters, up to the first that could be syntax.
_VALUE = LazyRegex(
    r"""(?:
        \w++ | (?!/\*|--(?![\w-])|/\.\.) [.+/=~:^!\#*?-]           # not a comment in SQL, nor a parent folder
        | @(?![\w-]{1,63}+(?:\.[\w-]{1,63}+)*?\.(?:[A-Za-z]{2,24}|\d{1,3}\.\d{1,3})\b)  # not user@host
        | %(?![A-Za-z_]{3,40}%) | \$\$ | \$(?![A-Za-z_{(\['"])      # not a variable or a substitution
    )*+""",
    re.VERBOSE,
)
_HOST = LazyRegex(r"(?:[\w-]{1,63}+\.)+(?:[A-Za-z]{2,24}|\d{1,3})\.?(?::\d+)?(?:/.*)?")
_MORE_OF_A_NAME = LazyRegex(r"[\w-]{0,63}+\.\w|\(")
_PATH = LazyRegex(r"(?:~|\.\.?)?/[\w.*/ ~-]*+|~|\.\.?|\*")
_PLAIN_WORDS = LazyRegex(r"[a-z]++(?:[-_/.][a-z]++)*+")
_NOT_A_SECRET = LazyRegex(r"null|none|true|false|default|[01]|--?[a-z-]*+|[\W_]{1,3}", re.IGNORECASE)
_FUNCTION_CALL = LazyRegex(r"[A-Za-z_][\w.:]*+\(|[A-Za-z_.:]++[ \t]{1,80}\((?![a-z]+ [a-z])")
_BASE64 = LazyRegex(r"[A-Za-z0-9+/]++={0,2}")
_URL_START = LazyRegex(r"[A-Za-z][A-Za-z0-9+.-]{0,30}://[^\s/?#\\]*+[/?#]?")

_UP_TO_A_HOST = LazyRegex(r"[^\s/@\\]*+@")
_KEY_WORD = LazyRegex(r"\\++[nr]?|(-----END )|([A-Za-z0-9+/]++={0,2})")
_KEY_BLANKS = LazyRegex(r"(?:\s|\\++[nr])*+")
_KEY_LINE_CHARS = 40
# A field that is longer than this holds a secret only if it is a file in base64.
_SECRET_FIELD_CHARS = 65_536
_ENCODED = LazyRegex(r"[A-Za-z0-9+/=\r\n]*+")

_MASK = LazyRegex(r"\[redacted: [0-9,]{1,12} characters?\]")
_VARIABLE = LazyRegex(r"(?:\$\{?|%)(\w++)")
_VARIABLE_AS_COMMAND = LazyRegex(
    r"""(?:[;&|({`\n]|\b(?:eval|exec|env|sudo|source|xargs|then|do|(?:ba)?sh(?: -c)?)\b)[ \t"']{0,80}+\$\{?(\w++)"""
)
_SQL = LazyRegex(r"\b(?:select\b.{1,200}?\bfrom|delete\b.{1,80}?\bfrom|update\b.{1,80}?\bset)\b", re.DOTALL)
_BEFORE_A_COLUMN = ("where", "set", "and", "or", "not", "on", "when", "having", ",", "(", ".", "*/")
_LETTER_AND_DIGIT = LazyRegex(r"[A-Za-z]\d|\d[A-Za-z]")
_BEFORE_A_CREDENTIAL = ("bearer", "token", "password", "passwd", "secret", "-key", "_key", "-p", "echo")
_EMPTY_VARIABLE = LazyRegex(r"""\w= ["']?\Z""")
_CALLED = LazyRegex(r"\b(\w++)\(")
_IDENTIFIER = LazyRegex(r"[A-Za-z_][A-Za-z_.]*+")
_WORD = LazyRegex(r"\w++")

# Programs whose names are not also words that a passphrase might start with.
_PROGRAM = (
    r"(?:rm|rmdir|mv|cp|dd|ls|ln|sh|bash|zsh|pwsh|powershell|cmd|sudo|eval|exec|xargs|chmod|chown|mkfs|pkill|killall"
    r"|reboot|shutdown|poweroff|systemctl|crontab|curl|wget|nc|ssh|scp|rsync|git|gh|npm|npx|pip|uv|apt|python3?|perl"
    r"|docker|kubectl|terraform|aws|gcloud|psql|mysql|sqlite3)"
)
_CODE = LazyRegex(
    rf"""
    \$\([^()]{{1,200}}+[()] | \$\{{\w | `[^`\s]{{0,200}}+\s[^`]{{0,200}}+`   # a substitution
    | \A\s*+{_PROGRAM}\s+\S | [;&|(`{{\n][ \t]{{0,80}}+{_PROGRAM}(?![\w=:"'-])  # a well-known program
    | \S[ \t]{{1,80}}+(?:--?[a-z]|(?:~|\.\.?)?/(?:[a-z]|\Z)|&&|\|\|?[ \t]|>>?[ \t]?[/~.])  # an option, path or operator
    | ['"][ \t)]{{0,80}}+(?:;[ \t]|--[ \t]|(?i:or|and|union)[ \t(]) | /\*\*/  # the end of a string in SQL
    | (?i:\b(?:(?:drop|alter|truncate|create)\s+(?:table|database|schema|user|role)|delete\s+from|insert\s+into
        |update\s+\S{{1,80}}+\s+set|grant\s+all|select\s[^\n]{{1,80}}?\sfrom)\b)
    """,
    re.VERBOSE,
)


def in_text(text: str) -> list[Span]:
    """The spans of everything that is shaped like a credential. They are in no order, and may overlap."""
    search = _Search(text)
    found = {each: _FINDERS[each](search, each.in_call) for each in Credential if each.starts_in(search.lower)}
    logins = found.pop(Credential.URL_LOGIN, ())
    joined = (span for span in joined_keys(text) if not _HOST.fullmatch(text, span[0], span[1] + 3))
    spans = sorted([*joined, *search.service_keys(), *(span for spans in found.values() for span in spans)])
    return [*_outside(spans, search.hosts()), *logins]


def in_secret_field(text: str) -> list[Span]:
    """The spans of a value under a name such as `password`: all of it, unless it is a command, a path or a URL."""
    is_a_document = len(text) > _SECRET_FIELD_CHARS and not _ENCODED.fullmatch(text)
    if is_a_document or reads_as_code(text[:_SECRET_FIELD_CHARS]) or _is_path(text):
        return in_text(text)
    start = url.end() if (url := _URL_START.match(text)) else 0
    spans = in_text(text[:start])
    # A hold is stored with its configured secrets masked. A second mask over one would give the wrong size.
    for mask in _MASK.finditer(text, start):
        spans.append((start, mask.start()))
        start = mask.end()
    return [*spans, (start, len(text))]


def reads_as_code(text: str) -> bool:
    """Whether the text has the syntax of a shell command or of SQL. A passphrase or a random password has none."""
    return _CODE.search(text) is not None


class _Search:
    """One text, with a finder for each kind of credential. A finder yields only the matches that are safe to hide."""

    def __init__(self, text: str) -> None:
        self.text = text
        # U+0130 is the one letter that grows longer in lower case, which would shift every position after it.
        self.lower = text.replace("\u0130", "?").lower()

    def named_values(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """`password=VALUE`, `"token": "VALUE"` and `?sig=VALUE`, in any case."""
        position = 0
        while name := pattern.search(self.lower, position):
            start = url.end() if (url := _URL_START.match(self.text, name.end())) else name.end()
            position = end_of(_VALUE, self.text, start)
            if position > start and (url or self._may_hide(name, position)):
                yield start, position

    def assigned_values(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """`password: VALUE` and `secret = "VALUE"`. In a command, a word after a space is an operand or a program."""
        for start, end in self.named_values(pattern):
            line = self.text[max(start - 200, 0) : start].replace("\\\n", " ").rpartition("\n")[2]
            if not (_HOST.fullmatch(self.text, start, end) or _EMPTY_VARIABLE.search(line[-5:])) and not (
                line.rstrip("\"'").endswith(" ") and reads_as_code(line)
            ):
                yield start, end

    def _may_hide(self, name: re.Match[str], end: int) -> bool:
        start, value = name.end(), self.text[name.end() : end]
        if _NOT_A_SECRET.fullmatch(value) or _is_path(value):
            return False
        backwards = _WORD.match(self.lower[max(name.end(1) - 64, 0) : name.end(1)][::-1])
        variable = backwards[0][::-1] if backwards else name[1]
        if name[0].endswith(("'", '"')):
            # The quote may close a string, as in `"token="+read(file)`.
            is_code = value[0] in "+.%*-/" and bool(
                _IDENTIFIER.fullmatch(value, 1) or _FUNCTION_CALL.match(self.text, start + 1)
            )
        else:
            is_code = self._is_an_expression(variable, start, value)
        return not (is_code or self._is_acted_on(variable, value))

    def _is_an_expression(self, variable: str, start: int, value: str) -> bool:
        """Whether a value without quotes is code: `token=f(x)`, `send(token=os.environ)` or `WHERE token=column`."""
        if _FUNCTION_CALL.match(self.text, start) or value.lower() == variable:
            return True
        if _IDENTIFIER.fullmatch(value) and not value.isalpha():
            after = self.text[start + len(value) : start + len(value) + 1]
            if after in ("[", ")") or (after == "," and "(" in self.text[max(start - 200, 0) : start]):
                return True
        return not _LETTER_AND_DIGIT.search(value) and self._is_a_column(start - len(variable) - 1)

    def _is_acted_on(self, variable: str, value: str) -> bool:
        """Whether the text goes on to use the variable as a program, a host or a file, as in `rm -r $TOKEN`."""
        if variable in self._programs:
            return not _is_random(value)
        if _HOST.fullmatch(value):
            return variable in self._expanded
        return bool(_PLAIN_WORDS.fullmatch(value) or re.fullmatch(_PROGRAM, value)) and variable in self._operands

    def _is_a_column(self, start: int) -> bool:
        """Whether the name at `start` follows a word such as WHERE or SET in an SQL statement."""
        before = self.lower[max(start - 200, 0) : start].rstrip()
        return before.endswith(_BEFORE_A_COLUMN) and start > self._sql_start

    @cached_property
    def _sql_start(self) -> int:
        """Where the first SQL statement that may compare or set columns begins, or the end of the text."""
        statement = _SQL.search(self.lower) if "where" in self.lower or "update" in self.lower else None
        return statement.start() if statement else len(self.text)

    @cached_property
    def _expanded(self) -> set[str]:
        return set(_VARIABLE.findall(self.lower))

    @cached_property
    def _operands(self) -> set[str]:
        """The variables that the text expands, other than those that it passes on as credentials."""
        lower = self.lower
        return {
            found[1]
            for found in _VARIABLE.finditer(lower)
            if not lower[max(found.start() - 20, 0) : found.start()].rstrip(" \"'=:").endswith(_BEFORE_A_CREDENTIAL)
        }

    @cached_property
    def _programs(self) -> set[str]:
        """The variables that the text runs as a command or calls as a function."""
        commands = _VARIABLE_AS_COMMAND.findall(self.lower) if "$" in self.text else []
        return {*commands, *(_CALLED.findall(self.lower) if "(" in self.text else [])}

    def after_schemes(self, matches: Iterator[re.Match[str]]) -> Iterator[Span]:
        """`Bearer VALUE` and `Basic VALUE`. Outside a header, the next word may be a file or a program."""
        for found in matches:
            value = self.text[found.start(1) : found.end(1)]
            line = self.text[max(found.start() - 200, 0) : found.end()].rpartition("\n")[2]
            before = line.removesuffix(self.text[found.start() : found.end()]).rstrip()
            is_in_header = found.start() == 0 or before.endswith((":", '"', "'", "="))
            is_a_name = (
                not is_in_header and _PLAIN_WORDS.fullmatch(value) and (not value.isalpha() or reads_as_code(line))
            )
            if not (is_a_name or _is_path(value) or _HOST.fullmatch(value)):
                yield found.span(1)

    def api_keys(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """Keys with a known prefix. `sk-production-cluster` is a name, and no key."""
        for found in pattern.finditer(self.text):
            is_a_name = found[0].count("-") + found[0].count("_") > 1 and _PLAIN_WORDS.fullmatch(found[0])
            is_a_host = "_" not in found[0] and _HOST.fullmatch(self.text, found.start(), found.end() + 3)
            if not (is_a_name or is_a_host):
                yield found.span()

    def service_keys(self) -> Iterator[Span]:
        """Keys in a service's own format. Some formats also fit a host or a function's name."""
        for start, end in service_keys.in_text(self.text):
            key = self.text[start:end]
            if not (_HOST.fullmatch(key) or _MORE_OF_A_NAME.match(self.text, end)):
                yield start, start + end_of(_VALUE, key, 0)

    def jwts(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """`eyJaaaaaaaa.attacker.example` is a host, and no JWT."""
        return (found.span() for found in pattern.finditer(self.text) if found[1] and not _HOST.fullmatch(found[0]))

    def private_keys(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """The lines of base64 after a PEM header, even in quotes or comments. Other text among them stays."""
        text, position = self.text, 0
        while header := pattern.search(text, position):
            start, end, position = None, header.end(), len(text)
            for word in _KEY_WORD.finditer(text, end):
                if word[1]:
                    position = word.end()
                    break
                if not word[2]:
                    continue
                # Only a short gap is read, so that a long one is not read again for every word.
                is_next = bool(word.start() - end < 200 and _KEY_BLANKS.fullmatch(text, end, word.start()))
                if not self._is_key_line(word, is_next=is_next, follows_a_line=start is not None):
                    continue
                if start is not None and not is_next:
                    yield start, end
                start, end = start if start is not None and is_next else word.start(), word.end()
            if start is not None:
                yield start, end

    def _is_key_line(self, word: re.Match[str], *, is_next: bool, follows_a_line: bool) -> bool:
        line = word[2]
        if _is_path(line) or line.islower() or self.text.startswith(("(", ".", "_"), word.end()):
            return False
        if len(line) >= _KEY_LINE_CHARS:
            return True
        is_a_word = line.isalpha() and (line.isupper() or line.istitle())
        if is_a_word or line.isdigit() or not any(map(str.isalnum, line)):
            return False
        # A key's last line is short, and so is one that was cut off.
        after = self.text[word.end() : word.end() + 40]
        is_last = not after.strip() or "-----END " in after
        return (is_next and (is_last or not line.isalpha())) or (follows_a_line and is_last)

    def hosts(self) -> Iterator[Span]:
        """Each URL's host, with the `@` before it."""
        for found in Credential.URL_LOGIN.in_call.finditer(self.text):
            yield found.start(1) + max(found[1].find("@"), 0), found.end(1)

    def url_logins(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """The password in `://user:password@host`, and the user if that is a token."""
        text = self.text
        for found in pattern.finditer(text):
            user, colon, rest = found[1].partition(":")
            start = found.start(1) + len(user) + 1
            if not colon or "@" in user or user.startswith("["):
                continue
            if "@" in rest:
                end = start + rest.rindex("@")
            elif rest and not rest.isdigit() and (login := _UP_TO_A_HOST.match(text, found.end(1))):
                end = login.end() - 1  # the password has a `#` or `?`, and what precedes that is no port
            else:
                continue
            yield start, start + end_of(_VALUE, text[start:end], 0)
            if len(user) >= 16 and user.isalnum() and not user.isalpha():
                yield found.start(1), start - 1


_FINDERS: dict[Credential, Callable[[_Search, re.Pattern[str]], Iterator[Span]]] = {
    Credential.BEARER: lambda search, pattern: search.after_schemes(pattern.finditer(search.lower)),
    Credential.BASIC: lambda search, pattern: search.after_schemes(pattern.finditer(search.text)),
    Credential.URL_LOGIN: _Search.url_logins,
    **dict.fromkeys((Credential.IN_QUERY, Credential.NAMED), _Search.named_values),
    Credential.ASSIGNED: _Search.assigned_values,
    **dict.fromkeys((Credential.API_KEY, Credential.AWS_KEY), _Search.api_keys),
    Credential.JWT: _Search.jwts,
    Credential.PRIVATE_KEY: _Search.private_keys,
}


def _outside(spans: list[Span], hosts: Iterator[Span]) -> Iterator[Span]:
    """Cuts each span off before the first host that it touches. Both are in order."""
    host = next(hosts, None)
    for start, end in spans:
        while host and host[1] <= start:
            host = next(hosts, None)
        yield start, min(end, host[0]) if host else end


def _is_path(value: str) -> bool:
    return _PATH.fullmatch(value) is not None and not _is_random(value)


def _is_random(value: str) -> bool:
    """Whether it looks like random bytes in base64, which may start with a slash."""
    sample = value[:200]
    return (
        len(sample) >= 32 and _BASE64.fullmatch(sample) is not None and sum(map(str.isupper, sample)) > len(sample) / 6
    )
