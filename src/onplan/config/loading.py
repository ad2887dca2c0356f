"""`load_config`: reads a file or a dict, expands its variables, and checks each part."""

import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from onplan.config.files import read_file
from onplan.config.host_files import SERVER_KEYS, flavour_of, without_unrelated_keys
from onplan.config.locations import default_config_file, default_state_dir, expanded
from onplan.config.model import CheckConfig, Config, NoticeTarget, Settings, ToolsLock
from onplan.config.named_files import Named, NamedFiles
from onplan.config.oidc import require_chosen_user_claim
from onplan.config.placeholders import as_glob
from onplan.config.problems import Problem, build, join, mapping, single_names
from onplan.config.secret_values import secrets_of
from onplan.config.server_list import ServerList, texts_at
from onplan.config.servers import read_local_tools
from onplan.config.variables import UnsetVariable, Variables, read_env_file
from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import BadJson, Json, JsonObject, snapshot
from onplan.core.limits import MAX_CONFIG_BYTES, MIB
from onplan.core.risk.host_tools import DEFAULT_RULES
from onplan.core.rules.policy import Policy
from onplan.core.rules.rule import Rule, read_rate
from onplan.core.text.masking import Masker
from onplan.core.text.wording import quoted, unknown_key
from onplan.core.values.addresses import url_host

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

_KEYS = (
    *SERVER_KEYS,
    "local_tools",
    "policy",
    "include",
    "tools_lock",
    "notify",
    "checks",
    "env_file",
    "state_dir",
    "database_url",
    *Settings.__struct_fields__,
)
# The keys that only a listening gateway needs, and those that say where the state is.
_LISTENING_KEYS = ("auth", "allowed_hosts", "allowed_origins", "console_url", "metrics", "rate_limit", "max_owners")
_STATE_KEYS = ("database_url", "database_pool", "state_dir", "audit_retention_days", "keep_finished_days")
_EMPTY = (
    "it is empty, or has only comments. If it is being saved, try again; otherwise restore it. "
    "For a config with no rules, write an empty `policy` list."
)
_PATTERNS = (
    "Write ~/PATH, /PATH, or a name such as *.token for any folder. The only wildcards are *, ** and ?, "
    "and no part may be . or .."
)


def load_config(
    source: ConfigSource,
    *,
    offline: bool = False,
    stateless: bool = False,
    host: str | None = None,
    defer_when: bool = False,
    with_lock: bool = True,
    named: NamedFiles | None = None,
) -> Config:
    """Reads a config from a path, a dict or the default file. Raises ConfigError.

    - `offline`: no server will be reached, so variables that only a connection needs may be unset. A hook is offline.
    - `stateless`: no database will be opened, so its variables may be unset too.
    - `host`: servers that are only for other hosts or folders are left out.
    - `defer_when`: a rule's `when` is compiled only for a call that needs it, and a bad one blocks that call.
    - `with_lock`: the file that `tools_lock` names is read, unless `offline`.
    - `named`: notes the other files that are read, so that the caller learns of them even if one is broken.
    """
    file, named = None, named or NamedFiles()
    try:
        if isinstance(source, Mapping):
            return _read(dict(source), None, offline, stateless, host, defer_when, with_lock, named)
        if not isinstance(source, str | os.PathLike | None):
            raise Problem("", f"expected a path or a dict, got {type(source).__name__}. Pass one of those.")
        file = expanded(default_config_file() if source is None else source).absolute()
        if (written := read_file(file)) is None:  # more likely half saved or lost than meant to have no rules
            raise Problem("", _EMPTY)
        return _read(mapping(written, ""), file, offline, stateless, host, defer_when, with_lock, named)
    except Problem as problem:
        raise ConfigError(f"{file or 'The config'}: {problem}") from None


def load_draft(file: Path, present: Config, *, added: bool) -> Config:
    """A config to replay. A file with only a `policy` replaces the `present` rules, or is `added` to them."""
    if not (file.is_file() and file.stat().st_size):
        raise ConfigError(f"{file} is missing or empty. Name a file with a `policy`; `policy: []` has no rules.")
    draft = load_config(file, offline=True, stateless=True)
    only_rules = not (draft.servers or draft.local_tools)
    rules = [*present.policy.rules, *draft.policy.rules]
    try:
        policy = Policy(rules, present.policy.defaults) if added else draft.policy
    except ValueError as error:
        raise ConfigError(f"{file}, added to the config: {error}") from None
    return replace(present if only_rules else draft, policy=policy)


def _read(
    written: JsonObject,
    file: Path | None,
    offline: bool,
    stateless: bool,
    host: str | None,
    defer_when: bool,
    with_lock: bool,
    named: NamedFiles,
) -> Config:
    # A file's bound leaves room for honest use of YAML aliases, and stops one that doubles itself.
    max_bytes = MIB + 20 * file.stat().st_size if file else MAX_CONFIG_BYTES
    flavour = flavour_of(written, file)
    try:
        document = snapshot(without_unrelated_keys(written, _KEYS) if flavour else written, max_bytes)
    except BadJson as error:
        fix = "Use only text, numbers, true, false, lists and maps, with text for keys."
        raise Problem("", f"{error}. {fix}") from None
    if problem := unknown_key(document, _KEYS):
        raise Problem("", problem)

    folder = file.parent if file else Path.cwd()
    variables = Variables(folder)
    env_files = texts_at(document.pop("env_file", None), "env_file")
    for name in [".env", *env_files] if flavour == "hermes" and (folder / ".env").exists() else env_files:
        with _unless_unset(offline):
            variables.fallbacks |= read_env_file(folder / expanded(name), "env_file")
    listed = ServerList(file=file, folder=folder, flavour=flavour, variables=variables, offline=offline, host=host)
    servers = listed.read(document)
    notify: tuple[NoticeTarget, ...] = ()
    if (entries := document.pop("notify", None)) is not None:
        from onplan.config.notify import read_targets, secrets_of_target  # a hook starts anew for each call

        with _unless_unset(offline):
            notify = read_targets(variables.expand(entries, "notify"))
        variables.secrets.update(*map(secrets_of_target, notify))
    checks: tuple[CheckConfig, ...] = ()
    if (entries := document.pop("checks", None)) is not None:
        from onplan.config.checks import read_checks

        checks = read_checks(entries, variables, offline=offline)
    rest = {}
    for key, value in document.items():
        if key not in SERVER_KEYS:
            with _unless_unset((offline and key in _LISTENING_KEYS) or (stateless and key in _STATE_KEYS)):
                rest[key] = variables.expand(value, key)
    groups = mapping(rest.pop("local_tools", None), "local_tools")
    for name in servers.keys() & groups.keys():
        raise Problem(join("local_tools", name), "an MCP server has the same name. Rename one of them.")
    state_dir, rules = rest.pop("state_dir", None), rest.pop("policy", None)
    database_url = _database_url(rest.pop("database_url", None))
    include, lock = rest.pop("include", None), rest.pop("tools_lock", None)
    settings = _settings(rest)
    by_file: dict[Path | None, list[Rule]] = {None: _rules(rules, defer_when)}
    if include is not None:
        from onplan.config.includes import Includes, naming

        for included in Includes(file, folder, variables, named).read(include):
            with naming(included.file):
                by_file[included.file] = _rules(included.policy, defer_when)
    policy = _policy(by_file, defaults=settings.default_rules)
    require_chosen_user_claim(settings.auth.oidc, rest, policy.rules)
    return Config(
        file=file,
        state_dir=_state_dir(state_dir, folder),
        policy=policy,
        settings=settings,
        servers=servers,
        local_tools={name: read_local_tools(group, join("local_tools", name)) for name, group in groups.items()},
        masker=Masker(variables.secrets.union(*map(secrets_of, servers.values()))),
        notify=notify,
        checks=checks,
        database_url=database_url,
        env_files=tuple(map(as_glob, [*(str(folder / expanded(name)) for name in env_files), *listed.env_files])),
        host=host,
        left_out=listed.left_out,
        tools_lock=_tools_lock(lock, folder, named, read=with_lock and not offline)
        if "tools_lock" in document
        else None,
        included_files=tuple(filter(None, by_file)),
        rule_files={rule.id: source for source, rules in by_file.items() if source for rule in rules},
        named_files=named,
    )


def _unless_unset(may_be: bool) -> AbstractContextManager[None]:
    return suppress(UnsetVariable) if may_be else nullcontext()


def _database_url(written: Json) -> str | None:
    if written and not (isinstance(written, str) and written.startswith(("postgresql://", "postgres://"))):
        raise Problem("database_url", "expected a URL such as postgresql://USER:PASSWORD@HOST/NAME.")
    return written or None


def _state_dir(written: Json, folder: Path) -> Path:
    if written is None:
        return default_state_dir()
    if not isinstance(written, str) or not written:
        raise Problem("state_dir", "expected the path of a folder, such as ./state.")
    return Path(os.path.normpath(folder / expanded(written)))


def _settings(written: JsonObject) -> Settings:
    settings = build(Settings, written, "")
    single_names(settings.observe, "observe")
    rest = settings.tool_name.replace("{tool}", "", 1).replace("{server}", "", 1)
    if "{tool}" not in settings.tool_name or "{" in rest or "}" in rest:
        raise Problem("tool_name", 'it takes {tool} once and {server} at most once, as in "{server}__{tool}".')
    try:
        read_rate(settings.rate_limit)
    except ValueError as error:
        raise Problem("rate_limit", f"it {error}.") from None
    if settings.console_url and (url_host(settings.console_url) is None or re.search(r"[\s?#]", settings.console_url)):
        raise Problem("console_url", "expected a URL such as https://onplan.example.com, with no user, `?` or `#`.")
    for key in settings.protected_paths.__struct_fields__:
        for pattern in getattr(settings.protected_paths, key):
            if not pattern.strip("/") or re.search(r"^~(?!/)|(?:^|/)\.\.?(?:/|$)|[\[{\\\n\0]", pattern):
                raise Problem(join("protected_paths", key), f"{pattern!r} is no pattern. {_PATTERNS}")
    return settings


def _tools_lock(written: Json, folder: Path, named: NamedFiles, *, read: bool) -> ToolsLock:
    if not isinstance(written, str) or not written or "\0" in written:
        raise Problem("tools_lock", "expected the path of a file, such as onplan.lock.json.")
    named.note(Named(file := Path(os.path.normpath(folder / expanded(written)))))
    if not read:
        return ToolsLock(file, None)
    from onplan.config.lock_file import read_lock

    return ToolsLock(file, read_lock(file))


def _rules(written: Json, defer_when: bool) -> list[Rule]:
    if not isinstance(written, list | None):
        raise Problem("policy", "expected a list of rules. Start each rule with a dash.")
    rules = []
    for index, rule in enumerate(written or ()):
        try:
            rules.append(Rule(rule, defer_when=defer_when))
        except ValueError as error:
            named = f" ({rule['id']})" if isinstance(rule, dict) and "id" in rule else ""
            raise Problem(f"policy[{index}]{named}", str(error)) from None
    return rules


def _policy(by_file: dict[Path | None, list[Rule]], *, defaults: bool) -> Policy:
    """The key None has the config's own rules."""
    own = [Rule(rule) for rule in DEFAULT_RULES if defaults]
    places = dict.fromkeys((rule.id for rule in own), "a default rule")
    for file, rules in by_file.items():
        for index, rule in enumerate(rules):
            if file and rule.id in places:
                twice = f"the id {quoted(rule.id)} is also that of {places[rule.id]}. Give each rule its own."
                raise Problem(f"in {file}: policy[{index}]", twice)
            places[rule.id] = f"policy[{index}] in {file or 'the config'}"
    try:
        return Policy([rule for rules in by_file.values() for rule in rules], own)
    except ValueError as error:
        raise Problem("policy", str(error)) from None
