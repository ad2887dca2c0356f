"""Runs the HTTP server. A signal stops it once the running calls have finished, and a second signal at once."""

import asyncio
import multiprocessing
import os
import resource
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import uvicorn

from onplan.config import Config
from onplan.core.errors import ConfigError
from onplan.core.values.addresses import is_loopback
from onplan.mediator.state.installation import Installation
from onplan.server.gateway import Gateway
from onplan.server.housekeeping import Housekeeping
from onplan.server.web.app import App, Pages
from onplan.server.web.connection import IDLE_SECONDS, Connection
from onplan.server.web.request import AsgiMessage, AsgiReceive, AsgiSend

_LAST_REPLIES_SECONDS = 2
_MAX_OPEN_FILES = 65536
_BACKLOG = 2048


class HttpServer(uvicorn.Server):
    def __init__(self, app: Callable[[AsgiMessage, AsgiReceive, AsgiSend], Awaitable[None]]) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=Connection,
            ws="none",
            lifespan="off",
            workers=1,  # or else it reads WEB_CONCURRENCY
            backlog=_BACKLOG,
            proxy_headers=False,
            server_header=False,
            reset_contextvars=True,  # so that nothing of one request's trace is left for the next
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
            log_config=None,
            log_level="critical",  # `App` logs failures, with the secrets masked
            access_log=False,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves the signals to `serve_http`. uvicorn would stop listening at once."""
        yield


async def serve_http(
    config: Config,
    host: str,
    port: int,
    console: Callable[[Gateway, bool], Pages],
    on_ready: Callable[[Installation], None],
    *,
    console_only: bool = False,
    sockets: Sequence[socket.socket] = (),
) -> None:
    """Serves until it is stopped. A worker passes its `sockets`, the shared one first, and `port` is then unused."""
    gateway, signals = Gateway(config, public=not is_loopback(host)), []
    gateway.installation.workers.shortens_turns = True
    listeners = list(sockets) or [listen(host, port)]
    address, port = listeners[0].getsockname()[:2]
    housekeeping = Housekeeping(gateway.installation)
    if sockets and (parent := multiprocessing.parent_process()):
        gateway.periodic_jobs.append(lambda: gateway.begin_stopping() if os.getppid() != parent.pid else None)
    pages = console(gateway, console_only)
    if not console_only:
        gateway.pools.shared()
    app = App(gateway, pages, pages_only=console_only)
    server = HttpServer(app)

    def on_signal() -> None:
        signals.append(True)
        gateway.begin_stopping()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)
    serving = asyncio.create_task(server.serve(listeners))
    serving.add_done_callback(lambda _: gateway.stopping.set())
    gateway.installation.own_url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    on_ready(gateway.installation)
    try:
        await gateway.stopping.wait()
        # The server listens until the calls have ended, since a running call may still need its client's answer.
        await gateway.drain(lambda: len(signals) > 1)
        server.should_exit = True
        await serving
    finally:
        await pages.close()
        await app.close()
        await asyncio.to_thread(housekeeping.close)
        await gateway.close()


def listen(host: str, port: int) -> socket.socket:
    # The usual soft limit of 1,024 files would be the limit on connections.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most if 0 < most < _MAX_OPEN_FILES else _MAX_OPEN_FILES, most))
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=_BACKLOG
        )
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host} port {port} ({error.strerror}). Choose another with --port."
        ) from None
