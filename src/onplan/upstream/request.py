"""One request from start to result: its input rounds, and the resends that cannot run anything twice."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from onplan.core.attestations.names import META_KEY
from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_INPUT_ROUNDS
from onplan.protocol import messages
from onplan.protocol.questions import ELICITATION, required_visits
from onplan.protocol.results import shape_fault
from onplan.protocol.revisions import MULTI_ROUND_METHODS, TASKS_EXTENSION, declares
from onplan.upstream.connection import Connection
from onplan.upstream.context import ServerContext
from onplan.upstream.handshake import http_status
from onplan.upstream.interface import OnProgress, Reply, RequestOptions, Unanswered, declined_visit, input_failure
from onplan.upstream.questions import MAX_OPEN_QUESTIONS
from onplan.upstream.supervisor import Supervisor

MAX_RESENDS = 2
_POLL_STEP_SECONDS = 0.02


class UpstreamRequest(Struct):
    """Repeats a request with the client's answers while a modern server returns `input_required`.

    Each round has a new id and echoes `requestState` (MCP 2026-07-28, Multi Round-Trip Requests, "Basic Workflow").
    """

    context: ServerContext
    supervisor: Supervisor
    method: str
    before_send: Callable[[], None] | None
    on_progress: OnProgress | None
    options: RequestOptions | None
    sent: bool = False
    """Whether any round may have reached the server."""
    connection: Connection | None = None
    """The connection of the latest round."""

    async def run(self, params: JsonObject) -> Reply:
        round_params, max_bytes = params, self.context.config.max_result_bytes
        for round_number in range(MAX_INPUT_ROUNDS + 1):
            try:
                reply = await self._send(round_params, round_number)
            except UpstreamError as error:
                if not (visits := self._visits_to_ask_for(error)):
                    raise
                if round_number < MAX_INPUT_ROUNDS:
                    await self._ask_for_visits(visits)
                continue
            if reply.size > max_bytes:
                raise self.context.reporter.too_large(self.method, max_bytes)
            result_type = reply.result.get("resultType", "complete") if reply.modern else "complete"
            if result_type == "complete":
                if fault := shape_fault(self.method, reply.result):
                    raise self._malformed(fault)
                return reply
            if result_type == "task" and self._takes_a_task(reply.result):
                return reply
            if result_type != "input_required" or self.method not in MULTI_ROUND_METHODS:
                raise self._malformed(f"`resultType` cannot be {self.context.reporter.quote(result_type)}")
            try:
                asked = self._questions(reply.result)
                if self.options and self.options.one_round:
                    return reply
                if round_number < MAX_INPUT_ROUNDS:
                    state = reply.result.get("requestState")
                    round_params = params | await self._gather_input(asked, state, round_number)
            except Unanswered as refusal:
                raise input_failure(self.context.reporter.server, refusal) from None
        raise self.context.reporter.error(
            "input_failed",
            f"still wanted input for {self.method} after {MAX_INPUT_ROUNDS} rounds. "
            "Check that the callbacks give the answers that it asks for.",
        )

    async def _send(self, params: JsonObject, round_number: int) -> Reply:
        """Sends one round, and resends it only if it provably did not run."""
        resends, continues = 0, "requestState" in params or (round_number > 0 and "inputResponses" in params)
        while True:
            connection = await self.supervisor.ready()
            if connection.hangs.check_ended:
                await connection.hangs.check_ended.wait()
                continue
            self._check_supported(connection, continues)
            if self.options and self.options.attest:
                meta = {**messages.object_at(params, "_meta"), META_KEY: await self.options.attest(round_number)}
                params = {**params, "_meta": meta}
            if self.before_send is not None:
                self.before_send()
            sent_before, self.sent, self.connection = self.sent, True, connection
            try:
                return await connection.call(self.method, params, self.on_progress, self.options)
            except UpstreamError as error:
                self.sent = sent_before or error.sent
                if http_status(error) == 401 and not error.sent:
                    # The transport has tried another token. A new connection shows whether the server is down for all.
                    connection.channel.retire(error)
                    raise
                if resends == MAX_RESENDS or (error.sent and not await self._headers_stale(connection, params, error)):
                    raise
                resends += 1
                self.context.reporter.event("retry", f"{self.method} did not run, and is sent again: {error}")

    def _check_supported(self, connection: Connection, continues: bool) -> None:
        if not connection.advertises(self.method):
            text = f"does not advertise {self.method}, so it was not asked. Use a server that offers it."
            raise self.context.reporter.error("unsupported", text, sent=False)
        if continues and not connection.modern:
            # A legacy server would ignore the state of the earlier rounds, and start the call afresh.
            text = f"changed its revision in the middle of {self.method}. Check what the call had done."
            raise self.context.reporter.error("disconnected", text)

    async def _headers_stale(self, connection: Connection, params: JsonObject, error: UpstreamError) -> bool:
        """Whether the request was refused for its headers, and a fresh listing gives it different ones."""
        if error.code != messages.HEADER_MISMATCH or not connection.mirrors_headers:
            return False
        refused = connection.headers_for(self.method, params)
        self.supervisor.lists_changed()
        current = await self.supervisor.ready()
        return current is connection and current.headers_for(self.method, params) != refused

    def _visits_to_ask_for(self, error: UpstreamError) -> list[JsonObject]:
        """A legacy server has refused the call until a person has been to these URLs, and the program can ask them."""
        options, can_ask = self.options, declares(self.context.answerer.capabilities, "elicitation", "url")
        is_a_round = can_ask and options and options.for_program and not options.one_round
        needs_a_visit = error.code == messages.LEGACY_URL_ELICITATION_REQUIRED and self.method in MULTI_ROUND_METHODS
        return required_visits(error.data)[:MAX_OPEN_QUESTIONS] if is_a_round and needs_a_visit else []

    async def _ask_for_visits(self, visits: list[JsonObject]) -> None:
        server, candidates = self.context.reporter.server, [self.options] if self.options else []
        for visit in visits:
            try:
                answer = await self.context.answerer.answer(ELICITATION, visit, candidates)
            except Unanswered as refusal:
                raise input_failure(server, refusal) from None
            if answer.get("action") != "accept":
                raise declined_visit(server) from None

    def _takes_a_task(self, result: JsonObject) -> bool:
        declared = (self.options and self.options.capabilities) or {}
        return declares(declared, "extensions", TASKS_EXTENSION) and isinstance(result.get("taskId"), str)

    def _questions(self, result: JsonObject) -> dict[str, tuple[str, JsonObject]]:
        """Checks all the questions before any is asked, so that nobody fills in a form for a call that must fail."""
        questions, state = result.get("inputRequests"), result.get("requestState")
        if not (isinstance(questions, dict | None) and isinstance(state, str | None)):
            raise self._malformed("`inputRequests` or `requestState` has the wrong type")
        if not questions and state is None:
            raise self._malformed("it asks for input without saying which")
        questions = questions or {}
        if len(questions) > MAX_OPEN_QUESTIONS or not all(isinstance(item, dict) for item in questions.values()):
            raise self._malformed(f"`inputRequests` must hold at most {MAX_OPEN_QUESTIONS} requests, each an object")
        asked = {key: (item.get("method"), messages.object_at(item, "params")) for key, item in questions.items()}
        for method, params in asked.values():
            self.context.answerer.require_declared(method, params, self.options)
        return asked

    async def _gather_input(
        self, asked: dict[str, tuple[str, JsonObject]], state: str | None, round_number: int
    ) -> JsonObject:
        """The parameters that the next round adds to the original ones."""
        extra: JsonObject = {} if state is None else {"requestState": state}
        if not asked:
            # State alone means "ask again". The pauses grow, so that the rounds are not spent in an instant.
            await asyncio.sleep(_POLL_STEP_SECONDS * round_number)
            return extra
        candidates = [self.options] if self.options else []
        answers = {key: await self.context.answerer.answer(*question, candidates) for key, question in asked.items()}
        return {**extra, "inputResponses": answers}

    def _malformed(self, fault: str) -> UpstreamError:
        return self.context.reporter.malformed(self.method, fault)
