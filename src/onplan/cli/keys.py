"""The `keys` commands: API keys for the gateway, and the rotation of the signing keys."""

import time
from functools import partial
from typing import Annotated

import typer

from onplan.admin import credentials
from onplan.cli.options import (
    ConfigOption,
    Group,
    JsonOption,
    Tenant,
    User,
    command_group,
    login_name,
    open_installation,
    write,
)
from onplan.cli.terminal import complain, print_json, print_table, say
from onplan.core.call import named_caller
from onplan.core.jsonvalue import JsonObject
from onplan.store import Transaction
from onplan.store.tables.api_keys import Role

app = command_group("API keys for `onplan serve`, and the keys that sign tokens and checkpoints.")

KeyName = Annotated[str, typer.Argument(metavar="NAME", help="The key's name. An agent's key names its agent.")]


@app.command()
def create(
    name: KeyName,
    role: Annotated[
        Role, typer.Option(help="An agent calls tools, an approver answers holds, an admin does both.")
    ] = "agent",
    user: User = None,
    group: Group = None,
    tenant: Tenant = None,
    scope: Annotated[list[str] | None, typer.Option(help="A scope, for rules. May be repeated.")] = None,
    on_behalf: Annotated[
        bool,
        typer.Option(
            "--on-behalf",
            help="For a service: it may state whom it calls or answers for, within its --tenant and --group if given.",
        ),
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Make an API key, and print it alone on stdout. Only its hash is kept."""
    caller = named_caller(name, user, tenant, group, scope)
    create_key = partial(credentials.create, caller=caller, role=role, by=login_name(), now=time.time())
    print(write(config, partial(create_key, on_behalf=on_behalf)))
    complain(f"The key for {name} is shown only once. Send it as `Authorization: Bearer KEY`.")


@app.command("list")
def list_keys(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List the API keys that are not revoked."""
    with open_installation(config) as installation, installation.store.read() as tx:
        keys = key_rows(tx)
    if as_json:
        print_json(keys)
    elif keys:
        print_keys(keys)
    else:
        say("There are no API keys. Make one with `onplan keys create NAME`.")


def key_rows(tx: Transaction) -> list[JsonObject]:
    return [
        {"id": name, "role": key.role, "user": key.caller.user, "tenant": key.caller.tenant}
        | {"groups": key.caller.groups, "scopes": key.caller.scopes, "on_behalf": key.on_behalf}
        for name, key in tx.api_keys.live().items()
    ]


def print_keys(keys: list[JsonObject]) -> None:
    worded = (key | {"on_behalf": "yes" if key["on_behalf"] else None} for key in keys)
    rows = ([" ".join(cell) if isinstance(cell, tuple) else cell for cell in key.values()] for key in worded)
    print_table(("name", "role", "user", "tenant", "groups", "scopes", "on behalf"), rows)


@app.command()
def revoke(name: KeyName, config: ConfigOption = None) -> None:
    """Revoke an API key. A running gateway refuses its next request, and ends its sessions."""
    write(config, lambda installation, tx: credentials.revoke(installation, tx, name, login_name()))
    say(f"Revoked the key {name}.")


@app.command()
def jwks(config: ConfigOption = None) -> None:
    """Print the public keys that verify intent tokens and attestations, as a JWKS."""
    with open_installation(config) as installation:
        print_json(installation.keys.plans.jwks())


@app.command()
def rotate(config: ConfigOption = None) -> None:
    """Sign with new keys from now on. Earlier tokens and checkpoints still verify."""
    with open_installation(config) as installation:
        installation.store.write(lambda tx: credentials.rotate(installation, tx, login_name())).result()
    keys_file = installation.config.state_dir / "keys.json"
    say(f"New keys sign from now on, in running processes too. Back up {keys_file} again.")
