"""The examples of docs/agents/sdk-servers.md, against a server on the official SDK."""

import json
import sys
from queue import Queue

from tests.project.test_docs import ROOT, blocks


def test_the_examples_run(tmp_path, monkeypatch):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/peers/notebook_server.py")], "sampling": True}
    config = {"state_dir": "state", "mcp_servers": {"notes": server}, "policy": [{"effect": "allow"}]}
    (tmp_path / "onplan.yaml").write_text(json.dumps(config))
    monkeypatch.chdir(tmp_path)
    watching, visiting, sampling = blocks(ROOT / "docs/agents/sdk-servers.md", "py")
    printed = Queue()

    def call(tool, /, **args):
        return json.loads(names["client"].session(unplanned="ask").dispatch(f"notes__{tool}", args).text)

    def change_the_note(prompt):
        call("touch", uris=["note://today"])
        assert printed.get(timeout=30) == "A note"

    names = {"print": printed.put, "input": change_the_note}
    exec(watching, names)

    names["input"] = lambda prompt: "y"
    exec(visiting, names)
    with names["client"]:
        assert call("visit") == {"action": "accept"}
    assert printed.get_nowait() == "notes asks: Sign in\nhttps://example.com/in"

    exec(sampling, names)
    with names["client"]:
        assert call("sample", tool="look_up")["content"][0]["name"] == "look_up"
