"""The `onplan` command line. Its modules parse options and print, and the packages below do the work.

Only the module of the command that was asked for is imported. An OnplanError ends a command with its message and status
1, never with a traceback.
"""

import logging
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

from onplan.cli import terminal
from onplan.cli.options import ConfigOption
from onplan.core.errors import OnplanError, needs_wsl
from onplan.core.version import __version__

# Each command's module, and its function or group there.
_COMMANDS = {
    "demo": "console.demo",
    "init": "init.init",
    "install": "install.install",
    "uninstall": "install.uninstall",
    "hook": "hook.hook",
    "stdio": "gateway.stdio",
    "serve": "gateway.serve",
    "private": "gateway.private",
    "openapi": "gateway.openapi",
    "console": "console.console",
    "status": "inventory.status",
    "login": "login.login",
    "logout": "login.logout",
    "tools": "inventory.tools_app",
    "call": "call.call",
    "runs": "runs.runs",
    **{name: f"holds.{name}" for name in ("holds", "approve", "deny", "approvals", "revoke", "stop")},
    **{name: f"{name}.app" for name in ("notify", "policy", "audit", "database", "keys")},
}
_FOR_PROGRAMS = ("private",)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"onplan {__version__}")
        raise typer.Exit


def _options(
    context: typer.Context,
    config: ConfigOption = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Declares the options that may stand before a command's name. Their callbacks do the work."""
    if sys.platform == "win32" and context.invoked_subcommand != "hook":  # a hook that fails lets its call run
        raise needs_wsl(f"`onplan {context.invoked_subcommand}`")


def build_app(wanted: str | None = None) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        help="Keeps AI agents on plan: every tool call is allowed, held for a person or blocked, and recorded.",
        no_args_is_help=True,
        add_completion=False,
        # A traceback with local variables could show secrets.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module, _, attribute = _COMMANDS[name].partition(".")
        command = getattr(import_module(f"onplan.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, hidden=name in _FOR_PROGRAMS)(command)
    return app


def main(on_loaded: Callable[[], None] = lambda: None) -> None:
    logging.getLogger("onplan").addHandler(terminal.Warnings())
    try:
        words = sys.argv[3:] if sys.argv[1:2] in (["--config"], ["-c"]) else sys.argv[1:]
        app = build_app(words[0] if words else None)
        on_loaded()
        app(prog_name="onplan")
    except OnplanError as error:
        terminal.complain(f"onplan: {error}")
        sys.exit(1)
    except UnicodeEncodeError:
        terminal.complain("onplan: an argument, or this terminal, is not UTF-8. Set LANG=C.UTF-8 and try again.")
        sys.exit(1)
