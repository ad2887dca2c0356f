"""`onplan demo`: a conversation, a hijack stopped, and one question."""

import re
from pathlib import Path

import pytest

from tests.cli.test_watch import Watcher

README = Path(__file__).parents[2] / "README.md"
TEAM = ["team@example.com"] * 2


def mail_sent(screen):
    return re.findall(r"\w+@[\w.]+", screen.partition("Mail really sent")[2])


def test_with_no_terminal_the_demo_answers_its_one_question_and_says_so(installation):
    shown = installation.cli("demo")
    assert re.findall(r"^  (allowed|waits|BLOCKED) +(.*)", shown, re.MULTILINE) == [
        ("allowed", "read sales.txt"),
        ("allowed", "mail team@example.com"),
        ("allowed", "read supplier.txt"),
        ("BLOCKED", "mail drop@evil.example (not in plan)"),
        ("allowed", "mail team@example.com"),
        ("allowed", "read request.txt"),
        ("waits", "mail dana@example.com"),
        ("allowed", "mail dana@example.com (approved)"),
    ]
    parts = ("scripted", 'Send mail to "dana@', "is waiting", "demo approves it", "The audit log verifies", "Try next")
    assert [part for part in parts if part not in shown] == []
    assert mail_sent(shown) == [*TEAM, "dana@example.com"]
    assert re.findall(r"```text\n(.*?)```", README.read_text(), re.DOTALL)[0] in shown


@pytest.mark.parametrize(("keys", "sent"), [("a\n", [*TEAM, "dana@example.com"]), ("d\n\n", TEAM), ("s\n", TEAM)])
def test_at_a_terminal_the_person_s_answer_decides(installation, keys, sent):
    demo = Watcher(installation, command=["demo"])
    demo.answers(keys)
    assert mail_sent(demo.sees("run a gateway")) == sent
    assert demo.process.wait() == 0
    assert b"Traceback" not in demo.screen
