"""docs/guides/coding-host.md, followed in one shell from an empty home folder."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.guide

ROOT = Path(__file__).parents[2]
FILESYSTEM = ROOT / "tests/peers/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
PAGE = (ROOT / "docs/guides/coding-host.md").read_text()
# The first block installs the package, which tests/project/test_install.py covers.
BLOCKS = re.findall(r"^```(sh|text)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1:]
HOLD_ID = r"h_[0-9a-f]{12}"
END = "exit status "


class Reader:
    """A person who types the page's commands into a shell that has only HOME and PATH."""

    def __init__(self, home, environment, shell):
        self.home, self.environment, self.shell = home, environment, shell
        self.output = ""

    def type(self, commands):
        """A hold's id on the page stands for the one that the last command printed."""
        commands = re.sub(HOLD_ID, lambda _: re.search(HOLD_ID, self.output)[0], commands)
        self.shell.stdin.write(f'{{\n{commands}\n}} < /dev/null\nprintf "\\n{END}%s\\n" $?\n')
        self.shell.stdin.flush()
        self.output = ""
        for line in self.shell.stdout:
            if line.startswith(END):
                return self.output
            self.output += line
        pytest.fail(f"{commands}\nfailed:\n{self.output}")

    def follow(self, blocks):
        """Types each command, and finds the page's lines in its output, in order. `...` stands for any text."""
        for language, text in blocks:
            if language == "sh":
                self.type(text)
                continue
            lines = [re.escape(line.strip()).replace(r"\.\.\.", ".*") for line in text.splitlines() if line.strip()]
            pattern = re.sub(HOLD_ID, HOLD_ID, r"(?s:.*?)".join(lines))
            assert re.search(pattern, self.output), f"The page shows:\n{text}\nThe shell shows:\n{self.output}"

    def hook(self, event, **fields):
        """Sends an event to the command that `install` wrote, as Claude Code does."""
        [group] = json.loads((self.home / ".claude/settings.json").read_text())["hooks"][event]
        project = self.home / "onplan-tour"
        common = {"session_id": "host", "cwd": str(project), "permission_mode": "default", "hook_event_name": event}
        reply = subprocess.check_output(
            group["hooks"][0]["command"],
            shell=True,
            input=json.dumps({**common, **fields}),
            env={**self.environment, "CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(project)},
            cwd=project,
            text=True,
        )
        return json.loads(reply or "{}").get("hookSpecificOutput", {})


@pytest.fixture
def reader(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    environment = {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "ONPLAN_SYSTEM_ROOT": str(tmp_path / "system"),  # keeps the machine's managed settings out
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash", "-e", "-o", "pipefail"], cwd=home, env=environment, text=True, **pipes) as shell:
        yield Reader(home, environment, shell)


def test_a_reader_with_no_host_sees_what_the_page_shows(reader):
    reader.follow(BLOCKS)
    assert not (reader.home / ".claude.json").exists()
    assert not (reader.home / ".claude/settings.json").exists()


def test_init_with_no_servers_names_the_next_step(reader):
    said = reader.type("onplan init")
    assert "risk" not in said
    assert "HOST is one of claude-code, " in said
    assert "Next: `onplan install claude-code`." in reader.type("echo {} > ~/.claude.json; onplan init")


def test_a_readers_own_server_is_guarded_and_then_given_back(reader):
    host_file, note = reader.home / ".claude.json", reader.home / "notes/todo.txt"
    note.parent.mkdir()
    note.write_text("Buy milk.")
    node = subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip()
    before = json.dumps({"mcpServers": {"files": {"command": node, "args": [str(FILESYSTEM), str(note.parent)]}}})
    host_file.write_text(before)
    reader.follow(BLOCKS[: next(n for n, (_, text) in enumerate(BLOCKS) if text.startswith("event()"))])
    [entry] = json.loads(host_file.read_text())["mcpServers"].values()
    start = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=reader.environment, cwd=reader.home / "onplan-tour"
    )

    async def work():
        async with Client(start) as gateway:
            await gateway.list_tools()
            reader.hook("SessionStart", source="startup")
            for tool, args, decision in [
                ("files__read_text_file", {"path": str(note)}, None),
                ("files__write_file", {"path": str(note), "content": "Buy tea."}, "ask"),
            ]:
                answer = reader.hook("PreToolUse", tool_name=f"mcp__onplan__{tool}", tool_input=args, tool_use_id=tool)
                assert answer.get("permissionDecision") == decision
                # Claude Code sends the call on after a Yes.
                result = await gateway.call_tool(tool, args, meta={"claudecode/toolUseId": tool})
                assert not result.is_error, result

    asyncio.run(work())
    assert note.read_text() == "Buy tea."
    assert "approved" in reader.type("onplan audit list --json --tool files__write_file --action allow")
    reader.follow(BLOCKS[-2:])
    assert host_file.read_text() == before
