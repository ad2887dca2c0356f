"""The `stdio`, `serve`, `private` and `openapi` commands."""

import logging
from dataclasses import replace
from socket import socket
from typing import TYPE_CHECKING, Annotated

import typer

from onplan.cli.options import ConfigOption, Group, Tenant, User, read_config
from onplan.cli.terminal import complain, print_json
from onplan.config.known_hosts import HOSTS
from onplan.core.call import named_caller
from onplan.core.values.addresses import is_loopback
from onplan.mediator.state.installation import Installation
from onplan.telemetry.process import traces, with_logs

if TYPE_CHECKING:
    from onplan.console.app import Console
    from onplan.server.gateway import Gateway
    from onplan.server.web.request import HttpRequest


def stdio(
    agent: Annotated[str, typer.Option(help="The agent's name, for rules and records.")] = "default",
    user: User = None,
    group: Group = None,
    tenant: Tenant = None,
    config: ConfigOption = None,
) -> None:
    """Show all servers as one guarded MCP server, on stdin and stdout. Give this command to your host."""
    import uvloop

    from onplan.server.stdio import serve_stdio

    settings = with_logs(lambda: read_config(config, host=agent if agent in HOSTS else None))
    # A host may pass on OTEL_* variables that are meant for itself. They must not stop the gateway from starting.
    with traces(required=False):
        uvloop.run(serve_stdio(settings, named_caller(agent, user, tenant, group, ())))


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8750,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Put TLS in front of any but loopback.")
    ] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that share the port.")] = 1,
    config: ConfigOption = None,
) -> None:
    """Show all servers as one guarded MCP server at /mcp, with the SDK's API at /v1 and the console at /."""
    import uvloop

    from onplan.server.reloading import ConfigWatcher
    from onplan.server.web.serving import listen, serve_http
    from onplan.server.web.workers import run_workers

    def ready(installation: Installation) -> None:
        complain(
            f"onplan: MCP is at {installation.own_url}/mcp, and the console at {installation.console_url}/",
            logging.INFO,
        )

    def serve_on(sockets: list[socket], announces: bool) -> None:
        on_ready = ready if announces else lambda _: None
        settings = with_logs(lambda: read_config(config))
        if sockets:  # a worker that is started again must write to the same database as the others
            settings = replace(settings, state_dir=first.state_dir, database_url=first.database_url)
        with traces():
            uvloop.run(serve_http(settings, host, port, _LateConsole, on_ready, sockets=sockets))

    if workers == 1:
        serve_on([], True)
        return
    # A fault that would stop every worker is found here, so that it is reported once.
    first = with_logs(lambda: read_config(config))
    ConfigWatcher(first, public=not is_loopback(host))
    Installation(first).close()
    run_workers(workers, listen(host, port), serve_on)


def private() -> None:
    """Serve /v1 to the program that starts this command, and to nobody else. An SDK runs it for `local` mode."""
    import uvloop

    from onplan.server.private.process import serve_parent

    with traces(required=False):
        if not uvloop.run(serve_parent()):
            raise typer.Exit(1)


def openapi() -> None:
    """Print the OpenAPI description of /v1, to generate a client from."""
    from onplan.server.web.openapi import description

    print_json(description())


class _LateConsole:
    """The console, loaded when its first page is asked for."""

    def __init__(self, gateway: "Gateway", alone: bool) -> None:
        self._gateway, self._alone = gateway, alone
        self._console: Console | None = None

    async def answer(self, request: "HttpRequest") -> bool:
        from onplan.console.app import Console

        self._console = self._console or Console(self._gateway, self._alone)
        return await self._console.answer(request)

    async def close(self) -> None:
        if self._console:
            await self._console.close()
