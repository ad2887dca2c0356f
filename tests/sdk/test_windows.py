"""On Windows onplan is a client of a gateway, and all else points to WSL.

These run in a process without what Windows lacks. ONPLAN_TEST_WINDOWS_PYTHON names a real Windows Python instead, such
as a command that starts one under Wine. They passed under Wine 8.0 with conda-forge's Python 3.12, after two repairs:
a `bcryptprimitives.dll` that forwards to Wine's own random generator, and Python's `_wmi` module removed.
"""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tests.server.hosts import Served

PYTHON = shlex.split(os.environ.get("ONPLAN_TEST_WINDOWS_PYTHON", "")) or [sys.executable]
PROGRAM = Path(__file__).with_name("windows_client.py")


def on_windows(*words, given=""):
    return subprocess.run([*PYTHON, PROGRAM, *words], input=given, capture_output=True, text=True, errors="replace")


def test_a_client_of_a_gateway_works_and_one_with_a_config_points_to_wsl(installation):
    served = Served(installation.configure(app={"attest": True}))
    installation.session([{"tool": "app__send", "args": {"to": "ann"}}]).dispatch("app__send", {"to": "ann"})
    done = on_windows(served.url, served.key("bot"), installation.calls()[0]["_meta"]["onplan/attestation"])
    assert (done.returncode, done.stderr) == (0, "")
    seen = json.loads(done.stdout)
    refusals = seen.pop("with a config")
    assert len(set(refusals)) == 1 and refusals[0].startswith("ConfigError") and "WSL" in refusals[0]
    assert seen == {
        "attested": "send",
        "planned": ["app__send"],
        "precheck": "not_in_plan",
        "off plan": "IntentMismatch",
        "sent": {"to": "Zoë"},
        "via": ["ann"],
        "async error": False,
    }
    assert len(installation.calls()) == 3


def test_commands_point_to_wsl_and_help_loads_them_all():
    done = on_windows("onplan", "--config", "onplan.yaml", "serve")
    assert (done.returncode, done.stdout) == (1, "")
    assert "`onplan serve` needs" in done.stderr and "WSL" in done.stderr and "Traceback" not in done.stderr
    done = on_windows("onplan", "--help")
    assert (done.returncode, done.stderr, "serve" in done.stdout) == (0, "", True)
    assert on_windows("onplan", "--version").stdout.startswith("onplan ")


def test_a_hook_denies_in_both_of_its_forms():
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "C:\\work", "tool_name": "Bash"}
    event |= {"tool_input": {"command": "dir"}, "tool_use_id": "1"}
    for more in (["--config", "onplan.yaml"], []):
        done = on_windows("onplan", "hook", "claude-code", *more, given=json.dumps(event))
        answer = json.loads(done.stdout)["hookSpecificOutput"]
        assert (done.returncode, answer["permissionDecision"]) == (0, "deny")
        assert "WSL" in answer["permissionDecisionReason"]


def test_windows_is_not_asked_for_uvloop_which_has_no_build_for_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [uvloop] = [needed for needed in map(Requirement, project["dependencies"]) if needed.name == "uvloop"]
    assert [uvloop.marker.evaluate({"sys_platform": name}) for name in ("win32", "linux")] == [False, True]
