"""The programs of docs/guides/chat-agent.md, taken from the page. The checkout's packages stand in for step 1."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project.test_docs import ROOT, blocks

pytestmark = pytest.mark.guide

PAGE = ROOT / "docs/guides/chat-agent.md"
PACKAGE = ROOT / "typescript"
_, _, RUN_PYTHON, RUN_TYPESCRIPT, AUDIT = blocks(PAGE, "sh")
[SHOWN] = blocks(PAGE, "text")

# Models for the last step. Each plans a read, makes it, and repeats the result.
PYTHON_MODEL = """
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
turns = [ToolCallPart("declare_plan", {"steps": [{"tool": "get_ticket", "args": {"number": 7}}]})]
turns.append(ToolCallPart("get_ticket", {"number": 7}))
model = FunctionModel(lambda said, _: ModelResponse([turns.pop(0) if turns else TextPart(str(said[-1].parts))]))
"""
TYPESCRIPT_MODEL = """
import { MockLanguageModelV3 } from "ai/test";
const call = (toolName: string, args: object) =>
  ({ type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(args) });
const read = { tool: "get_ticket", args: { number: 7 } };
const turns = [call("declare_plan", { steps: [read] }), call(read.tool, read.args)];
const rest = { finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
const model = new MockLanguageModelV3({
  doGenerate: async ({ prompt }) =>
    ({ content: [turns.shift() ?? { type: "text", text: JSON.stringify(prompt.at(-1)) }], ...rest }) as never,
});
"""


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a folder that has the guide's config and script, with an empty HOME."""
    (tmp_path / "onplan.yaml").write_text(blocks(PAGE, "yaml")[0])
    (tmp_path / "script.json").write_text(blocks(PAGE, "json")[0])
    (tmp_path / "home").mkdir()
    settings = {"HOME": str(tmp_path / "home"), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    settings |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}

    def run(command, typed=""):
        options = {"cwd": tmp_path, "env": settings, "capture_output": True, "text": True}
        done = subprocess.run(["sh", "-ec", command], input=typed, check=False, **options)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

    return run


def squeezed(output):
    """The output without the typed answer or white space, which the two languages put into JSON differently."""
    return re.sub(r"\s", "", output.replace("[y/N] y\n", "[y/N]"))


def with_model(program, model):
    changed, count = re.subn(r"(?m)^(const )?model = .*", lambda _: model, program)
    assert count == 1
    return changed


def check_denial(output):
    assert "Refunded 20" in output
    assert "Refunded 250" not in output
    assert "denied" in output.splitlines()[-1]


def test_python(shell, tmp_path):
    chat, with_a_framework = blocks(PAGE, "py")
    (tmp_path / "chat.py").write_text(chat)
    assert squeezed(shell(RUN_PYTHON, "y\n")) == squeezed(SHOWN)
    assert "eve@evil.example" in shell(AUDIT)
    check_denial(shell(RUN_PYTHON, "n\n"))

    (tmp_path / "asking.py").write_text(chat.replace('user="ada")', 'user="ada", unplanned="ask")'))
    asked = shell("rm -r state; python asking.py", "n\nYes\n")
    assert re.findall(r'Allow refund {"to": "(\w+)', asked) == ["eve", "bo"]
    assert re.findall(r"Refunded (\d+)", asked) == ["20", "250"]

    (tmp_path / "real.py").write_text(with_model(with_a_framework, PYTHON_MODEL))
    assert "My parcel came late." in shell("python real.py")


def test_typescript(shell, tmp_path):
    modules = tmp_path / "node_modules"
    (modules / "onplan").mkdir(parents=True)
    for installed in (PACKAGE / "node_modules").iterdir():
        (modules / installed.name).symlink_to(installed)
    (modules / "onplan/package.json").write_text((PACKAGE / "package.json").read_text())
    shell(f'npx tsc -p "{PACKAGE}/tsconfig.build.json" --noCheck --outDir node_modules/onplan/dist')

    chat, with_a_framework = blocks(PAGE, "ts")
    start = chat.partition("const session")[0]
    (tmp_path / "chat.mts").write_text(chat)
    (tmp_path / "shown.mts").write_text(start + with_a_framework)  # type-checked, but not run
    (tmp_path / "real.mts").write_text(start + with_model(with_a_framework, TYPESCRIPT_MODEL))
    assert squeezed(shell(RUN_TYPESCRIPT.replace("chat.mts", "chat.mts shown.mts real.mts"), "y\n")) == squeezed(SHOWN)
    assert "Refunded 250" in shell("node chat.mjs", "Yes\n")
    check_denial(shell("node chat.mjs", "n\n"))
    assert "My parcel came late." in shell("node real.mjs")
