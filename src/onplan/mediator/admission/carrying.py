"""Finds out whether a call would carry a credential from an earlier result to another server or to the web."""

from collections.abc import Callable, Sequence
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING

from onplan.core.call import Call
from onplan.core.decision_input import CarriedCredential
from onplan.core.jsonvalue import is_small, scalars
from onplan.core.limits import MAX_CHARS_SEARCHED_FOR_CREDENTIALS
from onplan.core.plans.matching import Unprepared
from onplan.core.risk import host_tools
from onplan.core.text.redaction import FindMore
from onplan.core.values import credential_ends
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.credentials import UNKNOWN, Credential

if TYPE_CHECKING:
    from onplan.mediator.admission.preparing import PreparedCall

_CHARS_SEARCHED_UNDER_THE_LOCK = 300
_OF_A_HOSTS_SERVER = f"{host_tools.GROUP}__mcp__"


def carried(
    installation: Installation, tx: Transaction, run: str, prepared: "PreparedCall"
) -> CarriedCredential | None:
    """Raises Unprepared if the arguments are too long to search while the database is locked."""
    call = prepared.call
    if call.target.availability != "offered" or call.args_problem or _stays_on_the_machine(call):
        return None
    known, receiver = tx.credentials.of_run(run), issuer_of(call.target.server, call.target.name)
    is_one_server = not call.given_a_url and receiver != host_tools.GROUP
    own = {each.value for each in known if each.issuer == receiver} if is_one_server else set()
    foreign = tuple(
        each
        for each in known
        if each.value not in own or (each.value == UNKNOWN and each.issuer != receiver)  # that is no one credential
    )
    if not foreign:
        return None

    def search() -> None:
        prepared.searched[foreign] = _search(call, foreign, partial(_keyed, installation.keys.sightings))

    if foreign not in prepared.searched:
        if not is_small([call.target.name, call.args], _CHARS_SEARCHED_UNDER_THE_LOCK):
            raise Unprepared(search)
        search()
    return prepared.searched[foreign]


def finder(installation: Installation, tx: Transaction, run: str) -> FindMore | None:
    """Finds the run's credentials for its records, also a password that neither a name nor a shape gives away."""
    known = {each.value: each.width for each in tx.credentials.of_run(run) if each.value != UNKNOWN}
    if not known:
        return None
    key = installation.keys.sightings
    return credential_ends.Finder(set(known.values()), lambda digest: _keyed(key, digest) in known).spans


def issuer_of(server: str | None, tool: str) -> str:
    """The server behind a tool. A host's own MCP servers are all in the group `host`, and are told apart here."""
    return "__".join(tool.split("__")[:3]) if tool.startswith(_OF_A_HOSTS_SERVER) else server or ""


def stored(installation: Installation, digest: str, issuer: str, source: str) -> Credential:
    """The row for a digest from `credential_ends.digest_of`."""
    width, _, value = digest.partition(":")
    return Credential(_keyed(installation.keys.sightings, bytes.fromhex(value)), int(width), issuer, source)


def _keyed(key: bytes, digest: bytes) -> int:
    return int.from_bytes(blake2b(digest, key=key, person=b"credential", digest_size=8).digest()) >> 1


def _stays_on_the_machine(call: Call) -> bool:
    """Whether a host reads files, edits its workspace, or runs a command that only reads or is in its sandbox."""
    name, args = call.target.name, call.args
    if name == host_tools.SHELL:
        return call.target.risk == "read" or args.get(host_tools.SANDBOXED) is True
    return name == host_tools.READ or (name == host_tools.EDIT and "workspace" in args)


def _search(call: Call, foreign: Sequence[Credential], keyed: Callable[[bytes], int]) -> CarriedCredential | None:
    """Where it cannot tell, for too many credentials or too much text, it takes the call to carry one."""
    by_value = {each.value: each for each in reversed(foreign)}
    widths = {each.width for each in foreign if each.value != UNKNOWN}
    parts = scalars({"uri": call.target.name} if call.target.kind == "resource" else call.args)
    texts = [(name, str(part)) for name, part in parts if type(part) in (str, int)]
    if sum(len(text) for _, text in texts) > MAX_CHARS_SEARCHED_FOR_CREDENTIALS:
        return CarriedCredential("", foreign[0].source, is_certain=False)
    for name, text in texts:
        for reading in credential_ends.readings(text):
            for width in widths:
                for digest in credential_ends.digests_in(reading, width):
                    if found := by_value.get(keyed(digest)):
                        return CarriedCredential(name, found.source)
    return CarriedCredential("", by_value[UNKNOWN].source, is_certain=False) if UNKNOWN in by_value else None
