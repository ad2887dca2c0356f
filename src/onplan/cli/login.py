"""The `login` and `logout` commands."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from onplan.cli.options import ConfigOption, read_config
from onplan.cli.terminal import complain, has_screen, open_in_browser, say
from onplan.config import Config
from onplan.config.model import OAuth, ServerConfig, ServerTemplate
from onplan.config.owner_view import server_for_owner
from onplan.config.problems import Problem
from onplan.core.call import EVERYONE, Owner, named_caller
from onplan.core.errors import OnplanError
from onplan.core.text.wording import did_you_mean, quoted
from onplan.upstream.oauth.account import Account, owner_of
from onplan.upstream.oauth.token_file import Login, TokenFile

# The OAuth steps import aiohttp, which would triple the time that `onplan --help` takes.
if TYPE_CHECKING:
    from onplan.upstream.oauth.flow import OAuthFlow

ServerName = Annotated[str, typer.Argument(metavar="SERVER", help="The name of a server that has a `url`.")]
WhichUser = Annotated[str | None, typer.Option(help="Whose sign-in, for a server with `per: user`.")]
WhichTenant = Annotated[str | None, typer.Option(help="That user's tenant, or the tenant for `per: tenant`.")]


def login(
    server: ServerName,
    browser: Annotated[bool, typer.Option(help="Open the sign-in page, or only print its address.")] = True,
    wait: Annotated[int, typer.Option(min=1, max=1800, help="Seconds to wait for you.")] = 300,
    user: WhichUser = None,
    tenant: WhichTenant = None,
    config: ConfigOption = None,
) -> None:
    """Sign in to a remote server with OAuth. Running gateways take up the sign-in at once."""
    settings = read_config(config)
    entry = _entry(settings, server, named_caller(server, user, tenant, (), ()).owner)
    account = Account.of(server, entry)
    if account is None:
        raise OnplanError(f"Server {server!r} {_why_no_oauth(entry)}")
    signed = asyncio.run(_sign_in(TokenFile(settings.state_dir, account), browser and has_screen(), wait))
    scopes = " ".join(signed.grant["scopes"])
    say(f"Signed in to {server} through {signed.issuer}" + (f", with the scopes: {scopes}" if scopes else ""))


def logout(server: ServerName, user: WhichUser = None, tenant: WhichTenant = None, config: ConfigOption = None) -> None:
    """Delete a server's stored tokens, and ask their issuer to revoke them."""
    settings = read_config(config)
    entry = _entry(settings, server, named_caller(server, user, tenant, (), ()).owner)
    # The config may have switched OAuth off since the sign-in.
    account = Account.of(server, entry) or Account(
        server, entry.url or "", OAuth(), required=False, owner=owner_of(entry)
    )
    asyncio.run(_sign_out(TokenFile(settings.state_dir, account)))


def _entry(config: Config, name: str, owner: Owner) -> ServerConfig:
    if name not in config.servers:
        raise OnplanError(f"There is no server {quoted(name)}. {did_you_mean(name, config.servers)}")
    entry = config.servers[name]
    if not isinstance(entry, ServerTemplate):
        if owner != EVERYONE:
            raise OnplanError(f"All callers share the sign-in to {name!r}. Give it `per`, or name no user or tenant.")
        return entry
    if entry.owner_for(owner) != owner:
        options = "--user, and --tenant if they have one" if entry.per == "user" else "--tenant alone"
        raise OnplanError(f"Server {name!r} has a sign-in for each {entry.per}. Say whose with {options}.")
    if not entry.is_open_to(owner.tenant):
        raise OnplanError(f"Server {name!r} is not for {owner}. Give --tenant one of its `tenants`.")
    try:
        return server_for_owner(name, entry, owner)
    except Problem as problem:
        raise OnplanError(str(problem)) from None


def _why_no_oauth(entry: ServerConfig) -> str:
    if entry.url is None:
        return "is a program that onplan starts, so it has no sign-in. Give it credentials under `env`."
    if entry.oauth is False:
        return "has `oauth: false`. Remove that to sign in."
    return "has credentials in its `url` or its Authorization header. Remove them to sign in."


async def _sign_in(token_file: TokenFile, browser: bool, wait: int) -> Login:
    from onplan.upstream.oauth.flow import OAuthFlow

    account = token_file.account
    steps = OAuthFlow(account, token_file.read())
    signed = await (steps.as_client() if account.is_headless else _ask_person(account, steps, browser, wait))
    # The lock is taken last, so that calls go on with the earlier sign-in while the person signs in.
    with await token_file.lock():
        token_file.write(signed)
    return signed


async def _ask_person(account: Account, steps: "OAuthFlow", browser: bool, wait: int) -> Login:
    from onplan.upstream.oauth.callback import listening

    async with listening(account) as callback:

        def pasted(line: str) -> None:
            if not callback.offer(line):
                complain("That address does not belong to this sign-in. Paste the whole one, with its `state=`.")

        pending = await steps.start(callback.origin)
        callback.state = pending.state
        complain(f"Sign in to {account.server} " + ("in the browser that opens, or at:" if browser else "at:"))
        print(pending.url, flush=True)
        if browser:
            open_in_browser(pending.url, daemon=True)
        else:
            complain("A browser on another machine ends on a page that does not load. Paste that page's address here.")
            _on_each_line(pasted)
        try:
            async with asyncio.timeout(wait):
                url = await callback.url
        except TimeoutError:
            raise account.error(f"was not signed in to within {wait} s. Run {account.command()} again.") from None
    return await steps.finish(pending, url)


async def _sign_out(token_file: TokenFile) -> None:
    from onplan.upstream.oauth.flow import OAuthFlow

    account = token_file.account
    with await token_file.lock():
        signed = token_file.read()
        token_file.erase()
    if signed is None:
        say(f"No sign-in to {account.server} is stored.")
        return
    say(f"Signed out of {account.server}.")
    if account.is_headless:
        say("Its client credentials are in the config, so its next call gets a new token.")

    if not await OAuthFlow(account, signed).revoke(signed):
        say(f"{signed.issuer} offers no revocation. To end the grant too, withdraw it in your account there.")


def _on_each_line(take: Callable[[str], None]) -> None:
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Unbuffered, since Python cannot exit while a thread holds the lock of `sys.stdin`.
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in filter(None, map(bytes.strip, lines)):
                loop.call_soon_threadsafe(take, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
