"""A hook is a new process for each event, and most of its time goes to imports. These are the ones it does without."""

import json
import subprocess

import pytest

from benchmarks.speed.contenders import ONPLAN
from benchmarks.speed.hooks import Home

NEVER = {
    *("aiohttp", "cel", "click", "difflib", "html", "httpx", "mcp", "psycopg", "rich", "sqlglot", "tomllib", "uvicorn"),
    *("opentelemetry", "prometheus_client", "onplan.cli", "onplan.hosts", "onplan.sdk", "onplan.server"),
    *("onplan.authoring", "onplan.upstream", "onplan.mediator.mediator"),
}
FOR_A_QUESTION = {
    *("jsonschema_rs", "onplan.core.plans.amendment_words"),
    *("onplan.core.standing.calls", "onplan.core.standing.programs", "onplan.core.standing.words"),
}
FOR_A_COMMAND = {"onplan.core.risk.any_shell", "onplan.mediator.admission.command_lines"}
FOR_A_CALL = {"asyncio", "onplan.core.decide"}
FOR_THE_DATABASE = {"cryptography", "sqlite3"}
NOT_LOADED = {
    "A session starts": FOR_A_QUESTION | FOR_A_COMMAND | FOR_A_CALL,
    "A prompt": FOR_A_QUESTION | FOR_A_COMMAND | FOR_A_CALL,
    "Before `Edit`": FOR_A_QUESTION | FOR_A_COMMAND | {"onplan.mediator.state.pinning"},
    "Before a sandboxed command": FOR_A_QUESTION,
    "After that command": FOR_A_QUESTION | FOR_A_COMMAND,
    "Before a gateway's read": FOR_A_QUESTION | FOR_A_COMMAND,
    "After a gateway's read": FOR_A_QUESTION | FOR_A_COMMAND | FOR_A_CALL | FOR_THE_DATABASE,
}


@pytest.mark.external
def test_a_hook_loads_only_what_its_event_needs(tmp_path):
    home = Home(tmp_path / "home", ONPLAN)
    events = {name: event for name, event, _ in home.events("session")}
    for name, unneeded in NOT_LOADED.items():
        done = subprocess.run(
            [ONPLAN, "hook", "claude-code", "--config", home.config],
            input=json.dumps(events[name]),
            env={**home.environment, "PYTHONPROFILEIMPORTTIME": "1"},
            cwd=home.project,
            capture_output=True,
            text=True,
            check=True,
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert ("permissionDecision" in done.stdout, "cannot decide" in done.stderr) == (False, False), name
        assert "onplan.hooks.entry" in loaded
        assert loaded & (NEVER | unneeded) == set(), name
