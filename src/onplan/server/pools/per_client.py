"""Gives a client its own connections to legacy servers, if those servers can ask it questions."""

import asyncio
from collections import OrderedDict
from dataclasses import replace

from onplan.core.call import EVERYONE, Caller, Owner
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_CLIENT_POOLS
from onplan.mediator.servers.call_context import ClientPeer, Deployment
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state.installation import Installation, logger
from onplan.server.pools.per_owner import OwnerPools, PoolEntry
from onplan.upstream.tasks import Tasks


class ClientPools:
    """Finds the servers for each request. It owns the set that everyone shares, and the sets of single clients.

    A legacy server learns once what its client can be asked, and on stdio it does not say which call a question belongs
    to. So a client that can be asked something gets a set of its own, and its questions never
    reach another client. That set borrows its other links from the client's user, its tenant or the shared set.
    """

    def __init__(self, installation: Installation, deployment: Deployment, *, one_client: bool) -> None:
        """With `one_client`, the shared connections are made for that client, once it has said what it can do."""
        self._installation = installation
        self._deployment = replace(deployment, is_shared=not one_client)
        self._one_client = one_client
        self._shared: PoolEntry | None = None
        # By legacy session, or by modern caller and capabilities. The least recently used comes first.
        self._entries: OrderedDict[object, PoolEntry] = OrderedDict()
        self._closing = Tasks()
        self._owners = OwnerPools(installation, self._closing)

    @property
    def server_sets(self) -> list[ServerSet]:
        """The shared set first, and every lender before its borrowers."""
        shared = [self._shared.server_set] if self._shared else []
        return [*shared, *self._owners.server_sets, *(entry.server_set for entry in self._entries.values())]

    def shared(self) -> ServerSet:
        return (self._shared or self._open_shared()).server_set

    def open_for_program(self, program: ClientPeer, owner: Owner) -> None:
        """Starts the one set of a private process, which then serves every request."""
        self._open_shared(program.capabilities, program, owner)

    def servers_visible_to(self, tenant: str | None) -> ServerSet:
        """The servers that a person at the console sees. With no tenant, they see every tenant's."""
        if tenant is None:
            return self._owners.operator_set(self.shared())
        entry = self._owners.entry_for(Owner(tenant), self.shared())
        return entry.server_set if entry else self.shared()

    async def entry_for(self, caller: Caller, client: JsonObject, session: ClientPeer | None) -> PoolEntry:
        """`client` is the client's capabilities. Enter the result at once, so that it stays open for the request."""
        if self._shared and not self._deployment.is_gateway:
            return self._shared
        if self._one_client:
            base = self._shared or self._open_shared(client, session, caller.owner)
            if session:  # a client may ask `server/discover` first, and then settle on `initialize`
                base.server_set.set_sole_client(session)
        else:
            base = self._shared or self._open_shared()
            if self._installation.config.has_restricted_servers:
                base = self._owners.entry_for(caller.owner, base.server_set) or base
            if not client:
                return base
        lender = base.server_set
        key = session or (caller.key, lender.offers(client).digest)
        if own := self._entries.get(key):
            self._entries.move_to_end(key)
            own.server_set.borrow_from(lender)
            return own
        if lender.needs_own_links(client, alone=self._one_client):
            with base:
                await lender.refresh_all(start_timeout=5)  # to learn which servers are modern
                still_needed = key not in self._entries and lender.needs_own_links(client, alone=self._one_client)
                if still_needed and self._make_room(caller.tenant):
                    servers = ServerSet(self._installation, self._deployment, client, session, lender, lender.owner)
                    self._entries[key] = PoolEntry(servers, caller.tenant)
        return self._entries.get(key, base)

    def release(self, key: object) -> None:
        if entry := self._entries.pop(key, None):
            self._closing.spawn(entry.server_set.close())

    def release_shared(self) -> None:
        """Closes the shared and the owners' connections. Only a process that carries no calls may do so."""
        if self._shared:
            self._owners.release_all()
            self._closing.spawn(self._shared.server_set.close())
            self._shared = None

    def release_idle(self) -> None:
        for key in [key for key, entry in self._entries.items() if entry.is_abandoned]:
            self.release(key)
        self._owners.release_idle()

    async def close(self) -> None:
        await asyncio.gather(*(server_set.close() for server_set in self.server_sets), self._closing.wait())

    def _open_shared(
        self, client: JsonObject | None = None, session: ClientPeer | None = None, owner: Owner = EVERYONE
    ) -> PoolEntry:
        self._shared = PoolEntry(ServerSet(self._installation, self._deployment, client, session, owner=owner))
        return self._shared

    def _make_room(self, tenant: str | None) -> bool:
        """The limit is for each tenant, so that one tenant can neither use up nor close another's connections."""
        own = [key for key, entry in self._entries.items() if entry.tenant == tenant]
        if len(own) < MAX_CLIENT_POOLS:
            return True
        idle = next((key for key in own if self._entries[key].is_idle()), None)
        if idle is None:
            logger.warning(
                "onplan: %d clients' own connections are busy, so servers cannot question the next client.", len(own)
            )
        self.release(idle)
        return idle is not None
