"""One policy rule: how it is written, and which calls it matches."""

import posixpath
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import TypeVar
from urllib.parse import unquote

import msgspec

from onplan.core.call import RISKS, Call, Caller, Kind, Risk, Target
from onplan.core.constraints import wide_keys
from onplan.core.constraints.fields import Fields, Miss
from onplan.core.constraints.strict_keys import Placement, Test, stays_within_glob, strings
from onplan.core.decision import Action
from onplan.core.holds import Requirement
from onplan.core.jsonvalue import Json, JsonObject, digest
from onplan.core.risk import host_tools
from onplan.core.rules.condition import Condition
from onplan.core.text.names import require_single_names
from onplan.core.text.wording import did_you_mean, quoted, unknown_key
from onplan.core.values.context import ValueContext
from onplan.core.values.globs import alternatives

_KINDS: tuple[Kind, ...] = ("tool", "resource", "prompt")
_TRAITS: dict[str, Callable[[Target, Caller], Iterable[str | None]]] = {
    "label": lambda target, _: target.labels,
    "environment": lambda target, _: [target.environment],
    "agent": lambda _, caller: [caller.agent],
    "user": lambda _, caller: [caller.user],
    "group": lambda _, caller: caller.groups,
    "scope": lambda _, caller: caller.scopes,
    "tenant": lambda _, caller: [caller.tenant],
}
_SELECTORS = (*_KINDS, "risk", *_TRAITS)
_APPROVAL_KEYS = ("approvers", "quorum", "self_approval", "on_behalf")
_KEYS = ("id", "effect", "enforce", "message", *_SELECTORS, "after", "args", "unless", "when", "over", *_APPROVAL_KEYS)
_EFFECTS = ("allow", "hold", "block")
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}

T = TypeVar("T")


class Rate(msgspec.Struct, frozen=True):
    calls: int
    seconds: int


class Rule:
    """One checked and compiled rule. It matches a call if it `names` the target and has no `unmet_key`."""

    def __init__(self, written: Json, *, defer_when: bool = False) -> None:
        """Raises ValueError with the key and the fix. With `defer_when`, a bad `when` is Unevaluable instead."""
        if not isinstance(written, dict):
            raise ValueError("a rule is an object, such as {id: no-delete, effect: block, tool: fs__delete}.")
        if problem := unknown_key(written, _KEYS):
            raise ValueError(problem)
        if written.get("effect") not in _EFFECTS:
            raise ValueError(f"`effect` is missing or wrong. {did_you_mean(str(written.get('effect')), _EFFECTS)}")
        self.effect: Action = written["effect"]
        self.written: JsonObject = written
        self.digest = digest(written)
        self.id = _read(written, "id", _text) or f"{self.effect}-{self.digest[:8]}"
        self.is_enforced = _read(written, "enforce", _flag) is not False
        self.message = _read(written, "message", _text)
        self.globs = {key: globs for key in _SELECTORS if (globs := _read(written, key, _globs))}
        self._traits = [key for key in _TRAITS if key in self.globs]
        _read(written, "label", _labels)
        self.after = _read(written, "after", _labels)
        self._risks = _read(written, "risk", _risks)
        # Constraints that stop a call are read widely, and those that admit one strictly.
        stops = self.effect != "allow"
        self._args = _read(written, "args", lambda value: _fields(value, wide=stops))
        self.exact_argument = self._args.loose_exact_argument if self._args else None
        self._unless = _read(written, "unless", lambda value: _fields(value, wide=not stops))
        self._wide_uri = _read(written, "resource", _wide_uri_test) if stops else None
        self.when = _read(written, "when", lambda source: Condition(_text(source), check=not defer_when))
        self.rate = _read(written, "over", read_rate)
        self.requirement = _requirement(written)
        if self.rate and self.effect == "allow":
            raise ValueError("`over` limits calls, so it needs `effect: block` or `effect: hold`.")
        if self.after and self.effect == "allow":  # what a run reads, or a check says, must never allow a call
            raise ValueError("`after` stops calls, so it needs `effect: block` or `effect: hold`.")
        if self.effect == "allow" and self.when and self.reads_run_labels and self.when.reads("run_labels"):
            raise ValueError(
                "`when`: an `allow` rule cannot read `run_labels`, since what a run reads must never allow a call. "
                "To make an exception for a label, add a `hold` or `block` rule with `after`."
            )
        if self.requirement and self.effect != "hold":
            raise ValueError("`approvers`, `quorum`, `self_approval` and `on_behalf` need `effect: hold`.")

    @property
    def stops_a_mentioned_command(self) -> bool:
        """Whether the rule is also tried on each command inside a line. An exception is about the line as a whole."""
        return self.effect != "allow" and self._unless is None and "command" in self.arguments

    @property
    def unconditional(self) -> bool:
        return not (self._args or self._unless or self.when or self.rate or self.after)

    @property
    def reads_run_labels(self) -> bool:
        return bool(self.after or (self.when and self.when.may_read("run_labels")))

    def labels_met(self, run_labels: Iterable[str]) -> list[str]:
        """Those of a run's labels that the rule names, in `after` or in `when`."""
        in_when = self.when.run_labels if self.when and run_labels else ()
        return sorted(label for label in run_labels if self._is_after(label) or label in in_when)

    def awaits_label(self, run_labels: Iterable[str]) -> bool:
        """The rule has an `after`, and the run has none of its labels."""
        return bool(self.after) and not any(map(self._is_after, run_labels))

    def _is_after(self, label: str) -> bool:
        return any(label == glob or fnmatchcase(label, glob) for glob in self.after or ())

    @property
    def arguments(self) -> list[str]:
        constrained = [name for fields in (self._args, self._unless) if fields for name in fields.by_name]
        return list(dict.fromkeys([*constrained, *(self.when.arguments if self.when else ())]))

    def names(self, kind: Kind, name: str, context: ValueContext | None = None) -> bool:
        """Whether the rule is about this target, as one that names none is. `context` resolves a URI's symlinks."""
        if kind == "sampling":  # only a person reviews it
            return False
        if kind not in self.globs:
            return not any(other in self.globs for other in _KINDS)
        return self._names_uri(name, context or ValueContext()) if kind == "resource" else self._selects(kind, [name])

    def _names_uri(self, uri: str, context: ValueContext) -> bool:
        spellings = {uri, context.once(plain_uri, uri)}
        if self._wide_uri:
            return self._selects("resource", spellings) or self._wide_uri(uri, context) is not False
        globs = self.globs["resource"]
        return "*" in globs or all(
            any(fnmatchcase(each, glob) and stays_within_glob(each, glob, "path", context) for glob in globs)
            for each in spellings
        )

    def agrees(self, readings: Iterable[bool]) -> bool:
        """Whether the rule matches a call with several readings. An `allow` rule must match all, and another any."""
        return all(readings) if self.effect == "allow" else any(readings)

    def unmet_selector(self, target: Target, caller: Caller, risk: Risk) -> str | None:
        """The first key that the target or the caller does not meet. Arguments play no part."""
        if self._risks is not None and risk not in self._risks:
            return "risk"
        for key in self._traits:
            if not self._selects(key, _TRAITS[key](target, caller)):
                return key
        return None

    def unmet_key(
        self, call: Call, caller: Caller, risk: Risk, exposed: bool, run_labels: frozenset[str]
    ) -> str | None:
        """The first key that the call does not meet, leaving `over` and the name aside. Raises Unevaluable."""
        if key := self.unmet_selector(call.target, caller, risk):
            return key
        if self.awaits_label(run_labels):
            return "after"
        miss = self.miss("args", call)
        if miss and (miss.certain or self.effect == "allow"):
            return "args"
        if self._unless:
            miss = self.miss("unless", call)
            # Doubt about the exception keeps a block or hold in force, and an allow out of force.
            if miss is None or (self.effect == "allow" and not miss.certain):
                return "unless"
        if self.when and self.effect == "allow" and call.context.command_line and "command" in self.when.arguments:
            return "when"  # as a pattern does, it judges each command of the line by itself
        if self.when and not self.when.is_true(
            call.args, lambda: _facts(call.target, caller, risk, exposed, run_labels)
        ):
            return "when"
        return None

    def miss(self, key: str, call: Call) -> Miss | None:
        """Why the call does not meet the constraints under `args` or `unless`."""
        if key == "args" and self.effect == "allow" and call.target.name == host_tools.SHELL and self.arguments:
            for name in sorted(call.args.keys() - host_tools.PLAIN_COMMAND_ARGUMENTS - set(self.arguments)):
                return Miss(name, "may ask for more access, and the rule does not name it")
        fields = self._args if key == "args" else self._unless
        return fields.miss(call.args, "", lambda name: self._may_have(call, name), call.context) if fields else None

    def _selects(self, key: str, values: Iterable[str | None]) -> bool:
        return any(value is not None and fnmatchcase(value, glob) for value in values for glob in self.globs[key])

    def _may_have(self, call: Call, argument: str) -> bool:
        if call.target.schema:
            return call.target.schema.may_have(argument)
        # With no schema, a rule that spells out the tool's name is the only sign that it has the argument.
        return call.target.name in self.globs.get(call.target.kind, ())


def _facts(target: Target, caller: Caller, risk: Risk, exposed: bool, run_labels: frozenset[str]) -> JsonObject:
    return {
        **{kind: target.name if kind == target.kind else "" for kind in _KINDS},
        "server": target.server or "",
        "risk": risk,
        "labels": list(target.labels),
        "environment": target.environment or "",
        "exposed": exposed,
        "run_labels": sorted(run_labels),
        "agent": caller.agent,
        "user": caller.user or "",
        "tenant": caller.tenant or "",
        "groups": list(caller.groups),
        "scopes": list(caller.scopes),
    }


def plain_uri(uri: str) -> str:
    """The URI as a server that decodes it and resolves `..` would read it."""
    parts = re.fullmatch(r"([^:/]+://[^/]*)(/.*)?", unquote(uri), re.DOTALL)
    if parts is None:
        return unquote(uri)
    path = parts[2] and posixpath.normpath("/" + parts[2].lstrip("/")).rstrip("/")
    return parts[1].lower() + (path or "") + ("/" if uri.endswith("/") and parts[2] else "")


def _read(written: JsonObject, key: str, parse: Callable[[Json], T]) -> T | None:
    try:
        return parse(written[key]) if key in written else None
    except ValueError as error:
        raise ValueError(f"`{key}`: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}") from None


def _text(value: Json) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("takes text; put it in quotes")
    return value


def _flag(value: Json) -> bool:
    if not isinstance(value, bool):
        raise ValueError("takes true or false, without quotes")
    return value


def _globs(value: Json) -> list[str]:
    """`fs__{read,write}` is two patterns. A URI template's braces are part of its name, so a URI is kept too."""
    found = ([glob, *alternatives(glob)] if ":" in glob else alternatives(glob) for glob in strings(value))
    return list(dict.fromkeys(glob for some in found for glob in some))


def _labels(value: Json) -> list[str]:
    require_single_names(label for glob in strings(value) for label in alternatives(glob))
    return _globs(value)


def _wide_uri_test(value: Json) -> Test:
    # In the role of prose, a URI is neither a list nor a path that starts at a working folder.
    return wide_keys.BUILDERS["glob"](value, Placement("prose", in_step=False))


def _fields(value: Json, *, wide: bool) -> Fields:
    if value == {}:
        raise ValueError("names no argument. Name one, or remove the key")
    return Fields(value, in_step=False, wide=wide)


def _risks(value: Json) -> set[Risk]:
    risks: set[Risk] = set()
    for glob in _globs(value):
        named = [risk for risk in RISKS if fnmatchcase(risk, glob)]
        if not named:
            raise ValueError(f"{quoted(glob)} is not a risk. {did_you_mean(glob, RISKS)}")
        risks.update(named)
    return risks | {"destructive"} if "write" in risks else risks


def read_rate(value: Json) -> Rate:
    match = re.fullmatch(rf"\s*([1-9][0-9]{{0,8}})\s*/\s*({'|'.join(_PERIODS)})\s*", str(value))
    if match is None:
        raise ValueError(f"takes a rate such as 600/minute, per {', '.join(_PERIODS)}")
    return Rate(int(match[1]), _PERIODS[match[2]])


def _requirement(written: JsonObject) -> Requirement | None:
    approvers, quorum = _read(written, "approvers", strings), _read(written, "quorum", _quorum)
    self_approval = _read(written, "self_approval", _flag) is not False
    on_behalf = _read(written, "on_behalf", _flag) is not False
    if approvers or quorum or not (self_approval and on_behalf):
        return Requirement(tuple(approvers or ()), quorum or 1, self_approval, on_behalf)
    return None


def _quorum(value: Json) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("takes a number of people, from 1 up")
    return value
