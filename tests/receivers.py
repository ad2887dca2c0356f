"""Loopback stand-ins for whatever takes a notice."""

import email
import email.policy
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.installation import eventually

SECRET = "whsec_b25wbGFuIHRlc3RzIHNpZ24gd2l0aCB0aGlzIGtleQ=="


def _serve(installation, server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    installation.open.callback(server.server_close)
    installation.open.callback(server.shutdown)
    return f"127.0.0.1:{server.server_address[1]}"


class Receiver:
    """Answers with `statuses` in turn, and goes on with the last. While `answering` is clear, it hangs."""

    def __init__(self, installation, *statuses, location=None, retry_after=None):
        self.got, self.statuses = [], statuses or (200,)
        self.answering = threading.Event()
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status = receiver.statuses[min(len(receiver.got), len(receiver.statuses) - 1)]
                receiver.got.append((dict(self.headers), self.rfile.read(int(self.headers["Content-Length"] or 0))))
                receiver.answering.wait()
                self.send_response(status)
                if location:
                    self.send_header("Location", location)
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                self.end_headers()

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self.address = _serve(installation, ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        installation.open.callback(self.answering.set)

    def webhook(self, path="hook", **more):
        return {"webhook": f"http://{self.address}/{path}", "secret": SECRET, **more}

    def bodies(self, count=0):
        eventually(lambda: len(self.got) >= count)
        return [json.loads(body) for _, body in self.got]

    def verified(self, count=0):
        self.bodies(count)
        return [Webhook(SECRET).verify(body, headers) for headers, body in self.got]


class Mailbox:
    def __init__(self, installation):
        self.got = got = []

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 ready\r\n")
                for line in self.rfile:
                    if line.upper().startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        text = b"".join(iter(self.rfile.readline, b".\r\n"))
                        got.append(email.message_from_bytes(text, policy=email.policy.default))
                    self.wfile.write(b"250 ok\r\n")

        self.address = _serve(installation, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
