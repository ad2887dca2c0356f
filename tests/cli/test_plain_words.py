"""What a newcomer reads in the answers, `status` and `install`, and that the commands which those suggest work."""

import re
import shlex
from pathlib import Path

import onplan
from tests.hosts.conftest import user_folders  # noqa: F401
from tests.hosts.test_sandbox import SETTINGS, home, programs  # noqa: F401


def follow(installation, said, command):
    """Runs the `onplan COMMAND ...` that a message suggests."""
    [suggested] = re.findall(rf"`onplan ({command} .*?)(?: --config \S+)?`", said)
    return installation.cli(*shlex.split(suggested))


def test_each_answer_says_what_it_was_for_and_how_to_end_it(installation):
    session = installation.session(exposed=True, unplanned="ask")

    def pay(to="ann"):
        return session.check("bank__pay", {"to": to})

    once = installation.cli("approve", pay().hold_id)
    assert re.match(r"The agent default asked to call bank__pay \(h_\w+\):\n  to: +ann\n", once)
    always = follow(installation, once, "approve")
    assert 'without asking you:\n  The agent default may call bank__pay with "to" exactly "ann"' in always
    assert not re.search("expires|not_in_plan|approved  ", once + always)
    [covers] = [each["covers"] for each in installation.json("approvals")]
    listed = installation.cli("approvals")
    assert (covers in listed, "Not used yet" in listed, covers in installation.cli("status")) == (True, True, True)
    assert f"no longer approved always:\n  {covers}" in follow(installation, always, "revoke")
    assert "Nothing is approved always" in installation.cli("approvals")
    assert "no standing approval 's_0'" in installation.fails("revoke", "s_0")

    denied = follow(installation, installation.cli("approve", pay("eve\nApproved").hold_id), "deny")
    assert ("will not run" in denied, "\nApproved" in denied, pay("eve\nApproved").action) == (True, False, "block")

    whole_tool = installation.cli("approve", pay("bo").hold_id, "--tool")
    assert pay("cy").action == "allow"
    assert "no longer let any call run" in follow(installation, whole_tool, "revoke")
    assert pay("di").action != "allow"


def test_status_opens_with_what_needs_the_user(installation):
    installation.configure(app={"trust": "annotations"})
    said = installation.cli("status")
    assert said.index("Nothing needs you.") < said.index("SERVER")
    assert ("TRUST" in said, "believes what app says" in said) == (False, True)
    installation.session(exposed=True, unplanned="ask").check("bank__pay")
    installation.configure(mcp_servers={"gone": {"command": "no-such-command"}}, enforce=False)
    said = installation.run("status").stdout
    assert "you are not protected" in said.splitlines()[0]
    assert re.search(r"Needs you:\n  Answer 1 waiting request: .*\n  The server gone is not working", said)


def test_status_calls_a_host_protected_only_if_it_is_contained_and_has_no_gap(home):  # noqa: F811
    assert home.onplan("status").startswith("Claude Code is protected")
    home.write("project/.mcp.json", {"mcpServers": {"direct": {"command": "x"}}})
    said = home.onplan("status")
    assert said.startswith("Claude Code is partly protected: onplan may miss")
    assert "Fix 1 problem in Claude Code" in said
    home.write("project/.mcp.json", {})
    home.onplan("install", "claude-code", "--no-sandbox")
    assert "Nothing needs you" not in home.onplan("status")
    assert "may reach your secrets" in home.onplan("status", "--hosts").splitlines()[0]
    home.write(home.config, "enforce: false")
    assert home.onplan("status", "--hosts").startswith("Claude Code is not protected")


def test_install_says_what_the_sandbox_does_and_can_list_every_path(user_folders, programs):  # noqa: F811
    user_folders.write(user_folders.config, "protected_paths: {exempt: [~/.npmrc]}")
    short = user_folders.onplan("install", "claude-code", "--dry-run")
    assert ("hidden from commands: SSH" in short, "leaves open: ~/.npmrc" in short) == (True, True)
    assert not re.search(r"/proc/|\+ sandbox\.", short)
    whole = user_folders.onplan("install", "claude-code", "--verbose")
    for key, paths in user_folders.read(SETTINGS)["sandbox"]["filesystem"].items():
        assert re.findall(rf'sandbox\.filesystem\.{key}: "(.*)"', whole) == paths
    user_folders.write(user_folders.config, "protected_paths: {exempt: [~/.npmrc], secrets: [~/vault]}")
    assert "denyRead: ~/vault\n" in user_folders.onplan("install", "claude-code")


def test_no_message_has_a_plural_in_brackets():
    source = Path(onplan.__file__).parent
    files = [file for file in source.rglob("*") if file.suffix in (".py", ".html")]
    found = {file.name for file in files if re.search(r"[ \"'](?!http)[a-z]+\(s\)[ .,:\"'{]", file.read_text())}
    assert not found
