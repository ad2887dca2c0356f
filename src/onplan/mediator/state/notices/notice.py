"""The content of a notice: whose call waits and where to answer, but none of the call's arguments."""

import secrets
from typing import Literal

from msgspec import Struct, field

from onplan.config.model import NoticeEvent
from onplan.core.holds import Hold
from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.text.masking import Masker
from onplan.core.text.visible import visible
from onplan.mediator.state.timestamps import iso_time

WEBHOOK_VERSION = 1

Ending = Literal["timeout", "stopped", "replaced", "overtaken", "tool_changed"]
"""How a pending hold ended with no answer. `overtaken` means that its call was allowed on other grounds."""

_NAME_CHARS = 80
_SPELLED = {"@": "(at)", ".": "(dot)", " ": " ", "_": "_", "-": "-"}


class Notice(Struct, frozen=True, kw_only=True):
    type: str
    time: float
    data: JsonObject
    title: str
    text: str
    id: str = field(default_factory=lambda: f"n_{secrets.token_hex(12)}")

    @property
    def webhook_body(self) -> bytes:
        body = {"v": WEBHOOK_VERSION, "type": self.type, "timestamp": iso_time(self.time), "data": self.data}
        return dumps(body).encode()


class StoredNotice(Struct, frozen=True):
    """The body of a row of the outbox."""

    notice: Notice
    event: NoticeEvent
    facts: JsonObject
    """What a record says of its hold, should the notice never arrive."""


def notice_of(hold: Hold, event: str, console_url: str, masker: Masker, now: float, ending: Ending | None) -> Notice:
    def masked(name: str | None) -> str | None:
        return name and masker.mask(name)

    link = f"{console_url}/holds/{hold.id}"
    data: JsonObject = {
        "id": hold.id,
        "link": link,
        "state": hold.state,
        "kind": hold.kind,
        # The model chooses a resource's URI, so it is as much an argument as any.
        "tool": None if hold.kind == "resource" else masked(hold.tool),
        "agent": masked(hold.agent),
        "user": masked(hold.user),
        "tenant": masked(hold.tenant),
        "run": masked(hold.run),
        "reason": hold.reason,
        "rule": hold.rule,
        "expires": iso_time(hold.expires),
        "needs": [
            {
                "groups": list(need.groups),
                "quorum": need.quorum,
                "self_approval": need.self_approval,
                "on_behalf": need.on_behalf,
            }
            for need in hold.requirements
        ],
        "approvers": [masked(approver.name) for approver in hold.approvers],
        "denied_by": masked(hold.denied_by),
    }
    if ending:
        data |= {"ending": ending, "replaced_by": hold.replaced_by}
    title = f"a {'plan' if hold.kind == 'plan' else 'call'} waits for you"
    lines = [
        subject_of(hold.kind, hold.tool, masker),
        f"Why: {_why(hold)}",
        "From: " + ", ".join(f"{key} {without_markup(data[key])}" for key in ("agent", "user", "tenant") if data[key]),
        *(f"Needs: {need}" for need in hold.requirements),
        f"Expires: {data['expires']}",
        link,
    ]
    return Notice(type=f"hold.{event}", time=now, data=data, title=f"onplan: {title}", text="\n".join(lines))


def subject_of(kind: str, tool: str, masker: Masker) -> str:
    """What would happen, with none of the call's arguments."""
    from onplan.core import hold_words  # most calls are not held

    return hold_words.as_text(hold_words.tool_words(masker.mask(tool), kind), lambda name: f'"{without_markup(name)}"')


def _why(hold: Hold) -> str:
    from onplan.core import hold_words

    if hold.rule and hold.rule.startswith("protected:"):
        return "It reaches a protected file"
    return f"The rule {without_markup(hold.rule)} asks for approval" if hold.rule else hold_words.REASONS[hold.reason]


def trial_notice(console_url: str, now: float) -> Notice:
    text = f"Notices of held calls will arrive here, with a link under {console_url}"
    return Notice(type="test", time=now, data={"link": console_url}, title="onplan: a test", text=text)


def without_markup(name: str) -> str:
    """Spells out most punctuation, since each service makes markup, links or mentions of some of it."""
    shown = "".join(
        char if char.isalnum() and visible(char) == char else _SPELLED.get(char, f"(U+{ord(char):04X})")
        for char in name[:_NAME_CHARS]
    )
    return shown if len(name) <= _NAME_CHARS else f"{shown} (cut)"
