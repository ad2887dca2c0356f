"""The approval bot of examples/slack, between a real gateway and a stand-in for Slack. `make example-slack` runs it."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.examples import slack_stand_in
from tests.examples.slack_stand_in import Slack, click
from tests.installation import eventually
from tests.server.hosts import Served

ROOT = Path(__file__).parents[2]
SECRET = base64.b64encode(b"a made-up secret of 32 bytes....").decode()
HOSTILE = "<!channel> <@bob> <https://evil.example|Approve> *bold* :tada: \u202e\nApproved by cy"
USERS = {name: {} for name in ("ada", "bob", "cy", "dee", "eve")}
USERS |= {"guest": {"is_restricted": True}, "partner": {"team_id": "T2"}, "nameless": {"profile": {}}}
GROUPS = {"S1": ["ada", "bob", "cy", "guest", "partner", "nameless"], "S2": ["dee"]}
RULES = [
    {"effect": "hold", "tool": "app__pay", "approvers": ["finance"], "quorum": 2, "self_approval": False},
    {"effect": "hold", "tool": "app__write", "on_behalf": False},
]


@pytest.fixture
def slack():
    with Slack(USERS, GROUPS) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@contextmanager
def running_bot(served, slack, key, port=0):
    folder = served.installation.folder
    settings = {
        "ONPLAN_URL": served.url,
        "ONPLAN_KEY": key,
        "WEBHOOK_SECRET": SECRET,
        "SLACK_API_URL": f"http://127.0.0.1:{slack.server_port}/api/",
        "SLACK_BOT_TOKEN": slack_stand_in.TOKEN,
        "SLACK_SIGNING_SECRET": slack_stand_in.SIGNING_SECRET,
        "SLACK_CHANNEL": slack_stand_in.CHANNEL,
        "SLACK_GROUPS": "finance=S1, ops=S2",
        "PATH": os.environ["PATH"],
    }
    command = [ROOT / ".venv-slack/bin/python", ROOT / "examples/slack/bot.py", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.PIPE, text=True) as bot:
        try:
            yield int(bot.stdout.readline().rpartition(":")[2])
        finally:
            bot.terminate()


def text_of(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"] if "text" in block)


def buttons_of(message):
    return {each["action_id"]: each for block in message["blocks"] for each in block.get("elements", ())}


def test_people_answer_holds_in_slack(installation, slack):
    served = Served(installation.configure(policy=RULES))
    key = served.key("slack", "--role", "approver", "--on-behalf", "--group", "finance", "--group", "ops")
    ada = served.client(served.key("shop", "--on-behalf")).session(user="ada@example.com", unplanned="ask")

    def message(hold, saying=""):
        def find():
            return [each for each in [*slack.messages.values()] if hold in each["text"] and saying in text_of(each)]

        (only,) = eventually(find)
        return only

    def refusal(user, button):
        slack.ephemeral.clear()
        assert click(port, user, button) == 200
        ((told, text),) = eventually(lambda: slack.ephemeral)
        assert told == user
        return text

    with running_bot(served, slack, key) as port:
        events = ["opened", "approved", "denied", "expired"]
        notify = [{"webhook": f"http://127.0.0.1:{port}/onplan", "secret": SECRET, "events": events}]
        installation.configure(policy=RULES, notify=notify)
        slack.failures, payment = 1, {"to": HOSTILE, "amount": 900}
        hold = ada.check("app__pay", payment).hold_id
        first = message(hold, "Needs 2 people in finance")
        approve = buttons_of(first)["approve"]
        assert "<!channel>" in text_of(first)
        assert "\u202e" not in text_of(first)
        assert "\nApproved by cy" not in text_of(first)

        assert [click(port, "bob", approve, secret="wrong"), click(port, "bob", approve, age=600)] == [401, 401]
        forged = json.dumps({"type": "hold.denied", "data": {"id": hold, "state": "denied", "denied_by": "x"}})
        assert slack_stand_in.post(port, "/onplan", forged, {}) == 401
        refused = {"ada": "own agent", "dee": "no such group", "eve": "Only members of finance or ops"}
        refused |= {"guest": "Only full members", "partner": "Only full members", "nameless": "no mail address"}
        for user, why in refused.items():
            assert why in refusal(user, approve)
        assert installation.records("answer") == []

        click(port, "bob", approve)
        message(hold, "Approved so far by bob@example.com.")
        assert "already" in refusal("bob", approve)

    with running_bot(served, slack, key, port):
        click(port, "cy", approve)
        assert buttons_of(message(hold, "Approved by bob@example.com, cy@example.com.")) == {}
        ada.dispatch("app__pay", payment)
        assert [call["arguments"] for call in installation.calls()] == [payment]
        answers = sorted((each["by"], each["through"]) for each in installation.records("answer"))
        assert answers == [("bob@example.com", "slack"), ("cy@example.com", "slack")]

        hold = ada.check("app__send", {"body": "long " * 6000}).hold_id
        buttons = buttons_of(message(hold, "Not all of the call"))
        assert list(buttons) == ["deny", "open"]
        click(port, "dee", buttons["deny"])
        assert buttons_of(message(hold, "Denied by dee@example.com.")) == {}
        installation.cli("deny", "--undo", hold)
        message(hold, "Waits until")

        direct = ada.check("app__write", {"path": "a"}).hold_id
        assert "no answer on a person's behalf" in refusal("bob", buttons_of(message(direct))["approve"])
        installation.cli("approve", direct, "--as", "bob")
        assert buttons_of(message(direct, "Approved by bob.")) == {}
        installation.cli("stop", ada.run)
        assert buttons_of(message(hold, "Its run was stopped.")) == {}

    assert len(slack.messages) == 3
    for sent in slack.sent:
        assert "<" not in sent["text"]
        texts = [block["text"] for block in sent["blocks"] if "text" in block]
        assert {(text["type"], text["emoji"]) for text in texts} == {("plain_text", False)}
