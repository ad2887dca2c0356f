"""Checks that popular real servers list the same tools through onplan as directly, over three starts of onplan.

The official TypeScript client does all the listing, so it also judges the merged lists. The servers get made-up
credentials and a throwaway home folder, and run in a network namespace that has only loopback.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PEERS = ROOT / "tests/peers/npm"
SERVERS_VENV = ROOT / ".venv-real-servers"
STARTS = 3
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
MADE_UP = "made-up-credential-7f3a91c2"
UNSHARE = ["unshare", "--map-root-user", "--net"]
INSIDE = "--inside-namespace"
QUIET = {
    "CI": "1",
    "DO_NOT_TRACK": "1",
    "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1",
    "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "OTEL_SDK_DISABLED": "true",
}


class Server(NamedTuple):
    package: str
    version: str
    command: list[str]
    env: dict[str, str]


def from_npm(package, program, *args, within=HERE, **env):
    modules = within / "node_modules"
    version = json.loads((modules / package / "package.json").read_text())["version"]
    return Server(package, version, [str(modules / ".bin" / program), *map(str, args)], env)


def from_pypi(package, *args, within=SERVERS_VENV, **env):
    [found] = metadata.distributions(name=package, path=[str(path) for path in within.glob("lib/*/site-packages")])
    return Server(package, found.version, [str(within / "bin" / package), *map(str, args)], env)


def servers(folder, closed):
    """`closed` is the address of a loopback port that refuses connections. It stands in for every service."""
    official, url, own_venv = "@modelcontextprotocol/server-", f"http://{closed}", Path(sys.prefix)
    atlassian = {f"{product}_URL": url for product in ("JIRA", "CONFLUENCE")}
    atlassian |= {f"{product}_PERSONAL_TOKEN": MADE_UP for product in ("JIRA", "CONFLUENCE")}
    return {
        "everything": from_npm(f"{official}everything", "mcp-server-everything", "stdio", within=PEERS),
        "files": from_npm(f"{official}filesystem", "mcp-server-filesystem", folder, within=PEERS),
        "memory": from_npm(f"{official}memory", "mcp-server-memory", MEMORY_FILE_PATH=str(folder / "memory.jsonl")),
        "thinking": from_npm(f"{official}sequential-thinking", "mcp-server-sequential-thinking"),
        "github": from_npm(f"{official}github", "mcp-server-github", GITHUB_PERSONAL_ACCESS_TOKEN=MADE_UP),
        "playwright": from_npm("@playwright/mcp", "playwright-mcp", "--headless"),
        "chrome": from_npm("chrome-devtools-mcp", "chrome-devtools-mcp", "--no-usage-statistics"),
        "notion": from_npm("@notionhq/notion-mcp-server", "notion-mcp-server", NOTION_TOKEN=MADE_UP, BASE_URL=url),
        "sentry": from_npm(
            "@sentry/mcp-server",
            "sentry-mcp",
            SENTRY_ACCESS_TOKEN=MADE_UP,
            SENTRY_HOST=closed,
            SENTRY_DSN=f"http://{MADE_UP.replace('-', '')}@{closed}/1",
        ),
        "context7": from_npm("@upstash/context7-mcp", "context7-mcp", CONTEXT7_API_URL=url),
        "firecrawl": from_npm("firecrawl-mcp", "firecrawl-mcp", FIRECRAWL_API_KEY=MADE_UP, FIRECRAWL_API_URL=url),
        "tavily": from_npm("tavily-mcp", "tavily-mcp", TAVILY_API_KEY=MADE_UP),
        "git": from_pypi("mcp-server-git", within=own_venv),
        "time": from_pypi("mcp-server-time", "--local-timezone", "UTC", within=own_venv),
        "sqlite": from_pypi("mcp-server-sqlite", "--db-path", folder / "data.db"),
        "atlassian": from_pypi("mcp-atlassian", **atlassian),
    }


def listed(command, env, folder, methods, awaited_tools=0):
    """What the TypeScript client gets for each of `methods`."""
    job = {
        "target": {"command": command[0], "args": command[1:], "env": env},
        "requests": [(method, {}) for method in methods],
        "awaitedTools": awaited_tools,
    }
    client = [shutil.which("node"), PEERS / "client.mjs", json.dumps(job)]
    done = subprocess.run(client, cwd=folder, env=env, capture_output=True, text=True, timeout=180, check=False)
    if done.returncode:
        sys.exit(f"The client failed on `{' '.join(command)}`:\n{done.stderr[-2000:]}")
    results = json.loads(done.stdout)
    for method, result in zip(methods, results, strict=True):
        if "error" in result:
            sys.exit(f"The client refused {method} of `{' '.join(command)}`: {str(result['error'])[:2000]}")
    return results


def differences(direct, merged):
    """`direct` has each server's tools. A long name is cut and ends in a hash, so names are compared by their start."""
    for server, tools in direct.items():
        through = [tool for tool in merged if tool["name"].startswith(f"{server}__")]
        if not tools or len(through) != len(tools):
            yield f"{server} lists {len(tools)} tools directly, and {len(through)} through onplan"
            continue
        for own, shown in zip(tools, through, strict=True):
            name = f"{server}__{own['name']}"
            keys = [key for key in own | shown if key != "name" and own.get(key) != shown.get(key)]
            if keys or shown["name"][:37] != name[:37]:
                yield f"{name} differs in {', '.join(keys) or 'its name'}"


def compare(folder, closed):
    (folder / "work").mkdir()
    real = servers(folder / "work", closed)
    common = {"PATH": os.environ["PATH"], "HOME": str(folder), **QUIET}
    common |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://{closed}") | {"NODE_USE_ENV_PROXY": "1"}

    def own_tools(server):
        # The seed is the one that onplan gives its children. mcp-atlassian builds its defaults from sets.
        return listed(server.command, common | server.env | {"PYTHONHASHSEED": "0"}, folder, LISTS[:1])[0]["tools"]

    with ThreadPoolExecutor(3) as pool:
        direct = dict(zip(real, pool.map(own_tools, real.values()), strict=True))
    for name, server in real.items():
        print(f"{server.package:50}{server.version:12}{len(direct[name]):4} tools", flush=True)

    entries = {
        name: {"command": each.command[0], "args": each.command[1:], "env": common | each.env, "connect_timeout": 90}
        for name, each in real.items()
    }
    entries["everything"]["sampling"] = True  # one of its tools is only for a client that it may ask to sample
    config = folder / "onplan.json"
    config.write_text(json.dumps({"state_dir": "state", "mcp_servers": entries}))
    gateway, total = [sys.executable, "-m", "onplan", "stdio", "--config", str(config)], sum(map(len, direct.values()))
    for start in range(1, STARTS + 1):
        merged = listed(gateway, common, folder, LISTS, awaited_tools=total + 1)[0]["tools"]  # and declare_plan
        if found := list(differences(direct, merged)):
            sys.exit("\n".join([f"Start {start} of onplan:", *found]))
        print(f"Start {start} of onplan: the same {total} tools of {len(real)} servers, in valid lists.", flush=True)
    check_formats(merged)


def check_formats(tools):
    """Each tool must come out in each model API's format, by that API's rules, with all its arguments."""
    sys.path.insert(0, str(ROOT))
    from onplan.core.formats.tools import formatted
    from tests.core.api_rules import FORMATS, require_taken

    for api in FORMATS:
        require_taken(formatted(tools, api).tools, api)
        for tool in tools:
            schema = require_taken(formatted([tool], api).tools, api)[tool["name"]]
            if lost := tool["inputSchema"].get("properties", {}).keys() - schema["properties"].keys():
                sys.exit(f"As {api!r}, {tool['name']} lacks {lost}.")
    print(f"Each of them meets the rules of {', '.join(FORMATS)}.", flush=True)


def bring_up_loopback():
    set_interface_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP, from netdevice(7)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def main():
    if INSIDE in sys.argv:
        bring_up_loopback()
    elif (
        shutil.which("unshare") and subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode == 0
    ):
        os.execvp("unshare", [*UNSHARE, sys.executable, __file__, INSIDE])
    else:
        print("This system allows no network namespace. Service URLs and proxies point at a closed port.", flush=True)
    with tempfile.TemporaryDirectory() as folder, socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        compare(Path(folder), f"127.0.0.1:{never_listening.getsockname()[1]}")


if __name__ == "__main__":
    main()
