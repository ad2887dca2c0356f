"""The templates, and the files that pages load."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from markupsafe import Markup

from onplan.admin import record_words, run_history
from onplan.admin.record_words import duration
from onplan.admin.search_log import STATUSES, answer_to
from onplan.console import untrusted_text
from onplan.console.phrases import worded
from onplan.core.display.call import describe_call
from onplan.core.hold_words import REASONS
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import phrases
from onplan.core.text.visible import visible

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC = {
    "/static/console.css": "text/css; charset=utf-8",
    "/static/console.js": "text/javascript; charset=utf-8",
    "/static/icon.svg": "image/svg+xml",
}
_JOINED = {"/static/console.css": "styles", "/static/console.js": "scripts"}

ShownId = Callable[[int], int | str]

# The relative path from the page being rendered to the console's root. Jinja's imported macros see no other context.
_to_root: ContextVar[str] = ContextVar("to_root")
_shown_id: ContextVar[ShownId | None] = ContextVar("shown_id")


def render(template: str, path: str, context: JsonObject, shown_id: ShownId | None = None) -> bytes:
    """`path` is the page's address. Its links are relative, so they work under any prefix that a proxy removes.

    `shown_id` gives a record's id as the viewer may know it. Templates print each one through `record_id`.
    """
    _shown_id.set(shown_id)
    _to_root.set("../" * (path.count("/") - 1) or "./")
    return _environment().get_template(f"{template}.html").render(context).encode()


@cache
def static_file(path: str) -> bytes:
    """The style sheet and the script are each joined from a folder's files, `base` first, to take one request."""
    folder = files("onplan.console").joinpath("static")
    if path not in _JOINED:
        return folder.joinpath(path.removeprefix("/static/")).read_bytes()
    parts = sorted(folder.joinpath(_JOINED[path]).iterdir(), key=lambda p: (not p.name.startswith("base."), p.name))
    return b"\n".join(part.read_bytes() for part in parts)


@cache
def _environment() -> "Environment":
    import jinja2  # a gateway whose console nobody opens does not pay for it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("onplan.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        marked=untrusted_text.marked, brief=untrusted_text.brief, moment=_moment, duration=duration, count="{:,}".format
    )
    environment.filters.update(worded=worded, record_id=_record_id)
    environment.globals.update(record_words=record_words, run_state=run_history.state_of)
    environment.globals.update(describe_call=describe_call, answer_to=answer_to)
    environment.globals.update(url=_url, hold_url=_hold_url, body=lambda **fields: json.dumps(fields))
    environment.globals.update(how_often=phrases.how_often)
    environment.globals.update(what_lifts=phrases.APPROVING_OPEN_TARGETS)
    environment.globals.update(reason_words=REASONS, status_words=STATUSES)
    return environment


def _spelled_out(value: object) -> object:
    """Spells out invisible characters in all that a template prints, even where a filter was forgotten."""
    return "" if value is None else value if isinstance(value, Markup) else visible(str(value))


def _record_id(number: int | None) -> int | str | None:
    shown_id = _shown_id.get()
    return shown_id(number) if shown_id and number else None


def _url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    address = _to_root.get() + path.removeprefix("/")
    return f"{address}?{urlencode(given, errors='replace')}" if given else address


def _hold_url(hold_id: str | None) -> str:
    return _url(f"/holds/{quote(hold_id or '', safe='', errors='replace')}")


def _moment(at: datetime | float, style: str = "relative") -> Markup:
    """A time in UTC, which the page's script converts to the reader's time zone."""
    when = at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    html = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return html.format(when.isoformat(timespec="seconds"), style, when.strftime("%Y-%m-%d %H:%M:%S UTC"))
