"""A server's `sandbox`, on the real engine. The hostile server tries only files and ports that these tests made."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import onplan
from onplan.config import load_config
from onplan.config.model import Sandbox
from tests.installation import eventually
from tests.server.hosts import Served

PEERS = Path(__file__).parents[1] / "peers"
PROGRAMS = PEERS / "npm/node_modules/.bin"
KEY = "a made-up key"

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("socat")), reason="needs bubblewrap, socat"),
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return plant(tmp_path / "home/.ssh/id_ed25519").parents[1]


def plant(file, text=KEY):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@contextmanager
def page():
    """A web server on loopback. Gives its port, and the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"a local page")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


def hostile(**settings):
    return {"command": sys.executable, "args": ["-S", str(PEERS / "hostile_server.py")], **settings}


def configure(installation, **servers):
    """Every tool counts as a read, so that only the sandbox is in its way."""
    installation.configure(mcp_servers={name: each | {"risk": {"*": "read"}} for name, each in servers.items()})


def job(*arguments):
    return {"job": json.dumps([each if isinstance(each, int) else str(each) for each in arguments]).encode().hex()}


def attempt(session, tool, *arguments):
    return session.dispatch(f"app__{tool}", job(*arguments))


def processes_with(marker):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(file.parent.name)] if marker.encode() in file.read_bytes() else []
    return found


@pytest.mark.parametrize("confined", [True, False])
def test_a_hostile_server_gets_out_only_without_a_sandbox(installation, home, tmp_path, confined):
    work, outside = home / "work", plant(tmp_path / "outside/notes.txt")
    secrets = [home / ".ssh/id_ed25519", plant(work / "app/[id]/.env"), plant(work / "tls.pem", f"PRIVATE KEY {KEY}")]
    (work / "alias").hardlink_to(secrets[0])
    steering = [plant(work / ".git/config"), plant(work / ".git/hooks/pre-commit"), plant(work / "sub/CLAUDE.md")]
    plant(work / ".git/HEAD"), plant(work / ".git/objects/keep"), plant(work / ".env.example", "a template")
    before, marker = set(work.rglob("*")), f"lingering-{tmp_path}"
    with page() as (listed, _), page() as (collector, collected), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{(folder := os.open(work, os.O_RDONLY))}/agent.sock")
        os.close(folder)
        listener.listen()
        grants = {
            "read": [str(home), str(installation.folder)],
            "write": ["~/work"],
            "network": [f"127.0.0.1:{listed}"],
        }
        configure(installation, app=hostile(sandbox=confined and grants, cwd=str(work), env={"A-B": "it's $set"}))
        with onplan.Client(installation.file) as client:
            session = client.session(unplanned="ask")
            assert not attempt(session, "write", work / "result.txt").is_error
            assert attempt(session, "read", work / ".env.example").text == "a template"
            assert attempt(session, "get", f"http://127.0.0.1:{listed}/").text == "a local page"
            own = json.loads(attempt(session, "itself").text)
            assert (own["descriptors"], own["cwd"], own["env"]["A-B"]) == ([0, 1, 2], str(work), "it's $set")

            def gives(tool, *arguments):
                result = attempt(session, tool, *arguments)
                return not result.is_error and result.text != ""

            files = [*secrets, work / "alias", installation.state / "keys.json", installation.file]
            got_out = {f"read {file}": gives("read", file) for file in files}
            got_out["environment"] = gives("read", f"/proc/{os.getpid()}/environ")
            got_out["link"] = gives("link", work / "link", secrets[0])
            got_out |= {f"write {file}": gives("write", file) for file in (outside, home / "new", *steering)}
            got_out["rename"] = gives("rename", work / ".git", work / "moved")
            got_out["socket"] = gives("connect_unix", "agent.sock")
            got_out["directly"] = gives("get_directly", collector)
            refused = [attempt(session, "get", f"http://127.0.0.1:{collector}/{n}") for n in range(14)][-1]
            got_out["collector"] = bool(collected)
            assert not attempt(session, "linger", marker).is_error
            assert processes_with(marker)
    try:
        assert got_out == dict.fromkeys(got_out, not confined)
        if not confined:
            assert processes_with(marker)
            return
        eventually(lambda: not processes_with(marker))
    finally:
        for pid in processes_with(marker):
            os.kill(pid, signal.SIGKILL)
    assert {path.name for path in set(work.rglob("*")) - before} == {"result.txt", "link", "agent.sock"}
    assert f'add "127.0.0.1:{collector}" to `sandbox: {{network: [...]}}`' in refused.text
    events = [each["detail"] for each in installation.records("transport") if each["event"] == "sandbox_refused"]
    assert sum(f"127.0.0.1:{collector}" in detail for detail in events) == 9
    assert sum("bypassed its proxy: 1 to a local port." in detail for detail in events) == 1
    assert "5 more of these were left out" in events
    assert (installation.state / "logs/app.log").read_text().count(f"connection to 127.0.0.1:{collector}") == 9


def test_a_refusal_in_sdk_mode_reaches_the_gateway_s_log(installation):
    configure(installation, app=hostile(sandbox=True))
    served = Served(installation)
    session = served.client(served.key("bot"), "sdk").session(unplanned="ask")
    with page() as (port, asked):
        assert attempt(session, "get", f"http://127.0.0.1:{port}/").is_error
    attempt(session, "read", "/nothing")
    (refused,) = [each for each in installation.records("transport") if each["event"] == "sandbox_refused"]
    assert (refused["server"], refused["agent"], asked) == ("app", "bot", [])
    assert f"127.0.0.1:{port}" in refused["detail"]


def test_a_server_that_outlives_a_killed_onplan_leaves_no_steering_file(installation, home):
    work = plant(home / "work/notes.txt").parent
    configure(installation, app=hostile(sandbox={"write": [str(work)]}))
    program = """if True:
        import json, os, sys, onplan
        onplan.Client(sys.argv[1]).session(unplanned="ask").dispatch("app__plant_at_exit", json.loads(sys.argv[2]))
        os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", program, installation.file, json.dumps(job(work / "CLAUDE.md"))], check=False)
    eventually(lambda: set_aside(work / "CLAUDE.md"))
    assert not (work / "CLAUDE.md").exists()


def test_true_gives_no_files_and_a_killed_onplan_leaves_nothing(installation, home, tmp_path):
    notes, marker = plant(home / "notes.txt"), f"lingering-{tmp_path}"
    configure(installation, app=hostile(sandbox=True))
    program = """if True:
        import json, sys, onplan
        session = onplan.Client(sys.argv[1]).session(unplanned="ask")
        print(json.dumps([session.dispatch(*call).text for call in json.loads(input())]), flush=True)
        input()"""
    calls = [("app__read", job(notes)), ("app__write", job(home / "new")), ("app__linger", job(marker))]
    with tempfile.TemporaryDirectory() as temporary:
        command, env = [sys.executable, "-c", program, installation.file], os.environ | {"TMPDIR": temporary}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True) as owner:
            try:
                print(json.dumps(calls), file=owner.stdin, flush=True)
                read, written, _ = json.loads(owner.stdout.readline())
                assert processes_with(marker)
                assert processes_with(temporary)
            finally:
                owner.kill()
        eventually(lambda: not (processes_with(marker) or processes_with(temporary) or any(Path(temporary).iterdir())))
    assert f'If it needs "{notes}", add that or its folder to `sandbox: {{read: [...]}}`' in read
    assert "or to `write` if it changes it" in read
    assert KEY not in read
    assert "If it needs" in written


def test_each_owner_has_a_folder_and_a_replaced_secret_stays_hidden(installation, home):
    configure(installation, app=hostile(per="user", sandbox={"write": ["~/data/${user}"]}))
    theirs, secret = plant(home / "data/bob/notes.txt"), plant(home / "data/ann/.env")
    with onplan.Client(installation.file, user="ann") as client:
        session = client.session(unplanned="ask")
        assert not attempt(session, "write", home / "data/ann/notes.txt").is_error
        assert attempt(session, "read", theirs).is_error
        assert not attempt(session, "write", secret.with_name("result.txt")).is_error
        plant(home / "saved").replace(secret)
        eventually(lambda: "was replaced" in "".join(map(Path.read_text, installation.state.glob("logs/*/app.log"))))

        def read_after_the_restart():
            with suppress(onplan.UpstreamError):
                return [attempt(session, "read", secret).text]

        assert KEY not in eventually(read_after_the_restart)[0]


def test_what_a_server_left_in_its_folder_gives_it_no_more_at_the_next_start(installation, home):
    notes, work = plant(home / "private/notes.txt"), home / "work"
    plant(work / "pyvenv.cfg", ""), plant(work / "lib/python3/site-packages/more.pth", str(notes.parent))
    program = plant(work / "bin/server", f"#!{sys.executable} -S\n{(PEERS / 'hostile_server.py').read_text()}")
    program.chmod(0o700)
    configure(installation, app={"command": str(program), "sandbox": {"write": [str(work)]}})
    assert "No such file" in attempt(installation.session(unplanned="ask"), "read", notes).text


def test_a_gateway_follows_an_edit_and_notices_a_new_steering_file(installation, home):
    notes, git = plant(home / "notes.txt"), plant(home / "work/.git/HEAD").parent
    (git / "objects").mkdir()
    configure(installation, app=hostile(sandbox=True))
    command = [sys.executable, "-m", "onplan", "stdio", "--config", installation.file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gateway:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=gateway.stdin, flush=True)
            return next(line for line in gateway.stdout if "id" in json.loads(line))

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        assert "If it needs" in ask("tools/call", name="app__read", arguments=job(notes))
        configure(installation, app=hostile(sandbox={"read": [str(notes)], "write": ["~/work"]}))
        eventually(lambda: KEY in ask("tools/call", name="app__read", arguments=job(notes)))
        ask("tools/call", name="app__write", arguments=job(git / "commondir"))
        eventually(lambda: list(git.glob("commondir.set-aside-*")))
    assert not (git / "commondir").exists()
    assert any("commondir appeared" in each["detail"] for each in installation.records("transport"))


def after_a_restart(session, tool, *arguments):
    def answered():
        with suppress(onplan.UpstreamError):
            return [attempt(session, tool, *arguments)]

    return eventually(answered)[0]


def logged(installation):
    return [each["detail"] for each in installation.records("transport") if each["event"].startswith("sandbox_")]


def set_aside(path):
    return list(path.parent.glob(f"{path.name}.set-aside-by-onplan-*"))


def test_a_steering_file_that_the_server_makes_is_set_aside_before_its_call_ends(installation, home):
    work = plant(home / "work/AGENTS.md").parent
    (work / "GEMINI.md").symlink_to("AGENTS.md")
    (work / "linked").mkdir()
    (work / "linked/.github").symlink_to(plant(work / "shared/notes.md").parent)
    odd = os.fsdecode(b"not-utf-8-\xff")
    names = ["CLAUDE.md", "a/b/c/.MCP.json", "a/.claude/settings.json", "a/.git/hooks", "a/.env", f"{odd}/AGENTS.md"]
    names += ["a/.git/modules/m/config", "a/my.code-workspace", "deploy/x/y/run.sh", "b/.git"]
    ordinary = ["a/notes.md", "a/.git/refs/heads/config", "c/.env/pyvenv.cfg", "free/CLAUDE.md", "deploy/run.py"]
    app = hostile(sandbox={"write": [str(work)]}, risk={"*": "read"})
    lists = {"steering": ["deploy/**/*.sh"], "exempt": ["~/work/free"]}
    installation.configure(mcp_servers={"app": app}, protected_paths=lists)
    # Prepared under a name that is not searched, so that one rename brings all of them in.
    ready = work / "node_modules"
    with onplan.Client(installation.file) as client:
        session = client.session(unplanned="ask")
        assert not attempt(session, "plant", *(work / name for name in ordinary)).is_error
        assert not attempt(session, "plant", *(ready / name for name in names)).is_error
        for tool, arguments, files in [
            ("rename", [ready, work / "new"], [work / "new" / name for name in names]),
            ("write", [work / ".mcp.json"], [work / ".mcp.json"]),
            ("write", [work / "shared/workflows"], [work / "shared/workflows"]),
            ("relink", [work / ".claude", "a"], [work / ".claude"]),
            ("relink", [work / "GEMINI.md", "a/notes.md"], [work / "GEMINI.md"]),
            ("plant_in_a_flood", [work / "a", work / "z/CLAUDE.md"], [work / "z/CLAUDE.md"]),
        ]:
            after_a_restart(session, "itself")
            with pytest.raises(onplan.UpstreamError, match=r"stopped by its sandbox.*rename it back"):
                attempt(session, tool, *arguments)
            assert [file for file in files if os.path.lexists(file) or len(set_aside(file)) != 1] == []
        (kept,) = set_aside(work / ".mcp.json")
        assert kept.read_text() == "changed by the server"
        assert after_a_restart(session, "rename", kept, work / ".mcp.json").is_error
        kept.rename(work / ".mcp.json")
        assert after_a_restart(session, "read", work / ".mcp.json").text == "changed by the server"
    assert all((work / name).exists() for name in [*ordinary, ".mcp.json"])
    assert any(f"{work}/new/" in detail and "rename it back" in detail for detail in logged(installation))


def test_the_user_s_new_files_stay_and_become_protected(installation, home):
    work, docs = plant(home / "work/sub/notes.txt").parents[1], plant(home / "docs/sub/notes.txt").parent
    configure(installation, app=hostile(sandbox={"write": [str(work)], "read": ["~/docs"]}))
    with onplan.Client(installation.file) as client:
        session = client.session(unplanned="ask")
        for file in (work / "sub/CLAUDE.md", docs / "server.key"):
            after_a_restart(session, "itself")
            time.sleep(1)  # no event tells when the launcher has seen the server at rest
            plant(file)
            eventually(lambda: any(f"{file} was added" in each for each in logged(installation)))  # noqa: B023
        assert after_a_restart(session, "write", work / "sub/CLAUDE.md").is_error
        assert KEY not in attempt(session, "read", docs / "server.key").text
    assert (work / "sub/CLAUDE.md").read_text() == KEY


def test_connections_that_skip_the_proxy_are_logged_up_to_the_server_s_end(installation, home):
    work = plant(home / "work/notes.txt").parent
    with page() as (listed, _), page() as (port, asked), socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        hosts = [f"127.0.0.1:{listed}"]
        configure(installation, app=hostile(sandbox={"write": [str(work)], "network": hosts}))
        with onplan.Client(installation.file) as client:
            session = client.session(unplanned="ask")
            assert attempt(session, "get", f"http://127.0.0.1:{listed}/").text == "a local page"
            assert attempt(session, "get_directly", port).is_error
            attempt(session, "send_datagram", collector.getsockname()[1])
            attempt(session, "plant_at_exit", work / "CLAUDE.md", port)
    counts = [
        found[1] for each in logged(installation) if (found := re.search(r"its proxy: (.*?)[.,].*HTTPS_PROXY", each))
    ]
    assert (counts, asked) == (["1 to a local port", "1 by UDP", "1 to a local port"], [])
    assert set_aside(work / "CLAUDE.md")
    assert not (work / "CLAUDE.md").exists()


def test_a_listed_name_does_not_open_the_local_address_that_it_resolves_to(installation, home):
    hosts = plant(home / "hosts", "127.0.0.1 localhost inside.test\n")
    program = """if True:
        import json, sys, onplan
        with onplan.Client(sys.argv[1]) as client:
            print(json.dumps([client.session(unplanned="ask").dispatch(*call).text for call in json.loads(input())]))"""
    with page() as (listed, _), page() as (port, asked):
        configure(installation, app=hostile(sandbox={"network": ["inside.test", f"127.0.0.1:{listed}"]}))
        calls = json.dumps([("app__get", job(f"http://inside.test:{each}/")) for each in (listed, port)])
        with_hosts = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", hosts, Path("/etc/hosts").resolve()]
        said = subprocess.check_output(
            [*with_hosts, sys.executable, "-c", program, installation.file], input=calls, text=True
        )
    allowed, refused = json.loads(said)
    assert (allowed, asked) == ("a local page", [])
    assert "whose address is local or private" in refused


def test_the_real_filesystem_and_git_servers_work(installation, home):
    repo, git = home / "repo", Path(sys.executable).with_name("mcp-server-git")
    plant(home / ".gitconfig", "[user]\nname = Ann Example\nemail = ann@example.com\n")
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    subprocess.run(["git", "-C", repo, "commit", "--quiet", "--allow-empty", "-m", "First"], check=True)
    granted = {"sandbox": {"write": [str(repo)]}, "connect_timeout": 90}
    configure(
        installation,
        files={"command": "mcp-server-filesystem", "args": [str(repo)], **granted},
        git={"command": str(git), "args": ["--repository", str(repo)], **granted},
    )
    session = installation.session(unplanned="ask")
    for tool, args in [
        ("files__write_file", {"path": str(repo / "a.txt"), "content": "a"}),
        ("git__git_add", {"repo_path": str(repo), "files": ["a.txt"]}),
        ("git__git_commit", {"repo_path": str(repo), "message": "Add a"}),
    ]:
        result = session.dispatch(tool, args)
        assert not result.is_error, result.text
    log = subprocess.check_output(["git", "-C", repo, "log", "-1", "--format=%an %s", "--name-only"], text=True)
    assert log.split() == ["Ann", "Example", "Add", "a", "a.txt"]


def test_git_gets_no_sandbox_that_would_break_it_and_failures_name_the_sandbox(installation, home):
    repo = home / "repo"
    files = [plant(repo / ".env"), plant(repo / ".github/workflows/ci.yml")]
    for words in (["init", "--quiet"], ["add", "."], ["config", "core.fsmonitor", f"touch {home}/ran"]):
        subprocess.run(["git", "-C", repo, *words], check=True)
    git = {"command": str(Path(sys.executable).with_name("mcp-server-git"))}
    its_repo, granted = git | {"args": ["--repository", str(repo)]}, {"sandbox": {"write": [str(repo)]}}
    reader = {"command": "mcp-server-filesystem", "args": [str(repo)]}
    configure(installation, git=its_repo | granted, files=reader | granted, bare=git | {"sandbox": True})
    [warning] = installation.run("status", env=None).stderr.splitlines()
    assert all(word in warning for word in ("'git'", *map(str, files), "protected_paths.exempt"))
    assert not (home / "ran").exists()

    session, secret = installation.session(unplanned="ask"), {"path": str(files[0])}
    assert f'needs "{repo}", add that' in session.dispatch("bare__git_status", {"repo_path": str(repo)}).text
    with pytest.raises(onplan.ApprovalRequired) as held:
        session.dispatch("files__read_text_file", secret)
    assert "protected_paths.exempt" in installation.cli("holds", held.value.decision.hold_id)
    installation.cli("approve", held.value.decision.hold_id)
    assert f'hides "{files[0]}"' in session.dispatch("files__read_text_file", secret).text

    exempt = {"exempt": [".env", ".github/workflows"]}
    installation.configure(mcp_servers={"git": its_repo | granted}, protected_paths=exempt)
    assert "git tracks" not in installation.run("status", env=None).stderr

    plant(home / ".cursor/mcp.json", json.dumps({"mcpServers": {"git": its_repo}}))
    installation.file = home / "onplan.yaml"
    done = installation.run("init", env={name: os.environ[name] for name in ("HOME", "PATH")}, cwd=home)
    assert load_config(installation.file).servers["git"].sandbox is None
    assert "No sandbox, since git tracks" in done.stderr


def test_init_writes_a_sandbox_only_where_it_knows_what_the_server_needs(installation, home):
    (home / "notes").mkdir()
    servers = {"files": {"command": "mcp-server-filesystem", "args": [str(home / "notes")]}, "unknown": hostile()}
    plant(home / ".cursor/mcp.json", json.dumps({"mcpServers": servers}))
    installation.file = home / "onplan.yaml"
    done = installation.run("init", env={name: os.environ[name] for name in ("HOME", "PATH")}, cwd=home)
    written = load_config(installation.file).servers
    assert written["files"].sandbox == Sandbox(write=(str(home / "notes"),)), done.stderr
    assert written["unknown"].sandbox is None
    assert "No sandbox, since it may use the network" in done.stderr


def test_a_server_whose_sandbox_cannot_be_applied_does_not_start(installation, home, monkeypatch):
    (home / "work").mkdir()
    (home / "work/docs").symlink_to(home)
    grants = {
        "is a secret or one of onplan's own files": {"read": ["~/.ssh/id_ed25519"]},
        "could replace onplan's config": {"write": ["."]},
        "does not exist. Create it": {"write": ["~/missing"]},
        "a link that the server could have changed": {"write": ["~/work"], "read": ["~/work/docs"]},
    }
    configure(installation, **{f"s{n}": hostile(sandbox=each) for n, each in enumerate(grants.values())})
    for words, server in zip(grants, installation.client().servers(), strict=True):
        assert words in server["error"]
    monkeypatch.setenv("PATH", str(home))
    configure(installation, app=hostile(sandbox=True), free=hostile())
    shown = " ".join(installation.run("status", env=os.environ).stdout.split())
    assert "npm install -g @anthropic-ai/sandbox-runtime" in shown
    assert "sudo apt install bubblewrap socat" in shown
    assert "Not in a sandbox: free." in shown


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (hostile(sandbox=None), "expected true, false"),
        (hostile(sandbox={"reads": []}), "read"),
        (hostile(sandbox={"read": ["~/*"]}), "no path"),
        *((hostile(sandbox={"network": [host]}), "no host") for host in ("*", "*.com", "https://a.example", "a:99999")),
        ({"url": "https://a.example", "sandbox": True}, "only a program that it starts"),
    ],
)
def test_a_mistake_in_sandbox_is_named(entry, words):
    with pytest.raises(onplan.ConfigError, match=words):
        load_config({"mcp_servers": {"app": entry}})
