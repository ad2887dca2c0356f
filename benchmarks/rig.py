"""An installation, its gateway processes, and a stateless caller, for the runs under load."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import aiohttp

import onplan

SERVER = Path(__file__).with_name("ledger_server.py")
MODERN = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}


class Replica:
    """`python` is that of the environment whose onplan runs."""

    def __init__(self, folder, settings, keys_from=None, python=sys.executable):
        folder.mkdir()
        self.python = python
        self.folder, self.config = folder, folder / "onplan.json"
        self.config.write_text(json.dumps({**settings, "state_dir": "."}))
        if keys_from:
            shutil.copy(keys_from.folder / "keys.json", folder)
        self.port, self.process = 0, None

    def cli(self, *words):
        return subprocess.run(self.command(*words), check=True, capture_output=True, text=True).stdout.strip()

    def start(self, *words):
        log = self.folder / "log"
        with log.open("ab") as output:
            start = output.tell()
            self.process = subprocess.Popen(self.command("serve", "--port", str(self.port), *words), stderr=output)
        while not (found := re.search(rb":(\d+)/mcp", log.read_bytes()[start:])):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.05)
        self.port = int(found[1])
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def megabytes(self):
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def planned_runs(self, key, steps, count):
        with onplan.Client(url=self.url, api_key=key) as client:
            sessions = [client.session(ttl=86_400) for _ in range(count)]
            for session in sessions:
                session.start_plan(steps)
            return [session.run for session in sessions]

    def command(self, *words):
        return [self.python, "-m", "onplan", *words, "--config", str(self.config)]


def new_http(key):
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
    return aiohttp.ClientSession(
        headers=headers, connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(60)
    )


async def call(http, replica, run, tool, args, key=None):
    """Returns the text of the result or error, and whether it is a success. Raises aiohttp.ClientError."""
    meta = META | ({"onplan/idempotency-key": key} if key else {})
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": args, "_meta": meta},
    }
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": tool, "Onplan-Run": run}
    async with http.post(f"{replica.url}/mcp", json=body, headers=headers) as response:
        reply = json.loads((await response.text()).rpartition("\ndata: ")[2])
    if "error" in reply:
        return reply["error"]["message"], False
    return reply["result"]["content"][0]["text"], not reply["result"].get("isError")
