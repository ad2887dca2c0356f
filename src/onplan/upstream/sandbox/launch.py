"""One start of a sandboxed server: the launcher's command, its folder, and the socket on which it reports."""

import asyncio
import json
import os
import shutil
import subprocess
import tempfile
from collections import deque
from contextlib import closing, suppress
from pathlib import Path

from onplan.config.model import ServerConfig
from onplan.upstream.sandbox.engine import CannotConfine, find_engine
from onplan.upstream.sandbox.engine_settings import job_for
from onplan.upstream.sandbox.off_limits import OffLimits
from onplan.upstream.sandbox.profile import Profile, profile_of
from onplan.upstream.sandbox.refusals import Refusals

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class Launch:
    """`prepare` sets `command`, `env` and `folder`, which start the launcher in place of the server."""

    def __init__(self, refusals: Refusals) -> None:
        self.command: list[str] = []
        self.env: dict[str, str] = {}
        self.folder: Path | None = None
        self.profile: Profile | None = None
        self._refusals = refusals
        self._checks: deque[asyncio.Event] = deque()
        self._job = b""
        self._listener: asyncio.Server | None = None

    async def prepare(self, name: str, server: ServerConfig, inherited: dict[str, str], limits: OffLimits) -> None:
        """`inherited` is what the server gets of onplan's environment. Raises CannotConfine."""
        try:
            engine = await asyncio.to_thread(find_engine)
            self.profile = profile = await asyncio.to_thread(profile_of, name, server, inherited, limits, engine)
            self.folder = Path(tempfile.mkdtemp(prefix="onplan-")).resolve()
            (self.folder / "tmp").mkdir()
            self._job = json.dumps(job_for(profile, engine, limits.lists, self.folder)).encode()
            self._listener = await asyncio.start_unix_server(self._talk, self.folder / "control")
        except (OSError, ValueError, RuntimeError, subprocess.TimeoutExpired) as error:
            raise CannotConfine(f"Mend this first: {error}") from None
        self.command = [engine.programs["node"], str(Path(__file__).with_name("launcher.mjs"))]
        # The engine's proxy goes through the user's own, if there is one.
        self.env = {name: value for name, value in os.environ.items() if name.upper() in _PROXIES}
        self.env |= {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.folder), "TMPDIR": str(self.folder)}

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        job, self._job = self._job, b""  # it has the server's secrets, so only the first to connect gets it
        if not job:
            writer.close()
            return

        async def check() -> None:
            if not writer.is_closing():
                self._checks.append(answered := asyncio.Event())
                writer.write(b"\n")
                await answered.wait()

        self._refusals.checks.add(check)
        try:
            with closing(writer), suppress(OSError, ValueError):
                writer.write(job + b"\n")
                while line := await reader.readline():
                    kind, detail = json.loads(line)
                    if kind == "checked":
                        self._checks.popleft().set()
                    else:
                        self._refusals.note(kind, detail)
        finally:
            self._refusals.checks.discard(check)
            for answered in self._checks:
                answered.set()

    async def close(self) -> None:
        if self._listener is not None:
            self._listener.close()
        if self.folder is not None:
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
