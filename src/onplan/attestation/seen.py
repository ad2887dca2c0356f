"""Where the middleware remembers the attestations that it has accepted."""

import threading
import time
from typing import Protocol

from onplan.core.attestations.claims import refused

_MOST_KEYS = 200_000
_SWEEP_SECONDS = 10


class SeenStore(Protocol):
    """A set of keys that expire, which a server's replicas share. Each operation must be atomic."""

    async def add(self, key: str, expires: int) -> bool:
        """Keeps the key until the Unix time `expires`. False if it was there already."""

    async def remove(self, key: str) -> bool:
        """False if the key was not there."""


class MemoryStore:
    """The keys of one process. When it is full it refuses calls, since to forget a key would allow a replay."""

    def __init__(self) -> None:
        self._keys: dict[str, int] = {}
        self._swept = 0.0
        self._lock = threading.Lock()

    async def add(self, key: str, expires: int) -> bool:
        with self._lock:
            if abs((now := time.time()) - self._swept) >= _SWEEP_SECONDS:
                self._keys, self._swept = {each: ends for each, ends in self._keys.items() if ends > now}, now
            if key in self._keys:
                return False
            if len(self._keys) >= _MOST_KEYS:
                raise refused(
                    "the server has had more calls than it can remember", "Wait a minute, or give it a `store`."
                )
            self._keys[key] = expires
            return True

    async def remove(self, key: str) -> bool:
        with self._lock:
            return self._keys.pop(key, None) is not None
