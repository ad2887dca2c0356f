"""Pins: what a server first showed is accepted, and anything else waits for a person."""

import difflib
import json
from typing import Literal

import msgspec

from onplan.config import Config
from onplan.core.call import Owner
from onplan.core.jsonvalue import Json, digest, same
from onplan.core.values import replace
from onplan.mediator.installation import Installation
from onplan.store import Transaction
from onplan.store.pins import Pin, PinKind

PinState = Literal["pinned", "new", "changed"]
Definitions = dict[tuple[PinKind, str], Json]


class Change(msgspec.Struct, frozen=True):
    server: str
    pin: Pin

    @property
    def id(self) -> str:
        return self.server if self.pin.kind == "instructions" else f"{self.server}__{self.pin.name}"

    @property
    def state(self) -> PinState:
        return "new" if self.pin.accepted is None else "changed"

    @property
    def digest(self) -> str:
        return digest(self.pin.waiting)[:16]

    def diff(self) -> list[str]:
        accepted, offered = _lines(self.pin.accepted), _lines(self.pin.waiting)
        return list(difflib.unified_diff(accepted, offered, "accepted", "offered", lineterm=""))


def _lines(definition: Json) -> list[str]:
    text = json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False)
    return [] if definition is None else text.split("\n")


def source_of(config: Config, server: str, owner: Owner | None = None) -> str:
    """Each owner's copy has its own pins, since a server may show each of them other tools."""
    # Masked, so that a rotated secret does not make it another server, whose definitions would be accepted.
    entry = config.servers[server]
    source = digest([server, *(config.masker.mask(text or "") for text in (entry.command, entry.url, *entry.args))])
    return f"{source}/{owner.key}" if owner else source


def compare(
    home: Installation, tx: Transaction, server: str, source: str, shown: Definitions
) -> dict[tuple[PinKind, str], PinState]:
    """Store what the server shows now, and say how each definition stands."""
    if tx.pins.first_sight(source):
        for (kind, name), definition in shown.items():
            tx.pins.save(Pin(source, kind, name, accepted=definition))
        home.record(tx, "pin", server=server, event="first_seen", size=len(shown))
        return dict.fromkeys(shown, "pinned")

    pins = {(pin.kind, pin.name): pin for pin in tx.pins.of(source)}
    states: dict[tuple[PinKind, str], PinState] = {}
    for key, definition in shown.items():
        pin = pins.get(key) or Pin(source, *key)
        change = Change(server, replace(pin, waiting=None if same(pin.accepted, definition) else definition))
        states[key] = "pinned" if change.pin.waiting is None else change.state
        if not same(pin.waiting, change.pin.waiting):
            tx.pins.save(change.pin)
            home.record(tx, "pin", server=server, tool=change.id, event=states[key], pin=digest(definition)[:16])
    return states


def waiting(config: Config, tx: Transaction, seen_by: Owner | None = None) -> list[Change]:
    """A new definition stays here even if its server withdraws it: a model may have read it."""
    pins = tx.pins.waiting()
    servers = {source_of(config, server): server for server in config.servers} if pins else {}
    return [
        Change(server, pin)
        for pin in pins
        if (server := servers.get(pin.source.partition("/")[0]))
        and (pin.kind != "tool" or config.servers[server].tools.admits(pin.name))
        and (seen_by is None or _is_shown(config, server, pin, seen_by))
    ]


def _is_shown(config: Config, server: str, pin: Pin, caller: Owner) -> bool:
    entry = config.servers[server]
    return entry.is_open_to(caller.tenant) and pin.source == source_of(config, server, entry.owner_for(caller))


def accept(home: Installation, tx: Transaction, change: Change, by: str) -> None:
    tx.pins.save(replace(change.pin, accepted=change.pin.waiting, waiting=None))
    home.record(tx, "pin", server=change.server, tool=change.id, event="accepted", pin=change.digest, by=by)
