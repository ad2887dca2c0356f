"""Whether a decision is so little work that an event loop may make it. The model writes both the plan and the call."""

from onplan.core.decision import Situation
from onplan.core.jsonvalue import JsonObject, encoded

_BRIEF_BYTES = 8192
# The size of the arguments, times that of the steps that are tried on them.
_BRIEF_EFFORT = 1_000_000


def brief_size(args: JsonObject) -> int | None:
    """None for arguments that are too large for a loop."""
    return size if (size := len(encoded(args))) < _BRIEF_BYTES else None


def is_brief(situation: Situation, size: int) -> bool:
    plans, chars = set(), 0
    for plan in (
        situation.presented,
        situation.current,
        situation.backing,
        *situation.ancestors,
        *situation.other_plans,
    ):
        if plan and plan.signed not in plans:
            plans.add(plan.signed)
            chars += plan.signed.chars
    room = _BRIEF_EFFORT // max(size, 100)
    return chars <= room or sum(signed.chars_tried_on(situation.call) for signed in plans) <= room
