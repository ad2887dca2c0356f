"""The URL elicitations that a legacy server has reported complete, for programs that ask after the notice has come."""

import asyncio
from collections import deque
from contextlib import suppress

from onplan.core.jsonvalue import digest

_KEPT = 256


class Completions:
    """The latest of one connection. Only digests are kept, since a server's id may have any length."""

    def __init__(self) -> None:
        self._latest: deque[str] = deque(maxlen=_KEPT)
        self._changed = asyncio.Event()

    def note(self, elicitation_id: str) -> None:
        self._latest.append(digest(elicitation_id))
        self._changed.set()
        self._changed.clear()

    async def wait(self, elicitation_id: str, seconds: float) -> bool:
        wanted = digest(elicitation_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while wanted not in self._latest:
                    await self._changed.wait()
        return wanted in self._latest
