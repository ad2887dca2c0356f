"""A hold as a Slack message.

An agent chose much of a hold's text. All of it goes into `plain_text` objects, in which Slack reads no mention, link or
markup. A message's own `text` is read as markup, so it has only the bot's words and the hold's id.
"""

import json

_SECTION_CHARS = 3000  # Slack's limit for a section's text
_CALL_SECTIONS = 8
_ENDINGS = {
    "timeout": "Nobody answered in time.",
    "stopped": "Its run was stopped.",
    "replaced": "The agent went on to another plan.",
    "tool_changed": "Its tool has changed.",
    "overtaken": "It was allowed on other grounds.",
}


def description(hold: dict) -> tuple[list[dict], bool]:
    """The blocks that say what would happen, and whether they show all of it. `hold` is from /v1/holds."""
    who = ", ".join(f"{part} {hold[part]}" for part in ("agent", "user", "tenant") if hold[part])
    lines = [hold["summary"]["action"], hold["summary"]["unusual"], f"From: {who}"]
    lines += [target["sentence"] for target in hold["origins"]["targets"]]
    arguments = json.dumps(hold["args"], ensure_ascii=False, indent=2).split("\n")
    call = "\n".join(map(_visible, [hold["tool"], *arguments]))
    parts = [call[start : start + _SECTION_CHARS] for start in range(0, len(call), _SECTION_CHARS)]
    heading = _section("\n".join(map(_visible, filter(None, lines))))
    return [heading, *map(_section, parts[:_CALL_SECTIONS])], len(parts) <= _CALL_SECTIONS and not hold["redacted"]


def waiting(hold: dict, shown: list[dict], is_whole: bool, link: str) -> dict:
    """Nobody approves here what they cannot read here, so a call that is cut or masked has no Approve button."""
    lines = [f"Needs {_need(each)}." for each in hold["requirements"]]
    lines += [f"Approved so far by {_names(each['name'] for each in hold['approvers'])}."] if hold["approvers"] else []
    lines += [] if is_whole else ["Not all of the call is shown here. To approve it, open the console."]
    buttons = [_button("approve", "Approve", value=hold["id"], style="primary")] if is_whole else []
    buttons += [_button("deny", "Deny", value=hold["id"], style="danger"), _button("open", "Console", url=link)]
    state = _section("\n".join([*lines, f"Waits until {hold['expires']}."]))
    blocks = [*shown, state, {"type": "actions", "elements": buttons}]
    return {"text": f"onplan: hold {hold['id']} waits for an answer", "blocks": blocks}


def ended(notice: dict, shown: list[dict]) -> dict:
    """`notice` is the `data` of onplan's webhook."""
    if notice["state"] == "denied":
        ending = f"Denied by {_names([notice['denied_by']])}."
    elif notice["state"] in ("approved", "used"):
        ending = f"Approved by {_names(notice['approvers'])}."
    else:
        ending = _ENDINGS.get(notice.get("ending"), "It no longer waits.")
    return {"text": f"onplan: hold {notice['id']} has ended", "blocks": [*shown, _section(ending)]}


def refusal(why: str) -> dict:
    return {"text": "onplan: your answer was not taken", "blocks": [_section(_visible(why))]}


def _need(need: dict) -> str:
    people = "1 person" if need["quorum"] == 1 else f"{need['quorum']} people"
    among = f" in {' or '.join(need['groups'])}" if need["groups"] else ""
    other = "" if need["self_approval"] else ", other than whoever the agent acts for"
    return f"{people}{among}{other}{'' if need['on_behalf'] else ', answering in the console'}"


def _names(names) -> str:
    return _visible(", ".join(names))


def _visible(line: str) -> str:
    """Spells out line breaks, and the characters that hide or reorder text."""
    return "".join(char if char.isprintable() else f"\\u{ord(char):04x}" for char in line)


def _plain(text: str) -> dict:
    return {"type": "plain_text", "text": text[:_SECTION_CHARS], "emoji": False}


def _section(text: str) -> dict:
    return {"type": "section", "text": _plain(text)}


def _button(action: str, label: str, **fields: str) -> dict:
    return {"type": "button", "action_id": action, "text": _plain(label), **fields}
