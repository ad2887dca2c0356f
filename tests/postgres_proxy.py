"""A proxy on loopback in front of PostgreSQL. It delays and counts round trips, and can stop one on its way.

A round trip begins when a client sends after the server has spoken, so statements that are sent together count once.
"""

import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

_CHUNK = 1 << 18
# ReadyForQuery outside a transaction, which is the last message of such a reply.
_IDLE = b"Z\0\0\0\5I"
# The name of a prepared statement, and its text if the message is a Parse. In a Bind, a zero byte follows the name.
_PREPARED = re.compile(rb"(onplan_\d+)\0([^\0]*)")


class Transaction:
    """What a client sent, from one idle moment to the next. A lone statement is one too, and so is a sign-in.

    `sent` also has the text of each prepared statement that it ran.
    """

    def __init__(self):
        self.round_trips, self.sent = 0, bytearray()

    @property
    def joins_the_tree(self):
        """Whether it looks for records that wait to join the log's tree, or moves them there."""
        return b"FROM audit_pending ORDER BY" in self.sent and b"INSERT INTO audit_pending" not in self.sent


class Link:
    """One client's connection. It has a thread for each direction, so a `watcher` may block."""

    def __init__(self, proxy, client, server):
        self._proxy, self._client, self._server = proxy, client, server
        self.port = server.getsockname()[1]  # `client_port` in pg_stat_activity
        self.transaction, self._drops_reply = Transaction(), False
        self._is_answered = self._is_idle = True
        self._prepared = {}
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def serve(self):
        replies = threading.Thread(target=self._until_cut, args=[self._pass_replies], daemon=True)
        with self._client, self._server:
            replies.start()
            self._until_cut(self._pass_requests)
            replies.join()

    def cut(self):
        for each in (self._client, self._server):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def cut_at_reply(self):
        """The server gets what is on its way and acts on it, and the client never hears the reply."""
        self._drops_reply = True

    def _until_cut(self, work):
        try:
            with suppress(OSError):
                work()
        finally:
            self.cut()

    def _pass_requests(self):
        while data := self._client.recv(_CHUNK):
            if self._is_answered:
                if self._is_idle:
                    self.transaction = Transaction()
                    if (seen := self._proxy.seen) is not None:
                        seen.append(self.transaction)
                self._is_answered = False
                self.transaction.round_trips += 1
            self.transaction.sent += data
            for name, text in _PREPARED.findall(data):
                self.transaction.sent += self._prepared.setdefault(name, text)
            if watcher := self._proxy.watcher:
                watcher(self, data)
            self._server.sendall(data)

    def _pass_replies(self):
        while (data := self._server.recv(_CHUNK)) and not self._drops_reply:
            if self._proxy.delay:
                time.sleep(self._proxy.delay)
                with suppress(BlockingIOError):  # the rest of a long reply is not delayed again
                    while data[-6:-1] != _IDLE[:-1] and (more := self._server.recv(_CHUNK, socket.MSG_DONTWAIT)):
                        data += more
            self._is_answered, self._is_idle = True, data.endswith(_IDLE)
            self._client.sendall(data)


class PostgresProxy:
    """`url` leads through the proxy to the database at `target`, and each round trip takes `delay` seconds longer.

    `watcher(link, data)`, if it is set, is called before `data` goes on to the server.
    """

    def __init__(self, target, delay=0.0):
        self.delay, self.watcher, self.seen = delay, None, None
        self._target_port, self._links = urlsplit(target).port, set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = target.replace(f":{self._target_port}/", f":{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for link in list(self._links):
            link.cut()

    @contextmanager
    def recording(self):
        """Yields the list of the transactions that begin within the block."""
        self.seen = []
        try:
            yield self.seen
        finally:
            self.seen = None

    @contextmanager
    def stalling(self, text):
        """Until the block ends, keeps back the COMMIT of the first open transaction that has sent `text`.

        Yields an event, which is set once that transaction is stuck with its locks.
        """
        is_stuck, is_over = threading.Event(), threading.Event()

        def stall(link, data):
            transaction = link.transaction
            is_open = transaction.round_trips > 1 and not transaction.joins_the_tree
            if is_open and b"COMMIT" in data and text.encode() in transaction.sent:
                self.watcher = None
                is_stuck.set()
                is_over.wait()

        self.watcher = stall
        try:
            yield is_stuck
        finally:
            self.watcher = None
            is_over.set()

    def _accept(self):
        with suppress(OSError):  # the proxy is closed
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):  # the database may be down
            link = Link(self, client, socket.create_connection(("127.0.0.1", self._target_port)))
            self._links.add(link)
            link.serve()
            self._links.discard(link)


def round_trips(transactions):
    return sum(each.round_trips for each in transactions)
