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
from typer.core import TyperGroup

from onplan.cli import terminal
from onplan.cli.options import ConfigOption
from onplan.core.errors import OnplanError, needs_wsl
from onplan.core.version import __version__

_HELP = """Keeps AI agents on plan: every tool call is allowed, held for a person or blocked, and recorded.

New here? Start with `onplan demo`.
To guard Claude Code or another host: `onplan init`, then `onplan install`.
For more about a command: `onplan COMMAND --help`.
"""

# The commands by job. Each has its module with its function or group there, and its line in `onplan --help`.
_JOBS = {
    "Get started": {
        "demo": ("console.demo", "Watch a hijacked agent get stopped. It runs offline."),
        "init": ("init.init", "Write a config from the MCP servers that you already use."),
        "install": ("install.install", "Guard a host, such as Claude Code or Cursor."),
        "status": ("inventory.status", "See what is guarded, and whether anything needs you."),
        "uninstall": ("install.uninstall", "Stop guarding a host."),
    },
    "Answer an agent": {
        "holds": ("holds.holds", "List the calls that wait for your answer."),
        "approve": ("holds.approve", "Let a waiting call run."),
        "deny": ("holds.deny", "Refuse a waiting call."),
        "console": ("console.console", "Answer calls and look at agents' work in your browser."),
        "approvals": ("holds.approvals", "List what you have allowed for good."),
        "revoke": ("holds.revoke", "Take back such an approval, or a plan."),
        "notify": ("notify.app", "Test the notices that tell you when a call waits."),
    },
    "See what agents did": {
        "runs": ("runs.runs", "List agents' tasks and conversations, or show one."),
        "stop": ("holds.stop", "Block every further call of one of them."),
        "audit": ("audit.app", "Search, verify and export the record of every call."),
    },
    "Manage tools and rules": {
        "tools": ("inventory.tools_app", "List the servers' tools, and review those that changed."),
        "policy": ("policy.app", "Test your rules, and see why a call was decided as it was."),
        "call": ("call.call", "Call one tool yourself, under the same rules."),
        "login": ("login.login", "Sign in to a remote MCP server."),
        "logout": ("login.logout", "Sign out of a remote MCP server."),
    },
    "Run a gateway": {
        "serve": ("gateway.serve", "Serve guarded tools, the API and the console over HTTP."),
        "keys": ("keys.app", "Manage API keys and signing keys."),
        "database": ("database.app", "Back up, clean up or move the database."),
        "openapi": ("gateway.openapi", "Print the HTTP API's OpenAPI description."),
    },
    "Started by hosts, not by you": {
        "stdio": ("gateway.stdio", "Serve guarded tools to a host on stdin and stdout."),
        "hook": ("hook.hook", "Decide one call of a host's own tools."),
        "private": ("gateway.private", "Serve the one program that started it."),
    },
}
_COMMANDS = {name: (job, *command) for job, commands in _JOBS.items() for name, command in commands.items()}
_FOR_PROGRAMS = ("private",)


class _InOrderOfJobs(TyperGroup):
    """Lists the commands as `_JOBS` does. Typer would put all that have subcommands last."""

    def list_commands(self, _context: object) -> list[str]:
        return [name for name in _COMMANDS if name in self.commands]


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
        cls=_InOrderOfJobs,
        help=_HELP,
        no_args_is_help=True,
        add_completion=False,
        # A traceback with local variables could show secrets.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        job, source, summary = _COMMANDS[name]
        module, _, attribute = source.partition(".")
        command = getattr(import_module(f"onplan.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=summary, rich_help_panel=job)
        else:
            app.command(name, short_help=summary, rich_help_panel=job, hidden=name in _FOR_PROGRAMS)(command)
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
