"""docs/guides/platform.md, run from its own text in one shell, with a real MCP server and PostgreSQL.

Each `text` block is what the commands before it print, where `…` stands for anything. The first block installs
packages from a registry, so the tests' own environment takes its place.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/guides/platform.md"
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
END_OF_STEP = "-- end of step --"


def with_free_ports(page):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = {"8750": first.getsockname()[1], "8751": second.getsockname()[1]}
    return re.sub("|".join(ports), lambda port: str(ports[port[0]]), page)


def follow(commands, home, database_url):
    """Returns what each block of commands printed. Any command that fails ends the shell, and the test."""
    script = "".join(f"{block}echo '{END_OF_STEP}'\n" for block in commands)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {"HOME": str(home), "PATH": path, "DATABASE_URL": database_url}
    environment["ONPLAN_SYSTEM_ROOT"] = os.environ["ONPLAN_SYSTEM_ROOT"]
    screen = home / "screen.txt"
    with screen.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        assert shell.wait(timeout=240) == 0, screen.read_text()
    finally:
        with suppress(ProcessLookupError):  # gateways that a failure left running
            os.killpg(shell.pid, signal.SIGTERM)
    return screen.read_text().split(END_OF_STEP)[:-1]


def shows(printed, shown):
    """Whether all the text that the page shows was printed, in that order."""
    parts = (part.strip() for part in re.split("[…\n]", shown))
    return re.search(".*?".join(re.escape(part) for part in parts if part), printed, re.DOTALL)


@pytest.mark.guide
def test_the_guide_from_start_to_finish(tmp_path, cluster):
    page = with_free_ports(PAGE.read_text())
    (install, _), *steps = STEP.findall(page)
    assert "pip install" in install
    assert sum(bool(shown) for _, shown in steps) == page.count("```text")

    screens = follow([commands for commands, _ in steps], tmp_path, cluster.new_url())

    for (commands, shown), printed in zip(steps, screens, strict=True):
        assert shows(printed, shown), f"{commands}\nprinted\n{printed}"
    shop = ["git", "-C", tmp_path / "gateway/shop"]
    branches = subprocess.check_output([*shop, "branch", "--format=%(refname:short)"], text=True)
    assert branches.split() == ["fix/cart", "fix/login", "main", "release/1.0"]
    assert subprocess.check_output([*shop, "log", "--all", "--format=%s"], text=True) == "Start the shop\n"
