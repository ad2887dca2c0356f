"""Shows onplan's holds in a Slack channel, and answers them in the name of the person who clicks. See README.md."""

import argparse
import json
import os
import sqlite3
import sys
import threading

import flask
import hold_message
import httpx
import waitress
from slack_bolt import App
from slack_bolt.adapter.flask import SlackRequestHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from standardwebhooks import Webhook, WebhookVerificationError


class NotAnswered(Exception):
    """Why a click counts for nothing, in words for the person who clicked."""


def setting(name: str) -> str:
    return os.environ.get(name, "").strip() or sys.exit(f"Set {name}. README.md says to what.")


def groups_setting() -> dict[str, str]:
    pairs = [pair.partition("=") for pair in setting("SLACK_GROUPS").replace(",", " ").split()]
    if not all(name and slack_id for name, _, slack_id in pairs):
        sys.exit("SLACK_GROUPS takes onplan's groups with the ids of Slack's user groups: finance=S0123,ops=S0456")
    return {name: slack_id for name, _, slack_id in pairs}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=3000)
parser.add_argument("--state", default="messages.db", help="the file that says which message shows which hold")
options = parser.parse_args()

CHANNEL, GROUPS = setting("SLACK_CHANNEL"), groups_setting()
notices = Webhook(setting("WEBHOOK_SECRET"))
gateway = httpx.Client(
    base_url=setting("ONPLAN_URL"), headers={"Authorization": f"Bearer {setting('ONPLAN_KEY')}"}, timeout=30
)
slack = WebClient(setting("SLACK_BOT_TOKEN"), base_url=os.environ.get("SLACK_API_URL", WebClient.BASE_URL))
# Bolt refuses a request that lacks Slack's signature, or is over five minutes old.
bolt = App(client=slack, signing_secret=setting("SLACK_SIGNING_SECRET"))
web = flask.Flask(__name__)
TEAM = slack.auth_test()["team_id"]

os.umask(0o077)  # the file holds calls' arguments
messages = sqlite3.connect(options.state, isolation_level=None, check_same_thread=False)
messages.execute("CREATE TABLE IF NOT EXISTS messages (hold TEXT PRIMARY KEY, ts TEXT, link TEXT, shown TEXT)")
# One change of a message at a time, each from the hold's state at that moment, so that an older state never comes last.
updating = threading.Lock()


def show_waiting(hold_id: str, link: str | None = None) -> None:
    """Posts or updates the hold's message, if the hold still waits and the key may see it."""
    with updating:
        hold = next(
            (each for each in gateway.get("/v1/holds").raise_for_status().json() if each["id"] == hold_id), None
        )
        ts, link = messages.execute("SELECT ts, link FROM messages WHERE hold = ?", [hold_id]).fetchone() or (
            None,
            link,
        )
        if hold is None or link is None:
            return
        shown, is_whole = hold_message.description(hold)
        message = hold_message.waiting(hold, shown, is_whole, link)
        if ts:
            slack.chat_update(channel=CHANNEL, ts=ts, **message)
        else:
            ts = slack.chat_postMessage(channel=CHANNEL, unfurl_links=False, unfurl_media=False, **message)["ts"]
        messages.execute("REPLACE INTO messages VALUES (?, ?, ?, ?)", [hold_id, ts, link, json.dumps(shown)])


def show_ending(notice: dict) -> None:
    with updating:
        if found := messages.execute("SELECT ts, shown FROM messages WHERE hold = ?", [notice["id"]]).fetchone():
            slack.chat_update(channel=CHANNEL, ts=found[0], **hold_message.ended(notice, json.loads(found[1])))


def person(user_id: str) -> dict:
    """The name and groups of whoever clicked. Slack is asked each time, so a removal counts at once."""
    user = slack.users_info(user=user_id)["user"]
    is_outsider = any(user.get(flag) for flag in ("deleted", "is_bot", "is_restricted", "is_stranger"))
    if is_outsider or user.get("team_id") != TEAM:
        raise NotAnswered("Only full members of this workspace can answer.")
    # Anyone can change their display name to another's.
    if not (email := user["profile"].get("email")):
        raise NotAnswered("Slack gives the bot no mail address for you. The app needs the scope users:read.email.")
    groups = [
        name for name, group in GROUPS.items() if user_id in slack.usergroups_users_list(usergroup=group)["users"]
    ]
    if not groups:
        raise NotAnswered(f"Only members of {' or '.join(GROUPS)} can answer. Ask one of them.")
    return {"by": email, "groups": groups}


def pass_on(answer: dict, user_id: str) -> None:
    try:
        reply = gateway.post("/v1/answers", json=answer | person(user_id))
        if reply.is_error:
            raise NotAnswered(reply.json()["error"]["message"])
    except SlackApiError as error:
        raise NotAnswered(f"Slack did not say who you are ({error.response.get('error')}). Try again.") from None
    except (httpx.HTTPError, ValueError, KeyError):
        raise NotAnswered("onplan did not reply, so your answer may not have arrived. Try again.") from None


@bolt.action("approve")
@bolt.action("deny")
def on_click(ack, action: dict, body: dict) -> None:
    ack()
    user_id = body["user"]["id"]
    try:
        pass_on({"hold": action["value"], "answer": action["action_id"]}, user_id)
    except NotAnswered as why:
        slack.chat_postEphemeral(channel=CHANNEL, user=user_id, **hold_message.refusal(str(why)))
    else:
        show_waiting(action["value"])  # part of a quorum. A hold's end comes as a notice, wherever it was answered


@bolt.action("open")
def on_link(ack) -> None:
    ack()


@web.post("/slack/events")
def from_slack() -> flask.Response:
    return SlackRequestHandler(bolt).handle(flask.request)


@web.post("/onplan")
def from_onplan() -> tuple[str, int]:
    """An error is a 500, after which onplan sends the notice again. A repeat only updates the same message."""
    try:
        notice = notices.verify(flask.request.get_data(), dict(flask.request.headers))
    except (WebhookVerificationError, ValueError):
        return "The signature is wrong.", 401
    if notice["type"] == "hold.opened":
        show_waiting(notice["data"]["id"], notice["data"]["link"])
    elif notice["type"].startswith("hold."):
        show_ending(notice["data"])
    return "", 204


server = waitress.create_server(web, host="127.0.0.1", port=options.port, max_request_body_size=2**20)
print(f"http://127.0.0.1:{server.effective_port}", flush=True)
server.run()
