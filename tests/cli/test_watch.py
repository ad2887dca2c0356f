import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from tests.installation import eventually, outcome
from tests.mediator.admission.test_approvers import Approvers
from tests.mediator.admission.test_holds import MAIL, hold_of


class Watcher:
    """`onplan holds --watch`, or another command, on a pseudo-terminal, or else on a pipe."""

    def __init__(self, installation, *words, terminal=True, command=("holds", "--watch")):
        self.screen, self._read_to = b"", 0
        self._ours, theirs = pty.openpty() if terminal else os.pipe()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "onplan", *command, *words, "--config", installation.file],
            stdin=theirs if terminal else subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs if terminal else subprocess.DEVNULL,
            env={key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"},
            # A shell starts a background job, such as these tests, with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(theirs)
        reading = threading.Thread(target=self._read, daemon=True)
        reading.start()
        for step in (lambda: os.close(self._ours), reading.join, self.process.wait, self.process.kill):
            installation.open.callback(step)

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._ours, 65536):
                self.screen += chunk

    def sees(self, text):
        """Returns what has come since the last thing that it saw."""
        found = eventually(lambda: re.compile(re.escape(text.encode())).search(self.screen, self._read_to))
        start, self._read_to = self._read_to, found.end()
        return self.screen[start : found.end()].decode()

    def types(self, keys):
        os.write(self._ours, keys.encode())

    def answers(self, keys, prompt="[s]kip?"):
        before = self.sees(prompt)
        self.types(keys)
        return before


def test_each_answer_at_a_terminal(installation):
    session = installation.session(
        [{"tool": "app__pay", "args": {"amount": {"max": 5}}, "uses": 2}], exposed=True, unplanned="ask"
    )
    watcher = Watcher(installation, "--as", "Ann")
    once = hold_of(session)
    assert "ann@example.com" in watcher.answers("a\n")
    watcher.sees("may run once")
    assert outcome(session.check("app__send", MAIL)) == ("allow", "approved")

    denied = hold_of(session, args={"to": "eve"})
    watcher.answers("deny\nNot Eve\n")
    watcher.sees("Denied")
    assert "Not Eve" in session.check("app__send", {"to": "eve"}).message

    planned = hold_of(session, "app__pay", {"amount": 1})
    watcher.answers("p\n")
    assert '"amount": at most 5' in watcher.answers("y\n", "[y/N]")
    watcher.sees("The plan above is approved too")
    assert outcome(session.check("app__pay", {"amount": 2})) == ("allow", "planned")

    whole_tool = hold_of(session, args={"to": "bob"})
    watcher.answers("t\n")
    watcher.answers("y\n", "[y/N]")
    watcher.sees("with any arguments that no rule stops")
    assert session.check("app__send", {"to": "cy"}).allowed

    hold_of(session, "app__pay", {"amount": 9})
    watcher.answers("\x04")
    assert watcher.process.wait(60) == 0
    answers = [(record["hold_id"], record["by"], record["via"]) for record in installation.records("answer")]
    assert answers == [(hold, "Ann", "cli") for hold in (once, denied, planned, whole_tool)]


def test_type_ahead_answers_nothing_that_was_not_shown(installation):
    session, watcher = installation.session([{"tool": "app__pay", "args": "any"}], exposed=True), Watcher(installation)
    watcher.sees("watching")
    watcher.types("a\na")
    first, second = (hold_of(session, "app__pay", {"amount": amount}) for amount in (1, 2))
    watcher.answers("\n")
    watcher.answers("p\ny\n")
    watcher.answers("\n", "[y/N]")
    assert first in watcher.answers("a\na\na\n")
    assert second in watcher.answers("s\n")
    watcher.sees("Skipped")
    assert [(record["hold_id"], record["plan"]) for record in installation.records("answer")] == [(first, None)]


@pytest.mark.sqlite
def test_it_says_when_a_hold_is_answered_elsewhere_or_expires(installation):
    session, approvers, watcher = installation.session(unplanned="ask"), Approvers(installation), Watcher(installation)
    asked, skipped = hold_of(session), hold_of(session, args={"to": "bob"})
    watcher.answers("a")
    approvers.deny(asked, "Bob")
    watcher.sees(f"{asked} was denied by Bob")
    watcher.answers("\n")  # the end of the line that was meant for the first
    watcher.answers("s\n")
    watcher.sees("Skipped")
    approvers.approve(skipped, "Cy")
    watcher.sees(f"{skipped} was approved by Cy")

    lapsing = hold_of(session, args={"to": "di"})
    watcher.sees("[s]kip?")
    installation.sql(f"UPDATE holds SET expires = 1, body = json_set(body, '$.expires', 1) WHERE id = '{lapsing}'")
    installation.sql("INSERT INTO changes SELECT max(position) + 1, 'holds', max(at) FROM changes")  # so that it looks
    watcher.sees(f"{lapsing} has expired")


def test_the_end_of_a_reason_does_not_answer_the_next_hold(installation):
    session, watcher = installation.session(unplanned="ask"), Watcher(installation)
    first, second = hold_of(session), hold_of(session, args={"to": "bob"})
    watcher.answers("d\n")
    watcher.answers("Ask Mari", "Enter for nothing:")
    Approvers(installation).deny(first, "Bob")
    assert second in watcher.answers("a\n")
    assert "no answer" in watcher.sees(".")
    watcher.answers("s\n")
    watcher.sees("Skipped")
    assert [record["hold_id"] for record in installation.records("answer")] == [first]


def test_a_rule_binds_the_terminal_too(installation):
    rules = [{"effect": "hold", "approvers": "ops", "quorum": 2, "self_approval": False}]
    client = installation.configure(policy=rules).client()
    hold_of(client.session(unplanned="ask", user="ann"))
    hold_of(client.session(unplanned="ask", user="bob"))
    watcher = Watcher(installation, "--as", "Ann", "--group", "ops")
    assert "2 people in ops, other than" in watcher.answers("a\n")
    assert "own agent" in watcher.answers("s\n")
    watcher.answers("a\n")
    watcher.sees("needs more approvers")


def test_hostile_text_is_spelled_out_and_a_secret_is_shown_only_on_request(installation):
    args = {"to": "\x1b[2J\x9b1A\u202eann\u200b[bold]", "password": "hunter2-hunter2"}
    hold_of(installation.session(unplanned="ask"), args=args)
    watcher = Watcher(installation)
    screen = watcher.answers("r\n")
    assert r"\u001b[2J\x9b1A\u202eann\u200b[bold]" in screen
    assert "hunter2" not in screen
    assert not re.search("\x1b\\[2J|[\x9b\u202e\u200b]", screen + watcher.sees("hunter2-hunter2"))


def test_with_no_terminal_it_prints_them_as_they_come(installation):
    session = installation.session([{"tool": "app__send", "args": "any"}], exposed=True)
    early = hold_of(session)
    lines, text = Watcher(installation, "--json", terminal=False), Watcher(installation, terminal=False)
    for watcher in (lines, text):
        watcher.sees(early)
    late = hold_of(session, args={"to": "bob"})
    lines.sees(late)
    assert "step 1" in text.sees(late)
    Approvers(installation).deny(early, "Ann")
    text.sees(f"{early} was denied by Ann")
    eventually(lambda: lines.screen.count(b"\n") == 3)
    printed = [json.loads(line) for line in lines.screen.splitlines()]
    assert [(each["id"], each["state"]) for each in printed] == [
        (early, "pending"),
        (late, "pending"),
        (early, "denied"),
    ]
    lines.process.send_signal(signal.SIGINT)
    assert lines.process.wait(60) == 0
    assert "Leave out" in installation.fails("holds", "--watch", "--all")


def test_always_and_a_choice_among_holds_at_a_terminal(installation):
    session = installation.session(exposed=True, unplanned="ask")
    ids = [session.check("bank__pay", {"to": name}).hold_id for name in ("ann", "eve")]
    chooser = Watcher(installation, command=["deny"])
    assert re.findall(r"h_\w+", chooser.sees("Enter for none:")) == ids
    chooser.types("2\n")
    chooser.sees(f"Denied {ids[1]}")

    approver = Watcher(installation, command=["approve", ids[0], "--always"])
    assert 'may call bank__pay with "to" exactly "ann"' in approver.answers("\n", "[y/N]")
    approver.sees("Nothing was answered")

    watcher = Watcher(installation)
    watcher.answers("w\n")
    assert '"to" exactly "ann"' in watcher.answers("y\n", "[y/N]")
    watcher.sees("Approved always")
    assert [approval["hold"] for approval in installation.json("approvals")] == ids[:1]
