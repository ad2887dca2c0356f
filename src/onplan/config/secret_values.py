"""Finds the secrets in a server's settings. They are masked, and `init` keeps them out of the config."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from onplan.config.model import OAuth, ServerConfig
from onplan.config.variables import is_secret_variable, names_in
from onplan.core.text.lazy_regex import LazyRegex

PLAIN_HEADER_PATTERN = (
    r"accept(?:-\w+)?|content-type|user-agent|origin|referer|.*-version|x-mcp-(?:toolsets|tools|readonly)"
)
_PLAIN_HEADER = LazyRegex(PLAIN_HEADER_PATTERN, re.IGNORECASE)
# mcp-remote and curl take `--header NAME:VALUE`, and mcp-proxy takes `--headers NAME VALUE`.
_HEADER_FLAG = LazyRegex(r"-H|--(?:[a-z]+-)?headers?", re.IGNORECASE)
# For other programs -H is a host, as in `localhost:8080` or `unix:///run/docker.sock`.
_HEADER_LINE = LazyRegex(r"([\w-]+)\s*[:=](?!//|[0-9]{1,5}$)\s*(.+)", re.DOTALL)
# A name and its value within a longer text, such as JSON, a connection string or a shell's command.
_SETTING = LazyRegex(
    r"""(?<![\w.-]) (?<!\$\{) ([\w.-]++) ["']? \s*+ [:=] \s*+
    (?= "([^"]*+)" | '([^']*+)' | ((?: \$\{[^}]*+\} | [^\s;,&"'}] )++) )""",
    re.VERBOSE,
)
_WORD = LazyRegex(r""" "([^"]*+)" | '([^']*+)' | (\S++) """, re.VERBOSE)
_LOOKS_RANDOM = LazyRegex(r"(?<![\w-])(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z])[\w-]{24,}")
_SCHEME = LazyRegex(r"(?:bearer|basic|token)$", re.IGNORECASE)


def secrets_of(server: ServerConfig) -> Iterator[str]:
    yield from secrets_in(server.args, server.env, server.headers, server.url)
    if isinstance(server.oauth, OAuth) and server.oauth.client_secret:
        yield server.oauth.client_secret


def secrets_in(args: Sequence[str], env: Mapping[str, str], headers: Mapping[str, str], url: str | None) -> set[str]:
    found = {*_of_headers(headers.items()), *_of_words(args), *_of_address(url or "", is_server=True)}
    for name, value in env.items():
        if is_secret_variable(name) or name.lower().endswith(("auth_header", "authorization_header")):
            found.update(_with_and_without_scheme(value))
        found.update(_of_address(value, is_server=False), _of_settings(value))
        if name.lower().endswith(("header", "headers")) and (line := _HEADER_LINE.fullmatch(value)):
            found.update(_of_headers([(line[1], line[2])]))
    for argument in args:
        found.update(_of_address(argument, is_server=True), _of_settings(argument))
        if " " in argument:  # it may be a command for a shell
            found.update(_of_words(["".join(word) for word in _WORD.findall(argument)], flags_only=True))
    # A server such as mcp-remote fills in a header from its own variables.
    for name in [name for secret in found for name in names_in(secret.replace("$${", "${")) if name in env]:
        found.update(_with_and_without_scheme(env[name]))
    return {secret for secret in found if secret.lower() not in ("", "true", "false") and not _SCHEME.fullmatch(secret)}


def _with_and_without_scheme(value: str) -> tuple[str, ...]:
    scheme, _, rest = value.strip().partition(" ")
    return (value, rest.strip()) if _SCHEME.search(scheme) else (value,)


def _of_headers(headers: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, value in headers:
        if not _PLAIN_HEADER.fullmatch(name):
            yield from (value, value.rpartition(" ")[2])


def _of_words(args: Sequence[str], *, flags_only: bool = False) -> Iterator[str]:
    words = [part for each in args for part in (each.split("=", 1) if re.match(r"[\w.-]+=", each) else [each])]
    for place, (flag, value) in enumerate(pairwise(words)):
        if value.startswith("--") or flag.startswith("--no-") or (flags_only and not flag.startswith("-")):
            continue
        if is_secret_variable(flag) or flag.lower().endswith("bearer"):
            yield from _with_and_without_scheme(value)
        elif flag in ("-u", "--user") and re.fullmatch(r"[\w.@-]+:(?!//)(?![0-9]*$)[^$].{7,}", value):
            yield value.partition(":")[2]
        elif _HEADER_FLAG.fullmatch(flag):
            following = words[place + 2 : place + 3]
            if line := _HEADER_LINE.fullmatch(value):
                yield from _of_headers([(line[1], line[2])])
            elif following and re.fullmatch(r"[\w-]+", value) and not following[0].startswith("-"):
                is_a_header = flag != "-H" or "-" in value or is_secret_variable(value)
                yield from _of_headers([(value, following[0])] if is_a_header else ())


def _of_settings(text: str) -> Iterator[str]:
    for name, *values in _SETTING.findall(text):
        # A bare `key` more often names an entry, and `auth://` starts a URL.
        if is_secret_variable(name) and name.lower() != "key" and not values[2].startswith("//"):
            yield from _with_and_without_scheme("".join(values))


def _of_address(text: str, *, is_server: bool) -> Iterator[str]:
    try:
        url = urlsplit(text)
    except ValueError:
        return
    yield from (url.password or "", unquote(url.password or ""))
    yield from (value for name, value in parse_qsl(url.query) if is_secret_variable(name))
    # Some services give each account an address with its key in it.
    if is_server and url.scheme in ("http", "https") and _LOOKS_RANDOM.search(f"{url.path}?{url.query}"):
        yield text[text.index(url.netloc) + len(url.netloc) :]
