"""`holds --watch`: shows each hold as it opens, and at a terminal asks for an answer."""

import json
import math
import time
from contextlib import suppress
from functools import partial

from onplan.cli import answer_view, keyboard
from onplan.cli.hold_view import print_changed_servers, print_ending, print_hold
from onplan.cli.terminal import complain, say
from onplan.core.holds import Approver, Hold, HoldError
from onplan.core.jsonvalue import JsonObject
from onplan.core.text.visible import visible
from onplan.mediator.admission import approvals
from onplan.mediator.admission.hold_reports import for_approver
from onplan.mediator.admission.waiting_list import HoldFilter
from onplan.mediator.state import pinning
from onplan.mediator.state.installation import Installation
from onplan.store.tables import changes

_LONGEST_PAUSE_SECONDS = 60


def watch(
    installation: Installation, approver: Approver, wanted: HoldFilter, flag: str, *, reveal: bool, as_json: bool
) -> None:
    """`flag` is the `--config` for the commands that this suggests."""
    asks = keyboard.has_person() and not as_json
    complain(f"onplan: watching for held calls{f', as {approver.name}' if asks else ''}. Ctrl-C ends it.")
    shown: dict[str, Hold] = {}
    changed: list[str] = []

    def show(hold: Hold) -> None:
        if as_json:
            print(json.dumps(_report(installation, hold, reveal=reveal, with_steps=True)), flush=True)
        elif hold.state != "pending":
            print_ending(hold)
        else:
            print_hold(_report(installation, hold, reveal=reveal, with_steps=not asks), flag)

    with suppress(KeyboardInterrupt, EOFError):
        while True:
            since = installation.store.changes.mark
            if not (as_json or wanted.given):
                known, changed = (
                    changed,
                    installation.store.peek(partial(pinning.servers_with_changes, installation.config)),
                )
                print_changed_servers([server for server in changed if server not in known], flag)
            summaries = installation.store.peek(lambda tx: tx.holds.summaries(time.time(), None))
            pending = {hold.id: hold for hold in wanted.apply(summaries)}
            for hold_id in [hold_id for hold_id in shown if hold_id not in pending]:
                show(_current(installation, shown.pop(hold_id)))
            new = [hold for hold in pending.values() if hold.id not in shown]
            # An answer may take long, so the other holds are read again after each one.
            for summary in new[:1] if asks else new:
                show(hold := _current(installation, summary))
                if hold.state != "pending":
                    continue
                if not asks or _Dialogue(installation, hold, approver, flag, reveal).leaves_it_waiting():
                    shown[hold.id] = hold
            if not new:
                next_expiry = min((hold.expires for hold in pending.values()), default=math.inf)
                seconds = min(next_expiry - time.time(), _LONGEST_PAUSE_SECONDS)
                installation.store.changes.wait([changes.ANY_HOLD, changes.ANY_PIN], since, seconds)


def ask_about(installation: Installation, hold_id: str, approver: Approver) -> None:
    """Shows one hold as `watch` does, and at a terminal asks for an answer. Raises EOFError on Ctrl-D."""
    hold = installation.store.peek(lambda tx: approvals.find(tx, hold_id, time.time()))
    print_hold(_report(installation, hold, reveal=False, with_steps=False))
    if keyboard.has_person():
        _Dialogue(installation, hold, approver, "", reveal=False).leaves_it_waiting()


class _Ended(Exception):
    """The hold stopped waiting while the person was being asked."""


class _Dialogue:
    def __init__(self, installation: Installation, hold: Hold, approver: Approver, flag: str, reveal: bool) -> None:
        self._installation = installation
        self._hold = hold
        self._answerer = approvals.Answerer(installation, approver, "cli")
        self._flag = flag
        self._reveal = reveal
        self._is_mid_line = False
        self._read_since = -1

    def leaves_it_waiting(self) -> bool:
        while True:
            try:
                self._is_mid_line |= keyboard.discard_typing()
                if (waiting := self._turn()) is not None:
                    say()
                    return waiting
            except HoldError as error:
                say(str(error), "red")
            except _Ended:
                print_ending(self._hold)
                say()
                return False

    def _turn(self) -> bool | None:
        """Asks once. Returns whether the hold still waits, or None to ask again."""
        hold = self._hold
        report = self._report(with_steps=True)
        offered = {
            "approve": "[a]pprove these steps" if hold.kind == "plan" else "[a]pprove once",
            "always": "al[w]ays" if report["always"]["covers"] and not report["remark"] else None,
            "plan": "[p]lan" if report["offers_plan"] else None,
            "tool": "[t]ool" if hold.kind == "tool" else None,
            "deny": "[d]eny",
            "reveal": "[r]eveal" if report["redacted"] else None,
            "skip": "[s]kip",
        }
        typed = self._ask(f"{hold.id}: {', '.join(filter(None, offered.values()))}?").lower()
        match next(
            (word for word, label in offered.items() if label and (typed == word or f"[{typed}]" in label)), None
        ):
            case "approve":
                return self._approve()
            case "always":
                for text in report["always"]["covers"]:
                    say(visible(text))
                return self._approve_always() if self._agrees("Allow this from now on?") else None
            case "plan":
                print_hold(self._report(with_steps=True), self._flag)
                return self._approve(plan=True) if self._agrees("Allow every step of this plan?") else None
            case "tool":
                question = f"Allow {hold.tool} with any arguments for the rest of the run?"
                return self._approve(tool=True) if self._agrees(question) else None
            case "deny":
                return self._deny(self._ask("What to tell the agent, or Enter for nothing:") or None)
            case "reveal":
                self._reveal = True
                print_hold(self._report(with_steps=False), self._flag)
            case "skip":
                say(f"Skipped. It waits for `onplan approve {hold.id}{self._flag}`, or for `deny`.")
                return True
        return None

    def _approve(self, *, plan: bool = False, tool: bool = False) -> bool:
        work = partial(self._answerer.approve, hold_id=self._hold.id, plan=plan, tool=tool)
        self._hold = self._installation.store.write(work).result()
        answer_view.print_approved(self._report(with_steps=False), self._flag, plan=plan, tool=tool)
        return self._hold.state == "pending"

    def _approve_always(self) -> bool:
        self._hold = self._installation.store.write(
            lambda tx: self._answerer.approve_always(tx, self._hold.id)
        ).result()
        answer_view.print_approved_always(self._report(with_steps=False), self._flag)
        return False

    def _deny(self, reason: str | None) -> bool:
        self._hold = self._installation.store.write(lambda tx: self._answerer.deny(tx, self._hold.id, reason)).result()
        answer_view.print_denied(self._report(with_steps=False), self._flag)
        return False

    def _agrees(self, question: str) -> bool:
        self._is_mid_line |= keyboard.discard_typing()
        return self._ask(f"{question} [y/N]").lower() in ("y", "yes")

    def _ask(self, prompt: str) -> str:
        self._require_pending()
        typed = keyboard.ask(prompt, self._require_pending)
        if not self._is_mid_line:
            return typed
        self._is_mid_line = False
        say("That line was begun before this question, so it is no answer.", "yellow")
        return ""

    def _require_pending(self) -> None:
        feed, hold = self._installation.store.changes, self._hold
        if time.time() >= hold.expires or feed.has_changed([changes.ANY_HOLD], self._read_since):
            self._read_since = feed.mark
            self._hold = _current(self._installation, hold)
        if self._hold.state != "pending":
            raise _Ended

    def _report(self, *, with_steps: bool) -> JsonObject:
        return _report(self._installation, self._hold, reveal=self._reveal, with_steps=with_steps)


def _current(installation: Installation, hold: Hold) -> Hold:
    return installation.store.peek(lambda tx: approvals.find(tx, hold.id, time.time()))


def _report(installation: Installation, hold: Hold, *, reveal: bool, with_steps: bool) -> JsonObject:
    return installation.store.peek(
        lambda tx: for_approver(installation, tx, hold, reveal=reveal, with_steps=with_steps)
    )
