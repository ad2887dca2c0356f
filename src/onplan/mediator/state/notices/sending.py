"""One attempt to hand a notice to one target. It blocks, and needs no event loop, so it works while a script exits."""

import time
import urllib.request
from email.utils import mktime_tz, parsedate_tz
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from onplan.config.apprise_urls import open_url, unlogged
from onplan.config.model import NoticeTarget
from onplan.core.values.addresses import is_loopback
from onplan.mediator.state.notices.notice import Notice
from onplan.mediator.state.notices.signing import signed_headers

_TIMEOUT_SECONDS = 10


class Undelivered(Exception):
    """A failed attempt. The message is onplan's own, since a library's or a receiver's could quote the URL."""

    def __init__(self, why: str, *, is_permanent: bool = False, retry_after: float = 0) -> None:
        super().__init__(why)
        self.is_permanent = is_permanent
        self.retry_after = retry_after
        """The seconds for which the receiver has asked to be left alone."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def send(target: NoticeTarget, notice: Notice) -> None:
    try:
        (_post if target.signing_key else _through_apprise)(target, notice)
    except Undelivered:
        raise
    except HTTPError as error:
        error.close()
        is_temporary = error.code in (408, 429) or error.code >= 500
        pause = _seconds_of(error.headers.get("retry-after", "").strip())
        raise Undelivered(f"it answered HTTP {error.code}", is_permanent=not is_temporary, retry_after=pause) from None
    except Exception as error:  # noqa: BLE001 - a plugin or a receiver can fail in any way
        cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, Exception) else error
        raise Undelivered(f"sending failed with {type(cause).__name__}") from None


def _seconds_of(retry_after: str) -> float:
    """The header holds seconds or a date (RFC 9110, 10.2.3). Anything else counts as 0."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        date = parsedate_tz(retry_after)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0


def _post(target: NoticeTarget, notice: Notice) -> None:
    """Posts a webhook. A retry keeps the id, and has its own time."""
    body = notice.webhook_body
    headers = signed_headers(target.signing_key, notice.id, body)
    proxies = urllib.request.ProxyHandler({} if is_loopback(urlsplit(target.url).hostname or "") else None)
    opener = urllib.request.build_opener(_NoRedirects, proxies)
    opener.open(urllib.request.Request(target.url, body, headers), timeout=_TIMEOUT_SECONDS).close()


def _through_apprise(target: NoticeTarget, notice: Notice) -> None:
    service = open_url(target.url)
    if service is None:
        raise Undelivered("Apprise can no longer use its URL", is_permanent=True)
    with unlogged():
        if not service.notify(notice.text, notice.title, body_format="text"):
            raise Undelivered("the service cannot be reached, or refused it")
