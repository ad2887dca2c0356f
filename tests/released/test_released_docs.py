"""The examples in release 0.1.0's README, docs and `examples` folder run on today's code. They are read from git."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import onplan
from tests.examples.endpoint import Endpoint
from tests.installation import eventually
from tests.upstream.oauth.oauth_setup import OAuthSetup, visit

RELEASE = "065df19"
ROOT = Path(__file__).parents[2]
FILESYSTEM_SERVER = ROOT / "tests/peers/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
SECRETS = {"TICKETS_TOKEN": "not-a-real-token", "REPORTS_SECRET": "not-a-real-secret", "WEBHOOK_SECRET": "A" * 44}
# project/test_install.py installs the package, and these tests are one of make's targets.
INSTALLERS = ("make ", "pipx ", "pip ")


class Reader:
    """Someone with the release's files, the README's config, today's onplan and an empty home folder."""

    def __init__(self, installation):
        self.installation, self.folder = installation, installation.folder / "release"
        home, programs = self.folder / "home", self.folder / "bin"
        for folder in (home, programs, self.folder / "notes"):
            folder.mkdir(parents=True)
        files = subprocess.check_output(["git", "archive", RELEASE, "README.md", "docs", "examples"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=files, cwd=self.folder, check=True)
        self.config = self.folder / "onplan.yaml"
        self.config.write_text(self.blocks("README.md", "yaml")[0])
        (self.folder / "notes/todo.txt").write_text("Buy milk.")
        # The pinned server stands in for the one that npx would download.
        (programs / "npx").write_text(f'#!/bin/sh\nshift 2\nexec node "{FILESYSTEM_SERVER}" "$@"\n')
        (programs / "npx").chmod(0o755)
        self.env = {
            "HOME": str(home),
            "PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "ONPLAN_SYSTEM_ROOT": str(self.folder / "system"),
        }

    def blocks(self, page, language):
        return re.findall(rf"^```{language}\n(.*?)^```", (self.folder / page).read_text(), re.MULTILINE | re.DOTALL)

    def pages(self, language):
        pages = ["README.md", *(f"docs/{page.name}" for page in sorted(self.folder.glob("docs/*.md")))]
        return [page for page in pages if self.blocks(page, language)]

    def lines(self, page):
        return [line for line in "".join(self.blocks(page, "sh")).splitlines() if not line.startswith(INSTALLERS)]

    def start(self, line):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(["bash", "-ec", line], cwd=self.folder, env=self.env, **pipes)
        self.installation.open.enter_context(process)
        self.installation.open.callback(process.terminate)
        return process

    def run(self, line, *, fails=False):
        process = self.start(line)
        shown = process.communicate()[0]
        assert bool(process.returncode) == fails, (line, shown)
        return shown

    def address_from(self, line):
        """Starts a command that keeps running, and returns its process and the first address that it prints."""
        process, shown = self.start(f"exec env {line}"), []
        for each in process.stdout:
            shown.append(each)
            if found := re.search(r"http://127\.0\.0\.1:\S+", each):
                return process, found[0]
        raise AssertionError((line, shown))

    def serve(self, line):
        """As the line says, but on loopback and a free port."""
        line = re.sub(r" --(port|host) \S+| +#.*", "", line)
        return self.address_from(f"{line} --port 0")


@pytest.fixture
def reader(installation):
    return Reader(installation)


@pytest.mark.guide
@pytest.mark.parametrize("page", ["README.md", "docs/frameworks.md", "docs/sdk.md", "docs/tokens.md"])
def test_the_programs_run(reader, page):
    assert len(reader.pages("python")) == 4
    (reader.folder / "program.py").write_text("\n".join(reader.blocks(page, "python")))
    reader.run("python program.py 2> errors")
    assert (reader.folder / "errors").read_text() == ""
    assert (reader.folder / "notes/todo.txt").read_text() == "Buy milk."


@pytest.mark.guide
def test_the_configs_and_plans_load(reader, monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    texts = [text for page in reader.pages("yaml") for text in reader.blocks(page, "yaml")]
    assert len(texts) > 10
    for number, document in enumerate(map(YAML(typ="safe").load, texts)):
        if "cases" in document:
            continue
        is_plan = isinstance(document, list)
        config = {"local_tools": {step["tool"].partition("__")[0]: {} for step in document}} if is_plan else document
        for server in config.get("mcp_servers", {}).values():  # read and checked, but never reached
            server.update({"url": "http://127.0.0.1:0/"} if "url" in server else {"command": "false"})
        with onplan.Client({**config, "state_dir": reader.folder / f"state-{number}"}) as client:
            assert not is_plan or len(client.get_intent_token(document).steps) == len(document)


@pytest.mark.guide
def test_the_policy_s_cases_pass(reader):
    for name, text in zip(("rules.yaml", "cases.yaml"), reader.blocks("docs/policy.md", "yaml"), strict=True):
        (reader.folder / name).write_text(text)
    assert "3 of 3 cases pass" in reader.run("onplan policy test cases.yaml --offline --config rules.yaml")


@pytest.mark.guide
@pytest.mark.parametrize("page", ["README.md", "docs/hosts.md"])
def test_the_commands_guard_a_host(reader, page):
    servers = {"mcpServers": {"app": {key: reader.installation.server()[key] for key in ("command", "args")}}}
    (reader.folder / "home/.claude.json").write_text(json.dumps(servers))
    for line in reader.lines(page):
        if line.startswith("onplan console"):
            reader.serve(line)
        else:  # a reader at a terminal is asked, and says yes
            reader.run(re.sub(r"^onplan (un)?install", r"\g<0> --yes", line))
    now = json.loads((reader.folder / "home/.claude.json").read_text())
    assert list(now["mcpServers"]) == ["onplan" if page == "README.md" else "app"]


@pytest.mark.guide
def test_the_commands_explain_verify_and_serve(reader):
    reader.env["ONPLAN_CONFIG"] = str(reader.config)
    with reader.config.open("a") as config:
        config.write("policy: [{effect: hold, tool: fs__write_file}]\n")
    held = reader.run("""onplan call fs__write_file '{"path": "notes/a", "content": ""}'""", fails=True)
    for line in reader.lines("docs/policy.md"):
        assert "hold" in reader.run(re.sub(r"h_\w+", re.search(r"h_\w+", held)[0], line)).lower()
    assert "verifies" in reader.run("\n".join(reader.lines("docs/audit.md")))
    create, serve = reader.lines("docs/gateway.md")
    key = re.search(r"\S{30,}", reader.run(f"exec 2> errors\n{create}"))[0]
    with onplan.Client(url=reader.serve(serve)[1].partition("/mcp")[0], api_key=key) as client:
        assert "fs__write_file" in [tool["name"] for tool in client.tools()]


@pytest.mark.guide
def test_the_recipes_hold_and_block_what_their_comments_say(reader):
    for block in reader.blocks("docs/recipes.md", "sh"):
        setting, *lines = block.splitlines()
        reader.env["config"], shown, previous = setting.removeprefix("config="), "", ""
        for line in lines:
            stop = re.search(r"# (held|blocked)", line)
            if " ID " in line:
                reader.run(line.replace(" ID ", f" {re.search(r'h_[0-9a-f]+', shown)[0]} "))
                reader.run(previous)
            else:
                shown, previous = reader.run(line, fails=bool(stop)), line
                assert not stop or stop[1] in shown.lower()


@pytest.mark.guide
def test_the_commands_sign_in_and_out(reader, installation, monkeypatch):
    setup = OAuthSetup(installation, monkeypatch)
    installation.configure(mcp_servers={"tickets": {"url": setup.server.url}})
    reader.env["ONPLAN_CONFIG"] = str(installation.file)
    *logins, logout = reader.lines("docs/login.md")
    for line in logins:
        process, address = reader.address_from(line)
        visit(address)
        assert (process.wait(), len(setup.files())) == (0, 1)
    reader.run(logout)
    assert setup.files() == []


@pytest.mark.guide
def test_the_gateway_sends_spans(reader):
    paths = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    reader.env["ONPLAN_CONFIG"] = str(reader.installation.file)
    key = reader.installation.cli("keys", "create", "bot").strip()
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        (line,) = reader.lines("docs/telemetry.md")
        gateway, address = reader.serve(line.replace("4318", str(collector.server_port)))
        with onplan.Client(url=address.partition("/mcp")[0], api_key=key) as client:
            client.session(unplanned="ask").dispatch("app__read")
        gateway.terminate()
        gateway.wait()
        eventually(lambda: "/v1/traces" in paths)
        collector.shutdown()


@pytest.mark.guide
def test_the_example_agent_does_its_task_and_no_more(reader, installation):
    plan = {"steps": [{"tool": "app__read", "args": "any"}, {"tool": "app__send", "args": {"to": "ann"}}]}
    mails = [("app__send", {"to": name}) for name in ("eve", "ann")]
    turns = iter([[("declare_plan", plan)], [("app__read", {})], mails, "Done."])
    reader.env |= Endpoint(installation, lambda _: next(turns)).variables
    config = shlex.quote(str(installation.file))
    assert "Done." in reader.run(f"python examples/agent.py --config {config} --model scripted --wait=0 Reply")
    assert [call["arguments"] for call in installation.calls()] == [{}, {"to": "ann"}]


@pytest.mark.sqlite  # it names its own database
def test_the_commands_move_to_postgres_and_the_company_s_config_serves(reader, cluster):
    reader.run("onplan keys create bot --config onplan.yaml")
    reader.env |= {"DATABASE_URL": cluster.new_url(), "ONPLAN_CONFIG": "onplan.yaml"}
    *moving, serve = reader.lines("docs/operations.md")
    assert "Moved and verified" in reader.run("\n".join(moving))
    reader.serve(serve)
    reader.env["DATABASE_URL"] = cluster.new_url()
    reader.serve("onplan serve --config examples/company.yaml")
