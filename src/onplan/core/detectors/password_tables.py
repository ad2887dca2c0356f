"""Finds the values under `password` in a CSV file, as browsers and password managers export them."""

import re
from collections.abc import Iterator

from onplan.core.text.credentials import VALUE_CHAR
from onplan.core.text.search import Search, Span, compiled

_HEADING_BYTES = 2000
# The patterns are for text as JSON writes it.
_NAME = r"(?i:(?:login_)?password)"
_QUOTE = r'(?:\\+")?'
_LINE_END = r"\\+[nr]"
_HEADING = rf",{_QUOTE}{_NAME}{_QUOTE}(?:,{_QUOTE}[\w -]+{_QUOTE})*{_LINE_END}"
_LINE_START = re.compile(rb'.*(?:\\[nr]|(?<!\\)")', re.DOTALL)
_NAMES = re.compile(rb'(?:\xef\xbb\xbf)?[\w ,\\"-]*')
_CELL = r'(?:\\+"(?:[^\\"]|\\+"\\+")*\\+"|(?:[^,\\"]|\\+t)*)'
_MOST_COLUMNS = 30
_LAST_CELL = re.compile(rf'.*[,"]({VALUE_CHAR}+)'.encode(), re.DOTALL)


def find(search: Search) -> Iterator[Span]:
    """The span of each row's value. The heading must be at the start of the result."""
    data = search.data
    has_word = b"password" in data[:_HEADING_BYTES].lower()
    if not (has_word and (heading := compiled(_HEADING).search(data, 0, _HEADING_BYTES))):
        return
    line = _LINE_START.match(data, 0, heading.start())
    names = data[line.end() if line else 0 : heading.start()]
    column = names.count(b",") + 1
    if column > _MOST_COLUMNS or not _NAMES.fullmatch(names):
        return
    row = rf"{_LINE_END}(?:{_CELL},){{{column}}}{_QUOTE}{VALUE_CHAR}{{8,}}"
    for start, end in search.candidates(row, heading.start()):
        if cell := _LAST_CELL.match(data, start, end):
            yield cell.span(1)
