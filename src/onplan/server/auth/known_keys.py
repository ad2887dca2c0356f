"""Looks API keys up without blocking the event loop, and remembers them where a look-up is a round trip."""

import asyncio
import time
from dataclasses import dataclass

from onplan.store import Store
from onplan.store.tables import changes
from onplan.store.tables.api_keys import ApiKey

_REMEMBERED_SECONDS = 60


class KnownKeys:
    """The API keys that this event loop has met, by their hashes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._next_reads: dict[str, asyncio.Task[ApiKey | None]] = {}
        self._found: dict[str, tuple[ApiKey, int, float]] = {}
        """Each live key, with the change feed's mark and the time from before it was read."""

    def remembered(self, key_hash: str) -> ApiKey | None:
        """The key, unless its revocation has been heard of. That can lag, so allow nothing on this alone."""
        if found := self._found.get(key_hash):
            key, since, read_at = found
            is_old = time.monotonic() - read_at > _REMEMBERED_SECONDS
            if not (is_old or self.store.changes.has_changed([changes.of_key(key.caller.agent)], since)):
                return key
        return None

    async def find(self, key_hash: str) -> ApiKey | None:
        """Reads the key in the event loop's next turn, once for all the requests that bring it in this turn.

        Every request thus waits for a read that begins after it arrived, so a revoked key is refused at once. A read
        for each request would add a quarter to the CPU of a call under load.
        """
        if key_hash not in self._next_reads:
            self._next_reads[key_hash] = asyncio.create_task(self._read(key_hash))
        return await asyncio.shield(self._next_reads[key_hash])

    async def _read(self, key_hash: str) -> ApiKey | None:
        del self._next_reads[key_hash]
        since, read_at = self.store.changes.mark, time.monotonic()
        key = await self.store.look(lambda tx: tx.api_keys.find(key_hash))
        if key is None:
            self._found.pop(key_hash, None)
        elif not self.store.is_local:
            self._found[key_hash] = key, since, read_at
        return key


@dataclass(frozen=True, slots=True)
class KeyCheck:
    """Whether one API key is still valid."""

    keys: KnownKeys
    key_hash: str

    def __call__(self) -> bool:
        """For a transaction, in which it reads. Elsewhere it blocks."""
        return self.keys.store.peek(lambda tx: tx.api_keys.find(self.key_hash)) is not None

    async def lasts(self) -> bool:
        """For a stream or session that is open. It asks the database only after word of a change."""
        return (self.keys.remembered(self.key_hash) or await self.keys.find(self.key_hash)) is not None
