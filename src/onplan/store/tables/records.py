"""The records of the audit log, decoded for searching and showing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from onplan.core.call import Kind, Risk
from onplan.core.decision import Reason, Unenforced
from onplan.core.holds import Approver, answerer_label
from onplan.core.jsonvalue import Json
from onplan.store.tables.log import Log, LogEntry

UNREADABLE, DROPPED = "unreadable", "dropped"
ALTERED = "This record was changed after onplan wrote it, so do not trust what it says. Run `onplan audit verify`."


class RecordedCoverage(msgspec.Struct, omit_defaults=True):
    """What lines 5 to 11 of the decision table read, recorded so that a replay can decide again under other rules."""

    unplanned: Reason | None
    unbacked: Reason | None
    granted: bool
    tool_approved: bool
    denied: str | None
    """The hold in which a person had denied the call."""
    delegators: list[str]
    approvers: tuple[Approver, ...] = ()
    """Who had approved the call, with their groups, since its hold is not kept for as long as its record."""


class RecordedCheck(msgspec.Struct):
    """What one of the operator's `checks` said."""

    name: str
    action: str | None = None


class Record(msgspec.Struct, kw_only=True):
    """The fields that are searched or shown. docs/platform/audit.md lists them all."""

    id: int
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    kind: str
    tool: str | None = None
    action: str | None = None
    reason: str | None = None
    rule: str | None = None
    line: int | None = None
    type: Kind | None = None
    risk: Risk | None = None
    groups: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    footing: RecordedCoverage | None = None
    policy_revision: str | None = None
    redacted: tuple[str, ...] = ()
    enforced: bool = True
    unenforced: tuple[Unenforced, ...] = ()
    exposed: bool = False
    run_labels: tuple[str, ...] | None = None
    """None in a record from before labels were recorded."""
    carried: str | None = None
    """The tool whose result held a credential that the call would pass on."""
    checks: tuple[RecordedCheck, ...] = ()
    run: str | None = None
    agent: str | None = None
    user: str | None = None
    tenant: str | None = None
    server: str | None = None
    request_id: str | None = None
    hold_id: str | None = None
    plan: str | None = None
    parent: str | None = None
    backing: str | None = None
    """For a call that was stopped: the trusted plan of its run at that moment."""
    vouched: bool = False
    credited: list[tuple[str, int]] = []
    goal: str | None = None
    steps: Json = None
    args: Json = None
    folder: str | None = None
    message: str | None = None
    status: str | None = None
    error_class: str | None = None
    duration_ms: Annotated[float, msgspec.Meta(ge=0)] | None = None
    masked: bool = False
    event: str | None = None
    label: str | None = None
    detail: str | None = None
    answer: str | None = None
    approval: str | None = None
    whole_tool: bool = False
    by: str | None = None
    stored_through: str | int | None = msgspec.field(default=None, name="through")
    """A key's name, or in a retention record the id of the last record that was dropped."""
    note: str | None = None
    altered: bool = False
    """Its hash or seal is wrong. This is found out as it is read, and is no field of the stored record."""

    @property
    def through(self) -> str | None:
        """The key that answered on behalf of `by`."""
        return self.stored_through if isinstance(self.stored_through, str) else None

    @property
    def answerer(self) -> str | None:
        return self.by and answerer_label(self.by, self.through)

    @property
    def verdict(self) -> str | None:
        """The action, or `would_hold` or `would_block` for a call that ran only because of `enforce: false`."""
        return verdict_of(self.action, self.enforced, [each.action for each in self.unenforced])


def verdict_of(action: str | None, enforced: bool, unenforced: Sequence[str] = ()) -> str | None:
    """`unenforced` is what each rule with `enforce: false` would have done, the strictest first."""
    if unenforced and action == "allow":
        action, enforced = unenforced[0], False
    return f"would_{action}" if action in ("hold", "block") and not enforced else action


_decode = msgspec.json.Decoder(Record).decode


def id_of(log: Log, reference: int | None) -> int | None:
    """The id of the record that `Log.append` returned this for. None while it waits to join the tree."""
    if reference is None or reference > 0:
        return reference
    entry = log.get(reference)
    return entry.id if entry and entry.id > 0 else None


def record_of(entry: LogEntry) -> Record:
    """A dropped or edited record becomes a placeholder, so that it keeps nobody from seeing the others."""
    altered, never = not entry.is_intact, datetime.fromtimestamp(0, UTC)
    if not (entry.body or altered):
        detail = "Retention has dropped its content, and kept its hash."
        return Record(id=entry.id, time=never, kind=DROPPED, detail=detail)
    try:
        record = _decode(entry.body)
    except (ValueError, RecursionError):
        detail = "This is not a record that onplan wrote. Run `onplan audit verify`."
        return Record(id=entry.id, time=never, kind=UNREADABLE, detail=detail, altered=altered)
    record.id, record.altered = entry.id, altered
    return record
