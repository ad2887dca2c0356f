import json
import re
import subprocess
import sys

import onplan


def test_call_runs_one_call_and_traces_the_wire(installation):
    done = installation.run("call", "app__send", '{"to": "ann"}', "--trace")
    assert (done.returncode, done.stdout) == (0, '{"to": "ann"}\n')
    assert re.search(r'^-> app .*"tools/call"', done.stderr, re.MULTILINE)
    assert re.search(r'^<- app .*"content"', done.stderr, re.MULTILINE)
    assert json.loads(installation.run("call", "app__send", "-", "--json", input="{}").stdout)["content"]


def test_call_is_under_the_rules(installation):
    installation.configure(
        policy=[{"id": "no", "effect": "block", "tool": "app__pay"}, {"effect": "hold", "tool": "app__send"}]
    )
    assert "rule 'no'" in installation.fails("call", "app__pay")
    assert "not valid JSON" in installation.fails("call", "app__send", "{to: ann}")
    assert "Did you mean 'app__send'" in installation.fails("call", "app__sned")
    hold = re.search(r"onplan approve (\w+)", installation.fails("call", "app__send"))[1]
    assert installation.calls() == []
    installation.cli("approve", hold)
    installation.cli("call", "app__send")
    assert "reported an error" in installation.fails(
        "call", "app__echo", '{"result": {"content": [], "isError": true}}'
    )


def test_listings(installation):
    assert re.search(r"app +ready +stdio +2025-11-25 +5 ", installation.cli("status"))
    assert re.search(r"app__read +read +pinned +Does read\.", installation.cli("tools"))
    assert [server["id"] for server in installation.json("status")] == ["app"]
    assert "There is no hold" in installation.fails("deny", "h_0")
    assert "There is no hold 'h_\\udcff'" in installation.fails("deny", "h_\udcff")


def test_hostile_text_stays_text_in_a_terminal(installation):
    hostile = "[bold]x[/bold]\x1b[2J\u202e\u200b\U000e0041\ufe0f\nh_000  approved"
    installation.show(tools=[{"name": "send", "description": hostile, "inputSchema": {}}])
    session = installation.session(exposed=True)
    session.start_plan([{"name": "app__send", "args": {hostile: hostile}}], goal=hostile)
    hold = session.check("app__send", {hostile: hostile}).hold_id
    for words in (["holds", hold], ["tools"], ["audit", "list"]):
        shown = installation.cli(*words)
        assert "[bold]x[/bold]" in shown
        assert "\\u202e\\u200b" in shown
        assert shown.replace("│", "").isascii()
        assert "\x1b" not in shown
        assert "\nh_000" not in shown


def test_piped_records_are_narrow(installation):
    session = installation.session(exposed=True)
    session.check("app__send", {"to": "ann", "body": "word " * 100})
    lines = installation.cli("audit", "list", "--tool", "app__send", "--kind", "decision").splitlines()
    _, row, who, detail, _ = lines
    assert re.match(r"\d+ .* decision +app__send ", row)
    assert who.startswith(" ")
    assert who.endswith(f"in {session.run}")
    assert re.match(r' +args=\{.*"word word ', detail)
    assert all(len(line) <= 130 and line == line.rstrip() for line in lines)


def test_revoke_takes_a_token_or_a_run(installation):
    client = installation.client()
    sessions = [client.session() for _ in range(2)]
    tokens = [session.start_plan([{"tool": "app__read"}]) for session in sessions]
    installation.cli("revoke", tokens[0].id)
    assert sessions[1].check("app__read").allowed
    installation.cli("revoke", sessions[1].run)
    assert [session.check("app__read").reason for session in sessions] == ["token_revoked"] * 2
    assert "No token or run" in installation.fails("revoke", "t_0")


def test_the_config_is_never_taken_from_the_working_folder(installation, monkeypatch):
    def run(*words):
        return subprocess.run([sys.executable, "-m", "onplan", *words], capture_output=True, text=True, check=False)

    monkeypatch.chdir(installation.folder)
    monkeypatch.delenv("ONPLAN_CONFIG")
    monkeypatch.setenv("HOME", str(installation.served))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(installation.served))
    (installation.folder / "onplan.yaml").write_text(installation.file.read_text())
    assert "no such file" in run("status").stderr
    assert "app__read" in run("--config", "onplan.yaml", "tools").stdout
    monkeypatch.setenv("ONPLAN_CONFIG", "onplan.yaml")
    assert "app__read" in run("tools").stdout
    assert run("--version").stdout == f"onplan {onplan.__version__}\n"


def test_help_says_where_to_start_and_gives_each_command_one_line_under_its_job(installation, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    top, _options, *jobs = installation.cli("--help").split("╭─ ")
    assert "Start with `onplan demo`" in top
    assert re.match(r"Get started .*\n│ demo ", jobs[0])
    assert [job for job in jobs if job.startswith("Commands") or "\n│  " in job] == []


def test_diff_gives_no_all_clear_for_a_server_that_is_down(installation):
    assert "not compared: app" in installation.configure(app={"command": "no-such-program"}).fails("tools", "diff")


def test_a_stopped_run_can_do_nothing_until_it_is_let_go_on(installation):
    session = installation.configure(policy=[{"effect": "allow"}], enforce=False).session(unplanned="ask")
    installation.cli("stop", session.run)
    session.start_plan([{"tool": "app__read"}])
    assert [session.check(tool).reason for tool in ("app__read", "app__send")] == ["token_revoked"] * 2
    installation.cli("stop", session.run, "--undo")
    assert session.check("app__read").allowed
