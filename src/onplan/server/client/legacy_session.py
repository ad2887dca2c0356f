"""A legacy client's session: what it declared, what it subscribes to, and the questions that it has been asked."""

import asyncio
import itertools
import secrets
import time
from contextlib import suppress

from onplan.core.jsonvalue import Json, JsonObject
from onplan.mediator.servers.change_feed import ChangeFeed
from onplan.mediator.servers.sanitize import without
from onplan.protocol import messages, questions
from onplan.protocol.bridging import TooNew, question_for
from onplan.protocol.messages import INTERNAL_ERROR, INVALID_PARAMS, object_at
from onplan.protocol.revisions import FIRST_WITH_ELICITATION, LEGACY, LOG_LEVELS, TASKS_EXTENSION
from onplan.server.client.rpc import RequestId, Send, id_of
from onplan.server.client.sender import Sender
from onplan.upstream import Unanswered


class LegacySession:
    """One client from its `initialize` on. It lives in this process's memory, and serves only its own sender."""

    def __init__(self, sender: Sender, initialize: JsonObject, send: Send) -> None:
        """`initialize` is the parameters of that request. `send` takes the messages that belong to no request."""
        wanted = initialize.get("protocolVersion")
        self.revision: str = wanted if wanted in LEGACY else LEGACY[0]
        self.capabilities = _usable(object_at(initialize, "capabilities"), self.revision)
        self.sender = sender
        self.principal = sender.caller.key
        self.chosen_log_level: str | None = None
        self.last_heard = time.monotonic()
        self.feed: ChangeFeed | None = None
        self.running: dict[RequestId, asyncio.Task[JsonObject]] = {}
        self.initialized = asyncio.Event()
        self._send = send
        self._ids = itertools.count(1)
        self._asked: dict[RequestId, asyncio.Future[JsonObject]] = {}

    @property
    def log_level(self) -> str:
        return self.chosen_log_level or LOG_LEVELS[0]

    def notify(self, method: str, params: JsonObject) -> None:
        # With an expired token, a client may learn only that it should list again.
        if self.sender.credential_has_expired() and not method.endswith("/list_changed"):
            return
        if self.initialized.is_set() and is_wanted(method, params, self.log_level):
            self._send(messages.notification(method, params))

    async def ask(self, server: str, method: str, params: JsonObject, send: Send | None = None) -> JsonObject:
        send = send or self._send
        try:
            params = question_for(self.revision, method, params)
        except TooNew as feature:
            raise Unanswered(INVALID_PARAMS, f"the client's MCP {self.revision} has no {feature}") from None
        await self.initialized.wait()
        if method == questions.ELICITATION and params.get("mode") == "url":
            params = {"elicitationId": secrets.token_hex(16), **params}
        request_id = next(self._ids)
        self._asked[request_id] = asyncio.get_running_loop().create_future()
        send(messages.request(request_id, method, params))
        try:
            response = await self._asked[request_id]
        except asyncio.CancelledError:
            send(messages.notification("notifications/cancelled", {"requestId": request_id}))
            raise
        finally:
            del self._asked[request_id]
        if isinstance(result := response.get("result"), dict):
            return result
        error = object_at(response, "error")
        code = error["code"] if type(error.get("code")) is int else INTERNAL_ERROR
        raise Unanswered(code, f"the client refused: {str(error.get('message'))[:500]}")

    def take_answer(self, response: Json) -> None:
        with suppress(KeyError, asyncio.InvalidStateError):
            self._asked[id_of(response) or 0].set_result(response)

    def give_up_questions(self) -> None:
        for request_id in list(self._asked):
            self.take_answer(messages.error(request_id, INTERNAL_ERROR, "it has gone"))

    def close(self) -> None:
        self.give_up_questions()
        for task in self.running.values():
            task.cancel()
        if self.feed:
            self.feed.close()


def is_wanted(method: str, params: JsonObject, log_level: str | None) -> bool:
    """False for a log message below the client's level. A client with no level gets no log messages."""
    if method != "notifications/message":
        return True
    level = params.get("level")
    return log_level is not None and level in LOG_LEVELS and LOG_LEVELS.index(level) >= LOG_LEVELS.index(log_level)


def _usable(capabilities: JsonObject, revision: str) -> JsonObject:
    """The client's capabilities, without those that its revision cannot carry."""
    usable = without(capabilities, "extensions", TASKS_EXTENSION)
    if revision < FIRST_WITH_ELICITATION:
        usable.pop("elicitation", None)
    elif revision < LEGACY[0] and "elicitation" in usable:
        usable["elicitation"] = {}
    if revision < LEGACY[0] and "sampling" in usable:
        usable["sampling"] = {}
    return usable
