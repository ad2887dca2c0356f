"""A stand-in for Slack on loopback: the Web API methods that the approval bot calls, and signed clicks."""

import hmac
import http.client
import json
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN, SIGNING_SECRET, TEAM, CHANNEL = "xoxb-made-up", "made-up-secret", "T1", "C1"


class Slack(ThreadingHTTPServer):
    def __init__(self, users, groups):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.users, self.groups = users, groups
        self.messages, self.ephemeral, self.sent = {}, [], []
        self.failures = 0
        """How many of the next posts fail."""

    def answer(self, method, fields):
        if method == "auth.test":
            return {"team_id": TEAM, "user_id": "UBOT", "bot_id": "B1"}
        if method == "users.info":
            name = fields["user"]
            return {"user": {"team_id": TEAM, "profile": {"email": f"{name}@example.com"}} | self.users[name]}
        if method == "usergroups.users.list":
            return {"users": self.groups[fields["usergroup"]]}
        texts = [block["text"]["text"] for block in fields["blocks"] if "text" in block]
        if fields["channel"] != CHANNEL or len(fields["blocks"]) > 50 or not all(0 < len(t) <= 3000 for t in texts):
            return {"ok": False, "error": "invalid_blocks"}
        self.sent.append(fields)
        if method == "chat.postEphemeral":
            self.ephemeral.append((fields["user"], texts[0]))
            return {}
        if method == "chat.postMessage" and self.failures:
            self.failures -= 1
            return {"ok": False, "error": "service_unavailable"}
        ts = fields["ts"] if method == "chat.update" else f"1.{len(self.sent):06}"
        self.messages[ts] = fields
        return {"ts": ts}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        address, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        is_json = self.headers.get_content_type() == "application/json"
        fields = dict(parse_qsl(address.query)) | (json.loads(body) if is_json else dict(parse_qsl(body)))
        reply = {"ok": False, "error": "invalid_auth"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            reply = {"ok": True} | self.server.answer(address.path.rpartition("/")[2], fields)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def click(port, user, button, secret=SIGNING_SECRET, age=0):
    """Sends what Slack does when a person presses a message's button, and returns the status."""
    payload = {"type": "block_actions", "team": {"id": TEAM}, "user": {"id": user}, "channel": {"id": CHANNEL}}
    body, now = urlencode({"payload": json.dumps(payload | {"actions": [button]})}), str(int(time.time() - age))
    signature = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), "sha256").hexdigest()
    headers = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={signature}"}
    return post(port, "/slack/events", body, headers | {"Content-Type": "application/x-www-form-urlencoded"})


def post(port, path, body, headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, body, headers)
        return connection.getresponse().status
