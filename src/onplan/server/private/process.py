"""The life of the private process: one line from its parent, one line back, and then `/v1` until stdin ends."""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress

import msgspec

from onplan.admin.cleanup import Cleaner
from onplan.config import load_config
from onplan.core.call import Caller
from onplan.core.errors import ConfigError, OnplanError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_REQUEST_BYTES
from onplan.core.version import __version__
from onplan.mediator.admission import hold_expiry
from onplan.protocol import api, messages
from onplan.protocol.questions import ROOTS
from onplan.server.gateway import Gateway
from onplan.server.private.app import PrivateApp, stated_caller
from onplan.server.web.serving import HttpServer, listen
from onplan.telemetry import logs
from onplan.upstream import Unanswered

_UNNAMED = Caller("default")


class _ParentBetweenCalls:
    """The `ClientPeer` for a question that belongs to no call, when no request is open that could carry it."""

    principal = "program"

    def __init__(self, start: api.PrivateStart) -> None:
        self.capabilities = {name: value for name, value in start.capabilities.items() if name != "extensions"}
        self._roots = start.roots

    async def ask(self, server: str, method: str, params: JsonObject) -> JsonObject:
        if method != ROOTS or self._roots is None:
            raise Unanswered(messages.METHOD_NOT_FOUND, "no call is running that this could be part of")
        return {"roots": [{"uri": uri} for uri in self._roots]}

    def notify(self, method: str, params: JsonObject) -> None:
        pass


async def serve_parent() -> bool:
    """Returns False if it could not start. The parent has then been told why."""
    parent, loop = os.getppid(), asyncio.get_running_loop()
    # Ctrl-C reaches the whole process group, and only the parent knows whether it means the end.
    loop.add_signal_handler(signal.SIGINT, lambda: None)
    try:
        start = _read_start()
        client, config = stated_caller(_UNNAMED, start.user, start.identity), load_config(start.config)
        logs.mask_with(config.masker)
        listener = listen("127.0.0.1", 0)
        gateway = Gateway(config, private=True)
    except OnplanError as error:
        _tell_parent(api.FailureReply(api.Failure.of(error)))
        return False
    installation, app = gateway.installation, PrivateApp(gateway, client)
    gateway.pools.open_for_program(_ParentBetweenCalls(start), client.owner)
    installation.outbox.watch()
    cleaner = Cleaner(installation)
    expiry = hold_expiry.ExpiryWatcher(installation) if hold_expiry.is_wanted(installation) else None
    loop.add_signal_handler(signal.SIGTERM, gateway.begin_stopping)
    threading.Thread(target=_stop_at_end_of_input, args=(loop, gateway), daemon=True).start()
    # A fork of the parent keeps stdin open.
    gateway.periodic_jobs.append(lambda: gateway.begin_stopping() if os.getppid() != parent else None)
    server = HttpServer(app)
    serving = asyncio.create_task(server.serve([listener]))
    serving.add_done_callback(lambda _: gateway.stopping.set())
    try:
        _tell_parent(api.PrivateReady(f"http://127.0.0.1:{listener.getsockname()[1]}", app.key, __version__))
        await gateway.stopping.wait()
        await gateway.drain(lambda: True)
        server.should_exit = True
        await serving
    finally:
        if expiry:
            expiry.close()
        cleaner.close()
        await gateway.close()
    return True


def _read_start() -> api.PrivateStart:
    try:
        line = sys.stdin.buffer.readline(MAX_REQUEST_BYTES)
        return msgspec.convert(messages.decode(line, strictly=True), api.PrivateStart)
    except ValueError as error:
        raise ConfigError(
            f"The first line of input is refused: {str(error)[:500]}. Send a PrivateStart, as in `onplan openapi`."
        ) from None


def _tell_parent(message: msgspec.Struct) -> None:
    with suppress(BrokenPipeError):  # the parent has ended, and so has stdin
        sys.stdout.buffer.write(messages.encode(msgspec.to_builtins(message)) + b"\n")
        sys.stdout.buffer.flush()


def _stop_at_end_of_input(loop: asyncio.AbstractEventLoop, gateway: Gateway) -> None:
    with suppress(OSError):
        while os.read(0, 4096):
            pass
    with suppress(RuntimeError):  # a signal has ended the loop already
        loop.call_soon_threadsafe(gateway.begin_stopping)
