"""The stdio transport: a child process that reads and writes one JSON-RPC message per line."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from onplan.core.errors import UpstreamError
from onplan.core.limits import MAX_MESSAGE_BYTES
from onplan.protocol.framing import LineSplitter
from onplan.upstream.context import ServerContext
from onplan.upstream.stderr_log import StderrReader
from onplan.upstream.tasks import Tasks, wait_all
from onplan.upstream.transports.child_process import GRACE_SECONDS, ProcessGroup, child_environment
from onplan.upstream.transports.forks import keep_from_forks
from onplan.upstream.transports.transport import Transport

if TYPE_CHECKING:
    from onplan.upstream.sandbox.launch import Launch

MAX_UNREAD_BYTES = 4 * MAX_MESSAGE_BYTES
# A line this many times over the limit is taken to be endless.
_ENDLESS_LINE_FACTOR = 4
# How long the last replies and stderr lines may take to arrive once the process is on its way out.
_FINAL_OUTPUT_SECONDS = 0.5
_FLOOD_LINES = 2000
_FLOOD_PAUSE_SECONDS = 0.2
_STDIN, _STDOUT, _STDERR = range(3)
_COMMAND_NOT_FOUND = 127


class StdioTransport(Transport, asyncio.SubprocessProtocol):
    """Runs the server in a process group of its own, which ends with this transport or with onplan."""

    name = "stdio"

    def __init__(self, context: ServerContext) -> None:
        self._context = context
        self._config = context.config
        self._launch: Launch | None = None
        self._refusals_before = context.refusals.count if context.refusals else 0
        self._reporter = context.reporter
        self._log_path = context.log.path
        self._env = child_environment(context.config.env)
        self._limit = context.frame_limit
        self._lines = LineSplitter(self._limit)
        self._stderr = StderrReader(context.log)
        self._stray = StderrReader(context.log, "[stdout] ")
        self._stray_lines: list[bytes] = []
        self._group: ProcessGroup | None = None
        self._process: asyncio.SubprocessTransport | None = None
        self._tasks = Tasks()
        self._outbox: list[bytes] = []
        self._outbox_ids: list[int] = []
        self._unsent: list[int] = []
        self._is_gone = False
        """The process has exited, or closed its stdout."""
        self._loop = loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = loop.create_future()
        self._pipe_closed: list[asyncio.Future[None]] = [loop.create_future() for _ in range(3)]

    async def open(self) -> None:
        assert self._config.command is not None
        command, env, cwd = [self._config.command, *self._config.args], self._env, self._config.cwd
        if self._config.sandbox is not None:
            launch = await self._prepare_sandbox()
            command, env, cwd = launch.command, launch.env, str(launch.folder)
        try:
            self._group = ProcessGroup()
            await self._loop.subprocess_exec(lambda: self, *command, env=env, cwd=cwd, start_new_session=True)
        except (OSError, ValueError) as cause:
            raise self._reporter.error("unavailable", self._why_not_started(cause), sent=False) from None
        self._tasks.spawn(self._report_end())

    async def _prepare_sandbox(self) -> "Launch":
        from onplan.upstream.sandbox.engine import CannotConfine  # loaded only for a server that has a sandbox
        from onplan.upstream.sandbox.launch import Launch

        refusals, off_limits = self._context.refusals, self._context.off_limits
        assert refusals is not None
        assert off_limits is not None
        self._launch = Launch(refusals)
        try:
            await self._launch.prepare(self._reporter.server, self._config, child_environment({}), off_limits)
        except CannotConfine as cause:
            text = f"is not started, because its sandbox cannot be applied. {cause}"
            raise self._reporter.error("unavailable", text, sent=False) from None
        refusals.profile = self._launch.profile
        return self._launch

    def _why_not_started(self, cause: Exception) -> str:
        command, cwd = self._config.command, self._config.cwd
        if cwd is not None and not Path(cwd).is_dir():
            return f"cannot start: its folder {cwd} does not exist. Create it, or correct `cwd`."
        if isinstance(cause, FileNotFoundError) and cause.filename == command:
            return (
                f"cannot start: the command {command!r} was not found. "
                f"Install it, or give its full path as `command`. {self._path_note()}"
            )
        return f"cannot start {command!r}: {cause}. Check `command`, and that it is executable."

    def _path_note(self) -> str:
        return f"PATH is {self._env.get('PATH', os.defpath)}"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(_STDIN))
        assert self._group is not None
        self._group.adopt(self._process.get_pid())
        for pipe in filter(None, map(self._process.get_pipe_transport, (_STDIN, _STDOUT, _STDERR))):
            # uvloop has sockets here. A pipe that has closed already has no descriptor.
            with suppress(ValueError, OSError):
                if end := pipe.get_extra_info("pipe") or pipe.get_extra_info("socket"):
                    keep_from_forks(end.fileno())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if data.count(b"\n") > _FLOOD_LINES:
            self._pause_reading(fd)
        if fd == _STDERR:
            self._stderr.feed(data)
            return
        for frame in self._lines.feed(data):
            self.receiver.receive(frame)
        if self._stray_lines:
            self._stray.feed(b"\n".join([*self._stray_lines, b""]))
            self._stray_lines.clear()
        if self._lines.line_bytes > _ENDLESS_LINE_FACTOR * self._limit:
            self.receiver.fail_all(self._reporter.too_large("a request", self._limit))

    def note_stray_line(self, line: bytes) -> None:
        self._stray_lines.append(line)  # all that arrived together go to the log in one write

    def _pause_reading(self, fd: int) -> None:
        """Leaves a flooding pipe unread for a moment, so that other servers get the loop's time."""
        assert self._process is not None
        pipe = cast(asyncio.ReadTransport, self._process.get_pipe_transport(fd))
        pipe.pause_reading()
        self._loop.call_later(_FLOOD_PAUSE_SECONDS, pipe.resume_reading)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDERR:
            self._stderr.finish()
        elif fd == _STDOUT and self._lines.line_bytes:
            self.pipe_data_received(fd, b"\n")
        self._is_gone |= fd == _STDOUT
        self._pipe_closed[fd].set_result(None)

    def process_exited(self) -> None:
        self._is_gone = True
        self._exited.set_result(None)

    async def _report_end(self) -> None:
        signs = [self._exited, self._pipe_closed[_STDIN], self._pipe_closed[_STDOUT]]
        await asyncio.wait(signs, return_when=asyncio.FIRST_COMPLETED)
        await wait_all([self._exited, *self._pipe_closed], _FINAL_OUTPUT_SECONDS)
        self._flush()
        for request_id in self._unsent:
            self.receiver.finish(request_id, self._end_error(sent=False))
        self.receiver.fail_all(self._end_error(sent=True))

    def _end_error(self, *, sent: bool) -> UpstreamError:
        assert self._process is not None
        status = self._process.get_returncode()
        if status is None:
            what = "no longer reads its stdin or writes its stdout"
        else:
            what = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        text = f"stopped: {self._config.command!r} {what}. Check `command`, `args` and `env`, or run it by hand."
        if status == _COMMAND_NOT_FOUND:
            text += f" {self._path_note()}"
        if last_lines := [*self._stray.last_lines, *self._stderr.last_lines]:
            text += "\n  ".join([f"\nThe end of its output, from {self._log_path}:", *last_lines])
        if refusals := self._context.refusals:
            advice = refusals.advice("\n".join(last_lines), self._refusals_before)
            text += f"\n{advice or 'It runs in a sandbox, so it may lack a path or a host that `sandbox` must list.'}"
        return self._reporter.error("disconnected", text, sent=sent)

    @property
    def writable(self) -> bool:
        return not (self._is_gone or self._stdin.is_closing())

    def send_request(self, request_id: int, method: str, body: bytes, headers: Mapping[str, str]) -> None:
        self._outbox_ids.append(request_id)
        self.send_one_way(body)

    def send_one_way(self, body: bytes) -> None:
        """Queues a message. All that are queued in one turn of the event loop go out in one write."""
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox += body, b"\n"

    def _flush(self) -> None:
        pieces, request_ids, self._outbox, self._outbox_ids = self._outbox, self._outbox_ids, [], []
        if pieces and self.writable:
            if self._stdin.get_write_buffer_size() > MAX_UNREAD_BYTES:
                self._stdin.abort()
            else:
                self._stdin.write(b"".join(pieces))
                # A write closes the pipe at once only if the kernel refused all of it.
                if not self._stdin.is_closing():
                    return
        # Not one byte was written. The process is ending, and `_report_end` fails these requests with the cause.
        self._unsent += request_ids

    async def kill(self) -> None:
        if self._group is not None:
            await self._group.kill()

    async def close(self) -> None:
        """Closes stdin, then sends SIGTERM, then SIGKILL (MCP 2026-07-28, stdio, "Shutdown")."""
        self._flush()
        try:
            if self._process is not None:
                self._stdin.close()
                await wait_all([self._exited], GRACE_SECONDS)
        finally:
            if self._group is not None:
                await self._group.end()
            if self._launch is not None:
                await self._launch.close()
        if self._process is not None:
            await wait_all([self._exited, *self._pipe_closed], _FINAL_OUTPUT_SECONDS)
            self._process.close()
        await self._tasks.cancel()
