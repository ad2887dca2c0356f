"""Test helpers: a faulty server, an SDK client of one server, and a bare `Upstream` on a loop in another thread."""

import asyncio
import json
import sys
import threading
import time
from pathlib import Path

import msgspec
import pytest

import onplan
from onplan.config.model import ServerConfig
from onplan.core.errors import UpstreamError
from onplan.core.text.masking import Masker
from onplan.upstream import Upstream

PEERS = Path(__file__).parent.parent / "peers"
MODERN, LEGACY = "2026-07-28", "2025-11-25"
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY, MODERN]
# Every (transport, era) that exists.
TRANSPORTS_AND_ERAS = [("stdio", LEGACY), ("stdio", MODERN), ("http", LEGACY), ("http", MODERN), ("sse", "2024-11-05")]
every_transport_and_era = pytest.mark.parametrize(("transport", "revision"), TRANSPORTS_AND_ERAS)
WAIT_SECONDS = 60


def eventually(probe):
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return found


def tool_value(result):
    """The value that one of the faulty server's tools put in its text."""
    return json.loads(result["content"][0]["text"])


class Peer:
    """A faulty server: `config` reaches it, and its journal tells what it saw."""

    def __init__(self, journal, transport, options):
        self._journal = journal
        journal.touch()
        self.http = None
        if transport == "stdio":
            arguments = [str(PEERS / "faulty_server.py"), str(journal), json.dumps(options)]
            self.config = {"command": sys.executable, "args": ["-I", "-S", *arguments]}
        else:
            from tests.peers.faulty_http import FaultyHttp

            self.http = FaultyHttp(journal, options)
            self.config = {"url": self.http.origin + ("/sse" if transport == "sse" else "/mcp")}

    def entries(self):
        return [json.loads(line) for line in self._journal.read_text().split("\n")[:-1]]

    def noted(self, key):
        return [entry[key] for entry in self.entries() if key in entry]

    def methods(self):
        return [message["method"] for message in self.noted("message") if "method" in message]

    def received(self, method):
        return [item for item in self.noted("message") if "method" in item and item["method"] == method]

    def calls(self, tool):
        return [call for call in self.received("tools/call") if call["params"]["name"] == tool]

    def headers(self, method):
        entries = [entry for entry in self.entries() if "headers" in entry]
        return [entry["headers"] for entry in entries if entry["message"].get("method") == method]


class SdkClient:
    """An `onplan.Client` with the one server `s`. Each call gets a plan of its own."""

    def __init__(self, config, state_dir, **callbacks):
        self.client = onplan.Client({"state_dir": str(state_dir), "mcp_servers": {"s": config}}, **callbacks)
        self.close = self.client.close

    def dispatch(self, tool, arguments=None):
        session = self.client.session()
        session.start_plan([{"tool": f"s__{tool}", "args": "any"}])
        return session.dispatch(f"s__{tool}", arguments)

    def call(self, tool, arguments=None):
        return self.dispatch(tool, arguments).raw

    def failure(self, tool, arguments=None):
        with pytest.raises(UpstreamError) as caught:
            self.dispatch(tool, arguments)
        return caught.value

    def report(self):
        return self.client.servers()[0]


class BareUpstream:
    """Drives an `Upstream`, and is its observer and its question handler."""

    def __init__(self, config, log_dir, *, name="s", secrets=(), callbacks=None, trace=None):
        self.listings = []
        self.events = []
        self._name, self._callbacks = name, callbacks or {}
        self.capabilities = {name: {} for name in self._callbacks}
        self.upstream = Upstream(
            name,
            msgspec.convert(config, ServerConfig),
            host=self,
            observer=self,
            masker=Masker(secrets),
            log_dir=log_dir,
            trace=trace,
        )
        self.status = self.upstream.status
        self._loop = asyncio.new_event_loop()
        self._loop_errors = []
        self._loop.set_exception_handler(lambda _, context: self._loop_errors.append(context))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def answer(self, method, params, candidates):
        return await self._callbacks[method.partition("/")[0]](self._name, params)

    def undeclared(self, required, candidates):
        pass

    def notified(self, method, params, candidates, certain):
        pass

    async def listed(self, server, listing):
        self.listings.append(listing)

    def event(self, server, event, detail):
        self.events.append((event, detail))

    def details(self, event):
        return [detail for name, detail in self.events if name == event]

    def tool_names(self):
        return [tool["name"] for tool in self.listings[-1].tools]

    def submit(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def ready(self):
        self.submit(self.upstream.ready()).result(WAIT_SECONDS)
        return self

    def why_down(self):
        with pytest.raises(UpstreamError) as caught:
            self.ready()
        assert (caught.value.kind, caught.value.sent) == ("unavailable", False)
        return str(caught.value)

    def request(self, method, params, timeout=WAIT_SECONDS, **hooks):
        return self.submit(self.upstream.request(method, params, timeout=timeout, **hooks))

    def begin(self, tool, arguments=None, **options):
        return self.request("tools/call", {"name": tool, "arguments": arguments or {}}, **options)

    def call(self, tool, arguments=None, **options):
        return self.begin(tool, arguments, **options).result().result

    def failure(self, tool, arguments=None, **options):
        with pytest.raises(UpstreamError) as caught:
            self.call(tool, arguments, **options)
        return caught.value

    def close(self):
        if self._loop.is_closed():
            return
        self.submit(self.upstream.close()).result(WAIT_SECONDS)
        leftovers = self.submit(self._other_tasks()).result(WAIT_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert not leftovers
        assert not self._loop_errors

    async def _other_tasks(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        return (await asyncio.wait(others, timeout=5))[1] if others else set()
