"""Passes servers' list changes and resource updates on to one MCP session, listen request or program."""

import secrets
from collections.abc import Callable, Collection

from onplan.core.call import Caller
from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_SUBSCRIPTIONS
from onplan.mediator.servers.inventory import shows_resource
from onplan.mediator.servers.link import LIST_CHANGES
from onplan.mediator.servers.sanitize import without
from onplan.mediator.servers.server_set import ServerSet
from onplan.protocol.revisions import SUBSCRIPTION_KEY


class TooManySubscriptions(ConfigError):
    def __init__(self) -> None:
        super().__init__(f"At most {MAX_SUBSCRIPTIONS} resources can be subscribed to. Unsubscribe from one.")


def is_update_of(subscribed: str, updated: str) -> bool:
    """A server may announce a part of what was subscribed to."""
    return updated == subscribed or updated.startswith(subscribed.rstrip("/") + "/")


class ChangeFeed:
    def __init__(self, caller: Caller, lists: Collection[str], deliver: Callable[[str, JsonObject], None]) -> None:
        self.id = secrets.token_hex(8)
        self.server_set: ServerSet | None = None
        self._caller = caller
        self._lists = lists
        self._deliver = deliver
        # (server, its URI) -> the URI as the client wrote it
        self._watched: dict[tuple[str, str], str] = {}

    async def follow(self, server_set: ServerSet) -> None:
        """Listens to this set of servers. A session moves to a new set when its own was closed for being idle."""
        if server_set is not self.server_set:
            watched = dict(self._watched)
            self.close()
            self.server_set = server_set
            server_set.listeners.add(self._on_change)
            for (server, uri), shown in watched.items():
                if server in server_set.links:
                    await self.watch(server, uri, shown)

    async def watch(self, server: str, uri: str, shown: str) -> None:
        if self.server_set is None or (server, uri) in self._watched:
            return
        if len(self._watched) >= MAX_SUBSCRIPTIONS:
            raise TooManySubscriptions
        self._watched[server, uri] = shown
        self._note_caller(server)
        try:
            await self.server_set.watch(server, uri)
        except BaseException:
            self.unwatch(shown)
            raise

    def unwatch(self, shown: str) -> None:
        for key in [key for key, own in self._watched.items() if own == shown]:
            del self._watched[key]
            self._note_caller(key[0])
            if self.server_set:
                self.server_set.unwatch(*key)

    def close(self) -> None:
        if self.server_set:
            self.server_set.listeners.discard(self._on_change)
            for key in self._watched:
                self._note_caller(key[0])
                self.server_set.unwatch(*key)
        self.server_set, self._watched = None, {}

    def _note_caller(self, server: str) -> None:
        """A server may log the URI that is subscribed to. Its router must not give that message to another caller."""
        if self.server_set and (link := self.server_set.links.get(server)):
            link.router.note_caller(self._caller.key)

    def _on_change(self, server: str, method: str, params: JsonObject) -> None:
        if method in LIST_CHANGES:
            if LIST_CHANGES[method] in self._lists:
                self._deliver(method, {})
            return
        updated = str(params.get("uri"))
        for (own, uri), shown in self._watched.items():
            if own == server and is_update_of(uri, updated):
                # A rule may hide that part, or be newer than the subscription.
                if self.server_set and shows_resource(self.server_set, server, updated, self._caller):
                    params = without(params, "_meta", SUBSCRIPTION_KEY)
                    self._deliver(method, {**params, "uri": shown + updated.removeprefix(uri)})
                return
