"""A user's message, and the key that ties it to its task. The database holds the key, and never the message."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from onplan.protocol.api import EarlierTask

# A run remembers 20 tasks, so it cannot say whether an older message was trusted.
_EARLIER_MESSAGES = 20

Outcome = Literal["planned", "failed", "untrusted"]
"""What became of a message: the planner wrote its task, the planner failed, or the planner was not shown it."""


@dataclass(frozen=True)
class UserMessage:
    text: str
    id: str = ""
    """The framework's id for the message, if the same message can reach a guard twice."""
    has_attachment: bool = False

    def key(self, outcome: Outcome) -> str:
        return f"{self._identity}:{outcome}"

    def has_task(self, tasks: Iterable[EarlierTask]) -> bool:
        return bool(self.id) and any((task.message or "").startswith(f"{self._identity}:") for task in tasks)

    @property
    def _identity(self) -> str:
        return f"{_digest(self.text)}:{_digest(self.id)}"


def is_unplanned(task: EarlierTask) -> bool:
    """Whether the task is the empty one that stands for a message which no planner planned."""
    return (task.message or "").endswith((":failed", ":untrusted"))


def known_to_be_the_users(texts: Iterable[str], tasks: Iterable[EarlierTask]) -> list[str]:
    """Those of the texts that a planner was given before, in the order of their tasks."""
    by_digest = {_digest(text): text for text in texts}
    keys = (task.message.split(":") for task in tasks if task.message)
    return [by_digest[key[0]] for key in keys if key[0] in by_digest and key[-1] != "untrusted"]


def without_the_untrusted(texts: Sequence[str], tasks: Iterable[EarlierTask]) -> list[str]:
    """The last of the texts, without those that the program called `expose()` for."""
    keys = {task.message for task in tasks}
    untrusted = {key.partition(":")[0] for key in keys if key and key.endswith(":untrusted")}
    return [text for text in texts[-_EARLIER_MESSAGES:] if _digest(text) not in untrusted]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
