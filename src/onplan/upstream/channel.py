"""JSON-RPC over one transport: matches replies to requests, and routes the server's own messages."""

import asyncio
import itertools
import math
import re
from collections.abc import Awaitable, Callable, Collection, Mapping

import msgspec

from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import BadJson, Json, JsonObject
from onplan.protocol import messages
from onplan.protocol.framing import EDGE_BYTES, Frame, Oversized
from onplan.protocol.revisions import HANDSHAKE_METHODS, MODERN, WITH_BATCHES
from onplan.upstream.context import ServerContext
from onplan.upstream.interface import OnProgress, Reply, RequestOptions
from onplan.upstream.questions import IncomingRequests
from onplan.upstream.request_ids import shuffled_ids
from onplan.upstream.stderr_log import MAX_LINE_BYTES, PrivateKeyLines
from onplan.upstream.tasks import Tasks, wait_all
from onplan.upstream.transports.transport import Transport

SendRequest = Callable[[str, JsonObject], Awaitable[Reply]]
OnRetired = Callable[["Channel", UpstreamError, str], None]

LISTEN = "subscriptions/listen"
_OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
_LIST_CHANGES = frozenset(f"notifications/{name}/list_changed" for name in ("tools", "prompts", "resources"))


class _Pending(msgspec.Struct):
    method: str
    # Errors are set as results: a caller that has just given up would leave an exception unretrieved.
    outcome: asyncio.Future[Reply | UpstreamError]
    on_progress: OnProgress | None
    options: RequestOptions | None
    progress: float = -math.inf


class Channel:
    """The `Receiver` of one transport. An unreadable reply fails its own request, and the channel lives on."""

    def __init__(
        self, transport: Transport, context: ServerContext, on_lists_changed: Callable[[], None], on_retired: OnRetired
    ) -> None:
        self.transport = transport
        self.context = context
        self.on_lists_changed = on_lists_changed
        self.on_acknowledged: Callable[[JsonObject], None] | None = None
        self.retired_by: UpstreamError | None = None
        """The error after which no new request may be sent."""
        self.tasks = Tasks()
        """Subscriptions and probes that use the channel in the background. Cancel them before closing it."""
        transport.receiver = self
        self._on_retired = on_retired
        self._reporter = context.reporter
        self._keys = PrivateKeyLines()
        self._incoming = IncomingRequests(context.answerer, context.reporter, self._send_one_way)
        self._loop = asyncio.get_running_loop()
        self._handshake_ids, self._ids = itertools.count(1), shuffled_ids()
        self._pending: dict[int, _Pending] = {}

    @property
    def usable(self) -> bool:
        return self.retired_by is None and self.transport.writable

    async def call(
        self,
        method: str,
        params: JsonObject,
        headers: Mapping[str, str],
        on_progress: OnProgress | None = None,
        options: RequestOptions | None = None,
    ) -> Reply:
        """Sends the request before its first `await`. Cancelling this coroutine cancels the request at the server."""
        if self.retired_by is not None:
            raise self.retired_by._restated("disconnected", sent=False)
        request_id = next(self._handshake_ids if method in HANDSHAKE_METHODS else self._ids)
        if on_progress is not None:
            params = {**params, "_meta": {**messages.object_at(params, "_meta"), "progressToken": request_id}}
        message = messages.request(request_id, method, params)
        body = messages.encode(message)
        pending = _Pending(method, self._loop.create_future(), on_progress, options)
        self._pending[request_id] = pending
        self._reporter.trace("send", message)
        self.transport.send_request(request_id, method, body, headers)
        try:
            outcome = await pending.outcome
        except asyncio.CancelledError:
            if self._pending.pop(request_id, None):
                self._cancel(request_id, method)
            raise
        if isinstance(outcome, UpstreamError):
            raise outcome
        return outcome

    def _cancel(self, request_id: int, method: str) -> None:
        self.transport.abandon(request_id)
        # Closing the response stream cancels over modern HTTP (MCP 2026-07-28, Streamable HTTP, "Cancellation").
        closing_cancels = self.transport.revision == MODERN and self.transport.name == "http"
        if not closing_cancels and method not in HANDSHAKE_METHODS:
            self.notify("notifications/cancelled", {"requestId": request_id})

    def notify(self, method: str, params: JsonObject) -> None:
        self._send_one_way(messages.notification(method, params))

    def _send_one_way(self, message: Json) -> None:
        self._reporter.trace("send", message)
        self.transport.send_one_way(messages.encode(message))

    def receive(self, frame: Frame, origin: int | None = None) -> None:
        if isinstance(frame, Oversized):
            self._unreadable(frame.head, frame.tail, origin, None)
            return
        if not _OPENS_JSON.match(frame):
            if frame.strip():
                self._skip(frame)
            return
        try:
            message = messages.decode(frame)
        except BadJson as fault:
            if not messages.looks_like_reply(frame[:EDGE_BYTES]):  # such as "[FATAL] no licence"
                self.transport.note_stray_line(frame)
            self._unreadable(frame[:EDGE_BYTES], frame[-EDGE_BYTES:], origin, str(fault), frame)
            return
        if isinstance(message, list):
            self._receive_batch(message, frame, origin)
        elif request := self._route(message, frame, origin):
            self._incoming.serve([request], self.transport.revision, self._candidates(origin), is_batch=False)

    def _receive_batch(self, batch: list[Json], frame: bytes, origin: int | None) -> None:
        if self.transport.revision == WITH_BATCHES:
            requests = [request for item in batch if (request := self._route(item, frame, origin))]
            self._incoming.serve(requests, self.transport.revision, self._candidates(origin), is_batch=True)
            return
        self._report_malformed(frame)
        for item in batch:
            if isinstance(item, dict) and "method" not in item and type(item.get("id")) is int:
                self._refuse_reply(item["id"], f"only {WITH_BATCHES} has batches")

    def _route(self, message: Json, frame: bytes, origin: int | None) -> JsonObject | None:
        """Handles a reply or a notification. A request is returned instead, so that a batch is served as one."""
        if not isinstance(message, dict):
            self._report_malformed(frame)
            return None
        self._reporter.trace("receive", message)
        method = message.get("method")
        if method is None and ("jsonrpc" in message or "result" in message or "error" in message):
            self._receive_reply(message, frame, origin)
        elif isinstance(method, str) and message.get("id") is None:
            self._receive_notification(method, messages.object_at(message, "params"), origin)
        elif isinstance(method, str) and type(message["id"]) in (int, str):
            return message
        else:
            self._skip(frame)
        return None

    def _report_malformed(self, frame: bytes) -> None:
        """A frame may be one line of a secret that has several."""
        line = self._keys.masked(frame[:MAX_LINE_BYTES].decode(errors="replace"))
        self._reporter.event("malformed_message", self.context.log.line_masker.mask_configured(line))

    def _skip(self, frame: bytes) -> None:
        self._report_malformed(frame)
        self.transport.note_stray_line(frame)

    def _receive_reply(self, message: JsonObject, frame: bytes, origin: int | None) -> None:
        request_id, result, error = message.get("id"), message.get("result"), message.get("error")
        if request_id is None and error is not None:
            request_id = origin or self._request_for_null_id(error)
        elif isinstance(request_id, str):
            # Some servers turn every id into text.
            request_id = next((known for known in self._pending if str(known) == request_id), None)
        if type(request_id) is not int:
            self._report_malformed(frame)
        elif request_id not in self._pending:
            self._reporter.event("late_reply", f"nothing waits for a reply to request {request_id}")
        elif error is None and isinstance(result, dict):
            self.finish(request_id, Reply(result, len(frame), request_id, self.transport.revision == MODERN))
        elif result is None and isinstance(error, dict) and type(error.get("code")) is int:
            self.finish(request_id, self._rpc_error(self._pending[request_id].method, error))
        else:
            self._refuse_reply(request_id, "it must hold either a result object or an error with a code")

    def _request_for_null_id(self, error: Json) -> int | None:
        # Some servers also answer notifications with such an error, and that must not fail a request.
        unparsed = isinstance(error, dict) and error.get("code") == messages.PARSE_ERROR
        calls = self._calls()
        if len(calls) == 1 and (unparsed or self._pending[calls[0]].method == "server/discover"):
            return calls[0]
        return None

    def _rpc_error(self, method: str, error: JsonObject) -> UpstreamError:
        code = error["code"]
        advice = "Correct the request, or look for the cause in the server's log."
        if code == messages.MISSING_CAPABILITY:
            advice = "Give the client the sampling, elicitation or roots callback that it needs."
        words = self._reporter.quote(error.get("message", "no message")).rstrip(".")
        text = f"refused {method} with error {code}: {words}. {advice}"
        failure = self._reporter.error("rpc_error", text, code=code, data=error.get("data"))
        failure._server_message = self._reporter.masker.mask_configured(str(error.get("message", "")))
        if code == messages.UNSUPPORTED_VERSION and self.transport.revision is not None:
            self.retire(failure)
        return failure

    def _receive_notification(self, method: str, params: JsonObject, origin: int | None) -> None:
        if method == "notifications/progress":
            self._receive_progress(params)
        elif method in _LIST_CHANGES:
            self._reporter.event("list_changed", method)
            self.on_lists_changed()
            self._notify_handler(method, params, None)
        elif method == "notifications/subscriptions/acknowledged" and self.on_acknowledged:
            self.on_acknowledged(messages.object_at(params, "notifications"))
        elif method == "notifications/cancelled" and type(params.get("requestId")) in (int, str):
            request_id = params["requestId"]
            self._incoming.withdraw(request_id)
            if request_id in self._pending and self._pending[request_id].method == LISTEN:
                self.finish(request_id, Reply({}, 0, request_id))
        else:
            self._notify_handler(method, params, origin)

    def _notify_handler(self, method: str, params: JsonObject, origin: int | None) -> None:
        try:
            self.context.answerer.handler.notified(method, params, self._candidates(origin), certain=origin is not None)
        except Exception as cause:  # noqa: BLE001 - other calls' replies are in the same read
            self._reporter.event("callback_failed", f"{method}: {cause!r}")

    def _candidates(self, origin: int | None) -> list[RequestOptions]:
        """The requests that a message may belong to. Only an HTTP response, the `origin`, narrows them to one."""
        requests = self._pending.values() if origin is None else filter(None, [self._pending.get(origin)])
        return [pending.options for pending in requests if pending.options]

    def _receive_progress(self, params: JsonObject) -> None:
        token, progress = params.get("progressToken"), params.get("progress")
        pending = self._pending.get(token) if type(token) is int else None
        if pending and pending.on_progress and isinstance(progress, int | float) and progress > pending.progress:
            pending.progress = progress
            try:
                pending.on_progress(params)
            except Exception as cause:  # noqa: BLE001 - other calls' replies are in the same read
                self._reporter.event("callback_failed", f"progress: {cause!r}")

    def _unreadable(
        self, head: bytes, tail: bytes | None, origin: int | None, fault: str | None, whole: bytes = b""
    ) -> None:
        """Fails the request that this message was the reply to. A `fault` of None means that it is too large."""
        # Only a whole frame is quoted, because a cut one may end in half a secret.
        self._report_malformed(whole or b"a message is over the size limit")
        if origin is not None:
            request_ids = [origin] if fault is None or head.lstrip().startswith(b"{") else []
        elif not messages.looks_like_reply(head) and (fault or b'"method"' in head):
            request_ids = []
        elif (request_id := messages.salvage_id(head, tail or b"")) is not None:
            request_ids = [request_id]
        else:
            request_ids = self._calls()
            if tail is None and len(request_ids) > 1:
                return  # The id may yet come, at the end.
        for request_id in request_ids:
            self._refuse_reply(request_id, fault)

    def _refuse_reply(self, request_id: int, fault: str | None) -> None:
        if pending := self._pending.get(request_id):
            if fault is None:
                self.finish(request_id, self._reporter.too_large(pending.method, self.context.frame_limit))
            else:
                self.finish(request_id, self._reporter.malformed(pending.method, fault))

    def _calls(self) -> list[int]:
        """The ids of the pending requests, without the subscriptions, which may never end."""
        return [request_id for request_id, pending in self._pending.items() if pending.method != LISTEN]

    def has_calls_besides(self, methods: Collection[str]) -> bool:
        return any(self._pending[request_id].method not in methods for request_id in self._calls())

    def finish(self, request_id: int, outcome: Reply | UpstreamError) -> None:
        pending = self._pending.pop(request_id, None)
        if pending and not pending.outcome.done():
            pending.outcome.set_result(outcome)

    def is_pending(self, request_id: int) -> bool:
        return request_id in self._pending

    def retire(self, error: UpstreamError, event: str = "disconnected") -> None:
        if self.retired_by is None:
            self.retired_by = error
            self._on_retired(self, error, event)

    def fail_all(self, error: UpstreamError) -> None:
        self.retire(error)
        for request_id in list(self._pending):
            # Each request gets an error object of its own, with `sent`, because it may have run.
            self.finish(request_id, error._restated(error.kind, sent=True))

    async def drain(self) -> None:
        await wait_all(self._pending[request_id].outcome for request_id in self._calls())

    async def close(self) -> None:
        for request_id in self._calls():
            self._cancel(request_id, self._pending[request_id].method)
        text = "was disconnected before it answered. Keep the client open until its calls have returned."
        self.fail_all(self._reporter.error("disconnected", text))
        try:
            await self._incoming.close()
        finally:
            await self.transport.close()
