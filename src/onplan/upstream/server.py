"""One configured MCP server, as the rest of onplan sees it."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from onplan.config.model import ServerConfig
from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.text.masking import Masker
from onplan.upstream.context import ServerContext
from onplan.upstream.interface import Observer, OnProgress, QuestionHandler, Reply, RequestOptions, Status, Trace
from onplan.upstream.oauth.account import Account
from onplan.upstream.oauth.bearer import TokenSource
from onplan.upstream.oauth.token_file import TokenFile
from onplan.upstream.questions import Answerer
from onplan.upstream.reporter import Reporter
from onplan.upstream.request import UpstreamRequest
from onplan.upstream.sandbox.off_limits import OffLimits
from onplan.upstream.sandbox.refusals import Refusals
from onplan.upstream.stderr_log import StderrLog
from onplan.upstream.supervisor import Supervisor


class Upstream:
    """Connects to one server on demand, reconnects after failures, and bounds the requests in flight.

    It may be made on any thread, but is used from one event loop. A request that fails raises UpstreamError.
    """

    def __init__(
        self,
        name: str,
        config: ServerConfig,
        *,
        host: QuestionHandler,
        observer: Observer,
        masker: Masker,
        log_dir: Path,
        state_dir: Path | None = None,
        off_limits: OffLimits | None = None,
        trace: Trace | None = None,
        is_shared: bool = False,
    ) -> None:
        """`state_dir` holds the OAuth tokens; without it there is no OAuth. `trace` sees every message, secrets too.

        A server with a sandbox needs `off_limits`.
        With `is_shared`, errors refer to the log instead of quoting the server's output, paths and addresses.
        """
        account = Account.of(name, config)
        tokens = TokenSource(TokenFile(state_dir, account)) if state_dir and account else None
        self._config = config
        self.reporter = Reporter(name, masker, observer, trace, is_shared=is_shared)
        answerer = Answerer(host, config.protocol, self.reporter)
        log = StderrLog(log_dir, name, masker, config.env)
        self._refusals = Refusals(config.sandbox, self.reporter, log, is_shared=is_shared) if config.sandbox else None
        self._context = ServerContext(config, self.reporter, answerer, log, tokens, off_limits, self._refusals)
        self._supervisor = Supervisor(self._context)
        self._slots = asyncio.Semaphore(config.max_concurrency)
        self._in_flight = 0

    def start(self) -> None:
        """Begins connecting in the background, on the running loop."""
        self._supervisor.start()

    async def ready(self) -> None:
        """Returns once the server is connected and the observer has its current lists."""
        try:
            await self._supervisor.ready()
        except UpstreamError as error:
            raise self.reporter.for_callers(error) from None

    def trouble_with_git(self, tools: Iterable[JsonObject]) -> str | None:
        """Why a server with these tools would go wrong in its sandbox, if it would."""
        if not (self._refusals and self._refusals.profile):
            return None
        from onplan.upstream.sandbox.tracked import trouble_with  # loaded only for a server that has a sandbox

        return trouble_with(self._refusals.profile.tracked, tools)

    def restart(self, why: str) -> None:
        """Retires a ready connection. The calls in flight finish on it.

        `why` completes "Server 'name' ...", and any caller may be told it.
        """
        if (connection := self._supervisor.connection) and self._supervisor.state == "ready":
            connection.channel.retire(self.reporter.error("disconnected", why, summary=why), "restarted")

    async def request(
        self,
        method: str,
        params: JsonObject,
        *,
        timeout: float,
        before_send: Callable[[], None] | None = None,
        on_progress: OnProgress | None = None,
        options: RequestOptions | None = None,
    ) -> Reply:
        """Runs a request through all its rounds, within `timeout` seconds, queueing included.

        `before_send` is called right before each send, and may stop it by raising UpstreamError.
        """
        config = self._config
        if self._in_flight >= config.max_concurrency + config.max_queue:
            raise self.reporter.error(
                "overloaded",
                f"already has {self._in_flight} calls running or waiting, so this one was not sent. "
                "Try again later, or raise its `max_concurrency` or `max_queue`.",
                sent=False,
            )
        call = UpstreamRequest(self._context, self._supervisor, method, before_send, on_progress, options)
        self._in_flight += 1
        deadline = asyncio.timeout(timeout)
        try:
            async with deadline, self._slots:
                if options:
                    options.deadline = deadline
                return await (self._refusals.explaining(call.run(params)) if self._refusals else call.run(params))
        except (TimeoutError, asyncio.CancelledError) as ending:
            if call.connection:
                ends = deadline.when() or asyncio.get_running_loop().time() + timeout
                call.connection.hangs.call_abandoned(ends, timeout)
            if isinstance(ending, asyncio.CancelledError):
                raise
            raise self._timeout_error(method, timeout, call.sent) from None
        except UpstreamError as error:
            error.sent = call.sent
            raise self.reporter.for_callers(error) from None
        finally:
            self._in_flight -= 1
            if options:
                options.deadline = None

    @property
    def revision(self) -> str | None:
        """The MCP revision of the latest connection, even if that has ended."""
        return self._supervisor.connector.revision

    @property
    def is_fresh(self) -> bool:
        """Whether `ready` would return at once."""
        return self._supervisor.fresh() is not None

    @property
    def busy(self) -> bool:
        return self._in_flight > 0

    async def watch(self, uris: frozenset[str]) -> None:
        """Has the server announce updates of these resources, also after a reconnect."""
        self._supervisor.watched = uris
        try:
            async with asyncio.timeout(self._config.connect_timeout):
                await (await self._supervisor.ready()).subscriptions.watch(self._supervisor.watched)
        except TimeoutError:
            raise self._timeout_error("a subscription", self._config.connect_timeout, sent=True) from None
        except UpstreamError as error:
            raise self.reporter.for_callers(error) from None

    def notify(self, method: str) -> None:
        """Tells a legacy server of a change in the client. A modern server asks anew in each request."""
        connection = self._supervisor.connection
        if connection and connection.channel.usable and not connection.modern:
            connection.channel.notify(method, {})

    def _timeout_error(self, method: str, timeout: float, sent: bool) -> UpstreamError:
        if sent:
            text = (
                f"did not finish {method} within {timeout:g} seconds. The call was cancelled, "
                "but may have run: check before you repeat it. Raise `timeout` if it needs longer."
            )
        else:
            text = (
                f"was busy or still connecting for {timeout:g} seconds, so {method} was not sent. "
                "Try again, or raise its `timeout` or `max_concurrency`."
            )
        return self.reporter.error("timeout", text, sent=sent)

    @property
    def error_for_callers(self) -> str | None:
        """`status().error`, as a caller may be told it."""
        error = self._supervisor.error
        return str(self.reporter.for_callers(error._restated("unavailable", sent=False))) if error else None

    def status(self) -> Status:
        supervisor = self._supervisor
        connection = supervisor.connection
        return Status(
            state=supervisor.state,
            transport=supervisor.connector.transport_name,
            protocol_version=connection.negotiated.revision if connection else None,
            capabilities=connection.negotiated.capabilities if connection else {},
            server_info=connection.negotiated.server_info if connection else {},
            error=str(supervisor.error) if supervisor.error else None,
            stderr=tuple(self._context.log.tail),
            log_file=self._context.log.path if self._config.url is None else None,
        )

    async def close(self) -> None:
        """Fails the calls in flight, and returns once no process or connection is left."""
        await self._supervisor.close()
