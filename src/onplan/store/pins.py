"""The definitions that were accepted for each server, and those that wait for a person."""

import json
from typing import Literal

import msgspec

from onplan.core.jsonvalue import Json
from onplan.store.remembering import Table

PinKind = Literal["tool", "prompt", "instructions"]


class Pin(msgspec.Struct, frozen=True):
    source: str
    """The server's name together with its command or URL."""
    kind: PinKind
    name: str
    accepted: Json = None
    waiting: Json = None
    """What the server last showed, if that is not what was accepted."""


class Pins(Table):
    def first_sight(self, source: str) -> bool:
        """True once for each source."""
        known = self._sql.row("SELECT 1 FROM pinned_servers WHERE source = ?", source)
        if not known:
            self._sql.run("INSERT INTO pinned_servers (source) VALUES (?)", source)
        return not known

    def of(self, source: str) -> list[Pin]:
        return self._where("source = ?", source)

    def waiting(self) -> list[Pin]:
        return self._where("waiting IS NOT NULL")

    def save(self, pin: Pin) -> None:
        # The standard encoder, because a server's text can hold lone surrogates.
        texts = [None if value is None else json.dumps(value) for value in (pin.accepted, pin.waiting)]
        self._sql.run(
            "INSERT INTO pins (source, kind, name, accepted, waiting) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (source, kind, name) DO UPDATE SET accepted = excluded.accepted, waiting = excluded.waiting",
            *(pin.source, pin.kind, json.dumps(pin.name), *texts),
        )

    def _where(self, condition: str, *values: object) -> list[Pin]:
        rows = self._sql.rows(f"SELECT source, kind, name, accepted, waiting FROM pins WHERE {condition}", *values)
        return [Pin(row[0], row[1], *(json.loads(text or "null") for text in row[2:])) for row in rows]
