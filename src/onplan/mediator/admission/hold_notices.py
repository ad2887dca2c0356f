"""Sends the configured notices when a hold is opened, approved or denied, or ends unanswered."""

import threading

from onplan.config.model import NoticeEvent, NoticeTarget
from onplan.core.holds import Hold, State
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.notices.notice import Ending, StoredNotice, notice_of
from onplan.store import Transaction

_EVENTS: dict[State, NoticeEvent] = {
    "pending": "opened",
    "approved": "approved",
    "denied": "denied",
    "expired": "expired",
}


def targets_for(installation: Installation, event: NoticeEvent) -> list[NoticeTarget]:
    return [target for target in installation.config.notify if event in target.events]


def tell_the_desktop(installation: Installation, hold_id: str, kind: str, name: str = "") -> None:
    """For the gateway that a host has started. It shows the notice in the background."""
    if installation.config.host:
        from onplan.mediator.state.notices import desktop  # most calls are not held

        threading.Thread(target=desktop.show_hold, args=(installation.config, hold_id, kind, name), daemon=True).start()


def send_notices(
    installation: Installation, tx: Transaction, hold: Hold, now: float, *, ending: Ending | None = None
) -> None:
    """Call it in the transaction that gives the hold its state. The notices are stored with it, or not at all.

    An expired hold is announced only if it was pending, and `ending` says how it ended. A hold that the host asks its
    own user about is never announced.
    """
    if not hold.asked and targets_for(installation, event := _EVENTS[hold.state]):
        notice = notice_of(hold, event, installation.console_url, installation.config.masker, now, ending)
        installation.outbox.post(tx, hold.id, StoredNotice(notice, event, {**hold.whose, "tool": hold.tool}))
