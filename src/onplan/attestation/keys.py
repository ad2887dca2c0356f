"""The public keys that a server trusts: a JWKS, or the URL of one."""

import math
import threading
import time
from functools import lru_cache
from urllib.parse import urlsplit

from onplan.core import jsonvalue
from onplan.core.attestations.claims import PublicKeys, public_keys, refused
from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MIB

_FRESH_SECONDS = 300
_REFETCH_SECONDS = 1
_TIMEOUT_SECONDS = 5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_USAGE = "`keys` takes what `onplan keys jwks` prints, as a dict, or the URL of a gateway's /.well-known/jwks.json."


class Keys:
    """Keys that were given, and never change."""

    def __init__(self, keys: PublicKeys) -> None:
        self._keys = keys

    def must_fetch(self, kid: str) -> bool:
        return False

    def current(self, kid: str) -> PublicKeys:
        """The keys to try on an attestation that names `kid`. It blocks only if `must_fetch`."""
        return self._keys


class _FetchedKeys(Keys):
    """Keys from a URL. They are fetched again when they are old or lack a key, by one thread and at a bounded rate."""

    def __init__(self, url: str) -> None:
        super().__init__({})
        self._url = url
        self._lock = threading.Lock()
        self._fresh_until = self._next_fetch = -math.inf
        self._failure = ""

    def must_fetch(self, kid: str) -> bool:
        return kid not in self._keys or time.monotonic() >= self._fresh_until

    def current(self, kid: str) -> PublicKeys:
        if not self.must_fetch(kid):
            return self._keys
        with self._lock:
            if self.must_fetch(kid) and time.monotonic() >= self._next_fetch:
                self._fetch(kid)
            if self._failure and self.must_fetch(kid):
                raise refused(f"the server cannot fetch onplan's keys ({self._failure})", "Check their URL.")
            return self._keys

    def _fetch(self, kid: str) -> None:
        from http.client import HTTPException

        try:
            self._keys, self._failure = public_keys(jsonvalue.loads(_download(self._url))), ""
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
        except (HTTPException, OSError, ValueError) as error:  # the caller reads this, so it names no address
            self._failure = f"HTTP {code}" if (code := getattr(error, "code", None)) else type(error).__name__
        if self.must_fetch(kid):  # a fetch that found its key does not delay the one after a rotation
            self._next_fetch = time.monotonic() + _REFETCH_SECONDS


def _download(url: str) -> bytes:
    """Follows no redirect, which could lead off HTTPS."""
    from urllib import request

    opener = request.OpenerDirector()
    proxy = request.ProxyHandler({} if urlsplit(url).hostname in _LOOPBACK else None)
    errors = (request.HTTPErrorProcessor(), request.HTTPDefaultErrorHandler())
    for handler in (proxy, request.HTTPHandler(), request.HTTPSHandler(), *errors):
        opener.add_handler(handler)
    with opener.open(url, timeout=_TIMEOUT_SECONDS) as response:
        return bytes(response.read(MIB))


@lru_cache(maxsize=64)
def _at(url: str) -> Keys:
    parts = urlsplit(url)
    if not (parts.scheme == "https" and parts.hostname) and not (
        parts.scheme == "http" and parts.hostname in _LOOPBACK
    ):
        raise ConfigError(f"{_USAGE} The URL must be https://, unless the gateway is on this machine.")
    return _FetchedKeys(url)


def keys_from(given: JsonObject | str) -> Keys:
    try:
        return _at(given) if isinstance(given, str) else Keys(public_keys(given))
    except ValueError:
        raise ConfigError(_USAGE) from None
