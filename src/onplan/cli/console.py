"""The `console` command, and `demo`, which can open a console of its own."""

import sys
from typing import Annotated

import typer

from onplan.cli.options import ConfigOption, YourGroups, YourName, approver_named, open_installation, read_config
from onplan.cli.terminal import complain, has_screen, open_in_browser, screen
from onplan.mediator.state.installation import CONSOLE_PORT, Installation


def console(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = CONSOLE_PORT,
    link: Annotated[bool, typer.Option("--link", help="Only print a link to a console that is running.")] = False,
    url: Annotated[str | None, typer.Option(help="Where that console is. Default: `console_url`.")] = None,
    browser: Annotated[bool, typer.Option(help="At a terminal, open the link in your browser.")] = True,
    name: YourName = None,
    group: YourGroups = None,
    config: ConfigOption = None,
) -> None:
    """Serve the console on this machine, and print a link that signs you in once."""
    import uvloop

    from onplan.console.app import Console
    from onplan.console.sign_in import one_time_link
    from onplan.server.web.serving import serve_http

    approver = approver_named(name, group)

    def invite(installation: Installation) -> None:
        origin = url or installation.own_url or installation.console_url
        address = one_time_link(installation, origin.rstrip("/"), approver)
        print(address, flush=True)
        if installation.own_url:
            complain("onplan: the console is running. The link signs you in once, within 10 minutes. Ctrl-C stops it.")
        if browser:
            _open_link(address)

    if link:
        with open_installation(config) as installation:
            invite(installation)
    else:
        uvloop.run(serve_http(read_config(config), "127.0.0.1", port, Console, invite, console_only=True))


def demo(
    console: Annotated[bool, typer.Option("--console", help="Answer the question in your browser.")] = False,
    config: ConfigOption = None,
) -> None:
    """Watch a scripted agent get hijacked and stopped: offline, in a temporary folder, with its own config."""
    from onplan.cli import keyboard, watch_holds
    from onplan.demo import story

    if console:
        story.tell_with_console(screen(), _open_link)
    else:
        story.tell(screen(), watch_holds.ask_about, has_person=keyboard.has_person())


def _open_link(address: str) -> None:
    if sys.stdout.isatty() and has_screen():
        open_in_browser(address, daemon=False)
