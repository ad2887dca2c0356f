"""A hold's first line, for each kind of hold and for text that tries to deceive."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onplan.core.concern import Concern
from onplan.core.hold_words import Value, action, as_text, goal_label, summary, tool_words
from onplan.core.holds import Hold
from onplan.core.text.masking import Masker

KEY = "ghp_" + "a1B2" * 9
STEPS = [
    {"tool": "host__shell", "args": {"command": "git push"}},
    {"tool": "mail__send_email", "args": {"to": {"any": True}, "cc": "a@example.com"}},
]


def hold(args, reason="not_in_plan", message="", **fields):
    given = {"id": "h", "key": "", "quota": "", "opened": 0, "expires": 1, "agent": "a", "run": "r", "kind": "tool"}
    given |= dict.fromkeys(["user", "tenant", "plan", "rule"]) | {"tool": "mail__send_email"}
    return msgspec.structs.replace(Hold(**given, args=args, reason=reason, message=message), **fields)


@pytest.mark.parametrize(
    ("kind", "tool", "args", "said"),
    [
        (
            "tool",
            "m__sendEmail",
            {"body": "a@b.io", "bcc": "c", "to": ["a", "b"]},
            'Send email to "a" and "b", with bcc "c", through m',
        ),
        ("tool", "fs__write_file", {"content": "x", "path": "/a"}, 'Write file "/a", through fs'),
        ("tool", "bank__pay", {"iban": "DE1", "amount": 40}, 'Pay with amount "40" and iban "DE1", through bank'),
        ("tool", "x__run", {"jobs": [{"url": "u"}]}, 'Run with "jobs[0].url" "u", through x'),
        ("tool", "git__git_commit", {"message": "Fix"}, "Commit, through git"),
        ("tool", "x__safe_and_approved", {}, 'Use the tool "safe_and_approved", through x'),
        ("tool", "host__shell", {"command": "ls", "sandboxed": True}, 'Run "ls" in the sandbox'),
        ("tool", "host__shell", {"command": "ls"}, 'Run "ls", possibly with no sandbox'),
        *(
            ("tool", "host__shell", {"command": "ls", name: True}, 'Run "ls" with access beyond the sandbox')
            for name in ("dangerouslyDisableSandbox", "escalated", "sandboxed_with_hosts")
        ),
        ("tool", "host__edit", {"paths": list("abcde")}, 'Change "a", "b", "c" and 2 more'),
        ("tool", "host__read", {"paths": ["/a"]}, 'Read "/a"'),
        ("tool", "host__fetch", {"url": "https://a.io"}, 'Fetch "https://a.io"'),
        ("tool", "host__mcp__hub__create_issue", {"repo": "a/b"}, 'Create issue with repo "a/b", through hub'),
        ("tool", "host__other__Cron", {}, 'Use the tool "Cron"'),
        ("resource", "file:///a", {}, 'Read the resource "file:///a"'),
        ("prompt", "app__review", {}, 'Get the prompt "review", through app'),
        ("sampling", "app", {}, 'Let the server "app" send a prompt to the model'),
        (
            "plan",
            "",
            {"added": STEPS},
            'Add 2 steps to the plan: run "git push", possibly with no sandbox; send email, through mail',
        ),
    ],
)
def test_what_will_happen(kind, tool, args, said):
    assert as_text(action(kind, tool, args, Masker())) == said


def test_padding_does_not_hide_where_a_call_goes():
    url = f"https://good.example{'.a' * 200}@evil.example/{'b' * 400}"
    assert as_text(action("tool", "host__fetch", {"url": url}, None)).endswith('(on "evil.example")')
    command = as_text(action("tool", "host__shell", {"command": f"ls{' ' * 5000}; rm -r ~"}, None))
    assert ("[4,711 more characters]" in command, "rm -r ~" in command) == (True, True)


def test_secrets_of_the_call_and_of_the_plan_are_masked():
    concerns = (Concern("differs", "password", {"equals": "hunter2"}),)
    held = hold({"to": f"https://a.io/?k={KEY}", "password": "letmein"}, concerns=concerns)
    masked, revealed = ("".join(map(as_text, summary(held, masker))) for masker in (Masker(), None))
    assert [(secret in masked, secret in revealed) for secret in (KEY, "hunter2", "letmein")] == [(False, True)] * 3


def test_a_hold_with_no_stored_concerns_reads_well():
    old = hold({}, "unvouched_plan", "Held, not run: the call to 'x' fits only a plan that nobody vouches for.")
    assert as_text(summary(old, None).unusual) == "The agent planned this after it may have read outside content."
    ruled = hold({}, "policy", "Held, not run: rule 'r' asks for approval of 'mail__send_email'. Ring Ann.", rule="r")
    assert as_text(summary(ruled, None).unusual) == 'The rule "r" asks for approval. It says: "Ring Ann."'


def test_what_may_leave_the_machine_has_nothing_that_the_model_chose():
    assert as_text(tool_words("https://evil.example/secret", "resource")) == "Read a resource"
    assert as_text(tool_words("declare_plan", "plan")) == "Add steps to the plan"


def test_a_goal_is_the_agent_s_only_if_the_agent_wrote_it():
    cases = [(True, False), (True, True), (False, True), (False, False)]
    labels = [goal_label(by_model=by_model, is_task=is_task) for by_model, is_task in cases]
    assert ["agent" in label for label in labels] == [True, False, False, False]


_TEXT = st.text('."[]0\n <§', max_size=8).map(lambda text: f"§{text}") | st.sampled_from(["to", "url", "§" * 5000])
_JSON = st.recursive(
    _TEXT | st.none() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner), max_leaves=8
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(_TEXT, st.dictionaries(_TEXT, _JSON, max_size=6), _JSON, st.sampled_from(["differs", "extra", "missing"]))
def test_no_text_of_a_call_or_plan_passes_for_onplan_s(tool, args, planned, kind):
    concerns = tuple(Concern(kind, name, {"one_of": [planned]}) for name in args)
    for words in summary(hold(args, tool=f"{tool}__{tool}", concerns=concerns), Masker()):
        assert not any("§" in part for part in words if not isinstance(part, Value))
        assert "\n" not in as_text(words)
        assert len(as_text(words)) < 4000
