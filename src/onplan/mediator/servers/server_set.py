"""The servers as one kind of caller sees them: a link to each, and the catalogue of what they offer."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from onplan.config.model import ServerTemplate
from onplan.config.owner_view import view_of
from onplan.core.call import Call, Owner
from onplan.core.errors import StoreError, UpstreamError
from onplan.core.jsonvalue import JsonObject, digest
from onplan.core.structs import replace
from onplan.core.text.wording import did_you_mean
from onplan.mediator.servers import late_servers, unmatched_rules
from onplan.mediator.servers.call_context import ClientPeer, Deployment
from onplan.mediator.servers.link import LIST_CHANGES, RESOURCE_UPDATED, ServerLink
from onplan.mediator.servers.question_policy import is_foreign_tool, offered
from onplan.mediator.state import owner_failures
from onplan.mediator.state.catalogue import Catalogue
from onplan.mediator.state.installation import Installation, logger
from onplan.protocol import messages
from onplan.protocol.revisions import LISTS, declares
from onplan.store import Transaction
from onplan.upstream import Listing, Trace
from onplan.upstream.tasks import Tasks, wait_all

# (server, method, params)
Listener = Callable[[str, str, JsonObject], None]

_GATEWAY_START_SECONDS = 20  # a host would give up on a longer wait
_RELIST_SECONDS = 5.0
_DRAIN_POLL_SECONDS = 0.1
_SECRETS_SECONDS = 2.0
_OFFERS_KEPT = 64
_DECLARATION_BYTES_KEPT = 4096


@dataclass(frozen=True)
class Offers:
    """The part of one client's capabilities that each server of a set would be told of."""

    by_server: dict[str, JsonObject]
    digest: str
    mismatched: list[ServerLink]
    """The links whose servers were told of other capabilities when they connected."""
    unshared: list[ServerLink]
    """The links that this client must not borrow, since it or the link's own client can be asked questions."""


class ServerSet:
    """One link to each of an owner's servers, and the catalogue that their listings fill.

    Its `config` has only the servers of `owner`, so nothing that is built on it can name another owner's. It borrows a
    link from `base` wherever that leaks nothing, and opens and closes the other links itself. `apply_config` starts it.
    """

    def __init__(
        self,
        installation: Installation,
        deployment: Deployment,
        client: JsonObject | None = None,
        sole_client: ClientPeer | None = None,
        base: "ServerSet | None" = None,
        owner: Owner | None = None,
        trace: Trace | None = None,
    ) -> None:
        """`client` is the capabilities to declare to legacy servers, which learn them once, on connecting."""
        self.deployment = deployment
        self.owner = owner
        self.config = view_of(installation.config, owner).config
        self.catalogue = Catalogue(self.config)
        self.borrowers: set[ServerSet] = set()
        self.links: dict[str, ServerLink] = {}
        self.listeners: set[Listener] = set()
        self.config_warnings: dict[str, None] = {}
        self.changed_servers: set[str] = set()
        """The servers with a tool or prompt that is withheld until its change is accepted."""
        self.installation = installation
        self._client = client or {}
        self._sole_client = sole_client
        self._base = base
        self._trace = trace
        self._own: set[ServerLink] = set()
        self._offers: dict[bytes, Offers] = {}
        self._watched: dict[str, Counter[str]] = {}
        self._warned: set[str] = base._warned if base else set()
        self._background = Tasks()
        self._secrets_read = time.monotonic()
        if base:
            base.borrowers.add(self)

    def apply_config(self) -> None:
        """Starts the servers that the config adds or changes, and closes those that it drops once their calls end."""
        view = view_of(self.installation.config, self.owner)
        self.config, before = view.config, self.links
        for name, fault in view.lacking.items():
            if fault:
                self._note_fault(name, fault)
        self.links = {name: self._link_for(name) for name in self.config.servers}
        self.catalogue, self.config_warnings, self._offers = Catalogue(self.config, view.lacking), {}, {}
        self.changed_servers = set()
        for link in set(before.values()) - set(self.links.values()):
            self._drop(link)
        for name, link in self.links.items():
            link.users.add(self)
            if link.listing:
                self._add_listing(link, link.listing)
            if link is not before.get(name) and self._watched.get(name):
                self._background.spawn(_update_subscriptions(link, self._watched[name], Counter()))
        if not self.links:
            self._check_rules()
        self._announce("", set(LISTS))

    def reload_secrets(self) -> None:
        """Applies a change of the owner's `env_file`, which is not noticed as an edit of the config."""
        if time.monotonic() - self._secrets_read > _SECRETS_SECONDS:
            self._secrets_read = time.monotonic()
            if view_of(self.installation.config, self.owner).config.servers != self.config.servers:
                self._apply_config_with_borrowers()

    def borrow_from(self, base: "ServerSet") -> None:
        """Changes the lender. An edit of the config may have given the client's user or tenant a set of their own."""
        if self._base and base is not self._base:
            self._base.borrowers.discard(self)
            base.borrowers.add(self)
            self._base, self.owner = base, base.owner
            self.apply_config()

    async def close(self) -> None:
        if self._base:
            self._base.borrowers.discard(self)
        for name, link in self.links.items():
            link.users.discard(self)
            if link not in self._own and self._watched.get(name):
                await _update_subscriptions(link, Counter(), self._watched[name])
        await self._background.cancel()
        await asyncio.gather(*(link.upstream.close() for link in self._own))

    def needs_own_links(self, client: JsonObject, *, alone: bool) -> bool:
        """Whether a client with these capabilities needs links of its own. `alone` says that it is the only client."""
        if not (client or self._client):
            return False
        offers = self.offers(client)
        return not all(link.is_modern for link in (offers.mismatched if alone else offers.unshared))

    def offers(self, client: JsonObject) -> Offers:
        """The result is cached, since it looks at every server and a client declares the same in each request."""
        declared = messages.encode(client)
        if (offers := self._offers.get(declared)) is None:
            offers = self._work_out_offers(client)
            if len(self._offers) >= _OFFERS_KEPT:
                self._offers.clear()
            if len(declared) <= _DECLARATION_BYTES_KEPT:
                self._offers[declared] = offers
        return offers

    @property
    def busy(self) -> bool:
        return any(link.upstream.busy for link in self._own)

    @property
    def is_watching(self) -> bool:
        return any(self._watched.values())

    def set_sole_client(self, sole_client: ClientPeer) -> None:
        self._sole_client = sole_client
        for link in self._own:
            link.router.sole_client = sole_client

    def link_to(self, server: str | None) -> ServerLink:
        if (link := self.links.get(server or "")) is None:
            message = f"Server {server!r} is no longer in the config. Add it again, or use another."
            raise UpstreamError(message, server or "", sent=False)
        return link

    async def refresh_all(
        self, start_timeout: float | None = None, relist_timeout: float = _RELIST_SECONDS, *, skip_late: bool = True
    ) -> None:
        """Brings the listings up to date, without waiting for a server that is known to be down.

        A server gets `start_timeout` seconds from its start, or `relist_timeout` from now if it has listed before. With
        `skip_late`, a gateway does not wait for a server that starts much later than the others.
        """
        if start_timeout is None:
            start_timeout = _GATEWAY_START_SECONDS if self.deployment.is_gateway else math.inf
        waits = []
        for link in self.links.values():
            is_down = link.unreachable and link.upstream.status().state != "ready"
            if is_down or (link.upstream.is_fresh and not link.has_unaccepted):
                continue
            left = link.began + start_timeout - time.monotonic()
            seconds = min(max(left, relist_timeout if link.listing else 0), 86400)
            if seconds > 0:
                refreshing = self._background.spawn(self._refresh_or_warn(link))
                if skip_late and self.deployment.is_gateway and link.listing is None:
                    waits.append(late_servers.wait_unless_late(link, self.links.values(), refreshing, seconds))
                else:
                    waits.append(wait_all([refreshing], seconds))
        await asyncio.gather(*waits)

    def as_accepted(self, tx: Transaction, call: Call) -> Call:
        """The call, withheld if its definition is not the accepted one. Call it in the call's own transaction."""
        link = self.links.get(call.target.server or "")
        target = link.as_accepted(tx, call.target) if link else call.target
        return call if target is call.target else replace(call, target=target)

    def offers_resources(self, server: str) -> bool:
        """True also for a server that is down but has listed some, so that a read of them never goes to another."""
        link = self.links[server]
        listed = link.listing is not None and bool(link.listing.resources or link.listing.templates)
        return listed or declares(link.upstream.status().capabilities, "resources")

    async def watch(self, server: str, uri: str) -> None:
        """Subscribes to a resource. Each `watch` needs its `unwatch`, even if it raises."""
        self._watched.setdefault(server, Counter())[uri] += 1
        await self.links[server].watch(Counter([uri]), Counter())

    def unwatch(self, server: str, uri: str) -> None:
        self._watched[server] -= Counter([uri])
        if (link := self.links.get(server)) and self in link.users:
            self._background.spawn(_update_subscriptions(link, Counter(), Counter([uri])))

    def tell_own_servers(self, method: str) -> None:
        for link in self._own:
            if declares(link.router.capabilities, "roots"):
                link.upstream.notify(method)

    def relisted(self, link: ServerLink, announced: set[str]) -> None:
        before, after = self.catalogue.listings.get(link.name, Listing()), link.listing or Listing()
        was_offered = self._offered(link.name)
        self._add_listing(link, after)
        changed = {kind + "s" for kind, _, _ in was_offered ^ self._offered(link.name)}
        if (before.resources, before.templates) != (after.resources, after.templates):
            changed.add("resources")
        self._announce(link.name, announced | changed)

    def resource_updated(self, link: ServerLink, params: JsonObject) -> None:
        for listener in list(self.listeners):
            listener(link.name, RESOURCE_UPDATED, params)

    def is_foreign_tool(self, server: str, name: str) -> bool:
        return is_foreign_tool(self.catalogue, server, name)

    def _work_out_offers(self, client: JsonObject) -> Offers:
        told = {name: offered(client, server, self.deployment) for name, server in self.config.servers.items()}
        links = [link for name, link in self.links.items() if not self.config.servers[name].shared]
        return Offers(
            by_server=told,
            digest=digest(list(told.values())),
            mismatched=[link for link in links if told[link.name] != link.router.capabilities],
            unshared=[link for link in links if told[link.name] or link.router.capabilities],
        )

    def _apply_config_with_borrowers(self) -> None:
        self.apply_config()
        for borrower in self.borrowers:
            borrower._apply_config_with_borrowers()

    def _link_for(self, name: str) -> ServerLink:
        server, kept = self.config.servers[name], self.links.get(name)
        client = {} if server.shared else self._client
        declared = offered(client, server, self.deployment)
        lent = self._base.links.get(name) if self._base else None
        # Servers of different owners are never the same connection.
        can_borrow = self._base and lent and lent.is_connection_of(server) and self._base._lends(lent, client)
        # A client's own set keeps its link, whose server may hold state for it. Any other set prefers to borrow.
        keeps = kept in self._own and (self._client or not can_borrow)
        if keeps and kept and kept.is_connection_of(server) and kept.router.capabilities == declared:
            return kept
        if lent and can_borrow:
            return lent
        link = ServerLink(self.installation, name, server, self.deployment, client, self._sole_client, self._trace)
        link.is_late = bool(lent and lent.is_late and lent.listing is None)
        self._own.add(link)
        link.upstream.start()
        return link

    def _lends(self, link: ServerLink, client: JsonObject) -> bool:
        return link.is_modern or link not in self.offers(client).unshared

    def _drop(self, link: ServerLink) -> None:
        link.users.discard(self)
        if link in self._own:
            self._background.spawn(self._close_when_idle(link))

    async def _close_when_idle(self, link: ServerLink) -> None:
        while link.upstream.busy:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        await link.upstream.close()
        self._own.discard(link)

    async def _refresh_or_warn(self, link: ServerLink) -> None:
        with suppress(StoreError):
            if error := await link.refresh():
                self._warn(f"the server {link.name!r} is not connected, so its tools are missing. {error}")

    def _offered(self, server: str) -> set[tuple[str, str, str]]:
        targets = (entry.target for entry in self.catalogue.of_server(server))
        return {(target.kind, target.name, target.pin) for target in targets if target.availability == "offered"}

    def _announce(self, server: str, lists: set[str]) -> None:
        for method in (method for method, name in LIST_CHANGES.items() if name in lists):
            for listener in list(self.listeners):
                listener(server, method, {})

    def _add_listing(self, link: ServerLink, listing: Listing) -> None:
        server = link.name
        self.catalogue.update(server, listing, link.states)
        self.changed_servers.discard(server)
        if any(entry.state == "changed" for entry in self.catalogue.of_server(server)):
            self.changed_servers.add(server)
        for name, why in listing.problems:
            self._warn(f"{name!r} of the server {server!r} is withheld: {why}")
        names = [tool["name"] for tool in listing.tools]
        for key, pattern in self.config.servers[server].unmatched_patterns(names):
            hint = did_you_mean(pattern, names)
            self._warn_of_config(f"{pattern!r} in `{key}` matches no tool of {server!r}. {hint}")
        if trouble := link.upstream.trouble_with_git(listing.tools):
            self._warn_of_config(f"the server {server!r} has a `sandbox`, but {trouble}")
        if len(self.catalogue.listings) == len(self.links):
            self._check_rules()
        for entry in self.catalogue.of_server(server):
            if entry.state == "unusable":
                self._warn(entry.target.note)
        for state, consequence in (("changed", "withheld"), ("new", "offered, but every new plan needs approval")):
            if names := [repr(each.target.name) for each in self.catalogue.of_server(server) if each.state == state]:
                self._warn(f"{state}, and {consequence}: {', '.join(names)}. Review with `onplan tools diff`.")

    def _note_fault(self, server: str, fault: str) -> None:
        """Tells the operator why the owner's copy of a `per` server cannot be started at all."""
        self._warn(fault)
        config = self.installation.config
        if isinstance(template := config.servers[server], ServerTemplate) and self.owner:
            cause = fault[:1].upper() + fault[1:]
            owner_failures.note(config, server, template.owner_for(self.owner) or self.owner, cause)

    def _check_rules(self) -> None:
        for warning in unmatched_rules.warnings(self.installation.config, self.catalogue):
            self._warn_of_config(warning)

    def _warn_of_config(self, message: str) -> None:
        self.config_warnings[message] = None
        self._warn(message)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("onplan: %s", message)


async def _update_subscriptions(link: ServerLink, more: Counter[str], fewer: Counter[str]) -> None:
    """Ignores a failure, since a server that is down is sent all its subscriptions when it is back."""
    with suppress(UpstreamError):
        await link.watch(more, fewer)
