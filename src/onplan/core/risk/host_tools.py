"""A host's built-in tools, under the names that rules and plans use for every host."""

from onplan.core.call import Call, Risk
from onplan.core.jsonvalue import JsonObject

GROUP = "host"
READ, EDIT, SHELL, FETCH, SEARCH = (f"{GROUP}__{name}" for name in ("read", "edit", "shell", "fetch", "search"))
SANDBOXED = "sandboxed"
"""The argument that the hook adds to a command which it knows to run in the host's sandbox."""
SANDBOXED_WITH_HOSTS = "sandboxed_with_hosts"
"""The argument that the hook adds in its place, where the call also asks the sandbox to open some hosts."""
PLAIN_COMMAND_ARGUMENTS = frozenset(["command", "cwd", SANDBOXED])
"""Any other argument of a command may ask for more access, as `dangerouslyDisableSandbox` does."""
ESCALATED = "escalated"
"""The argument of a command for which Codex wants more access than its sandbox gives."""
TARGETS = {"edit": ("paths",)}
"""The rest of an edit is its text, and what onplan has worked out from its paths."""
SANDBOX_RULE = "host:sandboxed"
RISKS: dict[str, Risk] = {"read": "read", "fetch": "read", "search": "read"}
DEFAULT_RULES: tuple[JsonObject, ...] = (
    {"id": "host:workspace-edits", "effect": "allow", "tool": EDIT, "args": {"workspace": {"glob": "/*"}}},
    {"id": SANDBOX_RULE, "effect": "allow", "tool": SHELL, "args": {SANDBOXED: True, "command": {"any": True}}},
)


def asks_to_leave_the_sandbox(args: JsonObject) -> bool:
    return any(args.get(name) for name in (ESCALATED, "dangerouslyDisableSandbox"))


def is_uncontained(call: Call) -> bool:
    """Whether the call is a command that does more than read, and whose harm no sandbox bounds."""
    is_command = call.target.name == SHELL and call.target.risk != "read"
    return is_command and (call.discards_work or call.args.get(SANDBOXED) is not True)
