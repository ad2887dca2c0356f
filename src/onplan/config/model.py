"""The configuration, after loading. Field names are the keys of the file."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, structs

from onplan.config.named_files import NamedFiles
from onplan.config.oidc import Oidc
from onplan.core.call import Owner, Risk
from onplan.core.limits import MAX_MESSAGE_BYTES
from onplan.core.risk import host_tools
from onplan.core.risk.protected_paths import ProtectedPaths
from onplan.core.rules.policy import Policy
from onplan.core.text.masking import Masker

Seconds = Annotated[float, Meta(gt=0, le=10 * 365 * 86400)]
Count = Annotated[int, Meta(ge=1)]
Revision = Literal["auto", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
NoticeEvent = Literal["opened", "approved", "denied", "expired"]
CheckStage = Literal["call", "result"]
LockedServers = dict[str, dict[tuple[Literal["tool", "prompt", "instructions"], str], Any] | None]
"""Each server's definitions by kind and name, or None for a server that the file leaves unlocked."""

DEFAULT_TIMEOUT = 60.0


class ToolFilter(Struct, frozen=True, kw_only=True):
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    resources: bool = True
    prompts: bool = True

    def admits(self, tool: str) -> bool:
        included = self.include is None or any(fnmatchcase(tool, glob) for glob in self.include)
        return included and not any(fnmatchcase(tool, glob) for glob in self.exclude)


class ToolSource(Struct, frozen=True, kw_only=True):
    """What MCP servers and groups of local tools have in common."""

    trust: Literal["none", "annotations", "content"] = "none"
    risk: dict[str, Risk] = {}
    targets: dict[str, tuple[str, ...]] = {}
    tools: ToolFilter = ToolFilter()
    labels: tuple[str, ...] = ()
    redact: tuple[Literal["secret", "card", "national_id"], ...] = ()
    environment: str | None = None

    def unmatched_patterns(self, tools: Collection[str]) -> Iterator[tuple[str, str]]:
        """The key and pattern of each restriction that matches none of `tools`, as a mistyped one would."""
        restrictions = {
            "tools.include": self.tools.include or (),
            "tools.exclude": self.tools.exclude,
            "risk": [glob for glob, risk in self.risk.items() if risk != "read"],
            "targets": list(self.targets),
        }
        for key, globs in restrictions.items():
            yield from ((key, glob) for glob in globs if not any(fnmatchcase(tool, glob) for tool in tools))


class LocalTools(ToolSource, frozen=True, kw_only=True):
    schemas: dict[str, dict[str, Any]] = {}


class Sampling(Struct, frozen=True, kw_only=True):
    """What a server may ask of the caller's model during one call."""

    max_tokens: Count = 32_000
    max_rounds: Count = 8
    review: bool = False


class OAuth(Struct, frozen=True, kw_only=True):
    """What discovery cannot tell about signing in to a server."""

    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = None
    scopes: tuple[str, ...] | None = None
    redirect_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    issuer: str | None = None
    resource: str | None = None


class Sandbox(Struct, frozen=True, kw_only=True):
    """What a confined server may use beyond what it needs to start. The paths are absolute."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: tuple[str, ...] = ()


class ServerConfig(ToolSource, frozen=True, kw_only=True):
    """One entry of `mcp_servers`, with its variables expanded. It has either a `command` or a `url`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    sandbox: Sandbox | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: bool | OAuth | None = None
    """None means that a stored sign-in is used if there is one."""
    transport: Literal["auto", "stdio", "http", "sse"] = "auto"
    protocol: Revision = "auto"
    enabled: bool = True
    timeout: Seconds | dict[str, Seconds] = DEFAULT_TIMEOUT
    connect_timeout: Seconds = 30.0
    max_concurrency: Count = 64
    max_queue: Annotated[int, Meta(ge=0)] = 1024
    max_result_bytes: Annotated[int, Meta(ge=1, le=MAX_MESSAGE_BYTES)] = MAX_MESSAGE_BYTES
    sampling: bool | Sampling | None = None
    """None means off in the gateway, and on for a program that gives its client a sampling callback."""
    roots: bool | tuple[str, ...] | None = None
    """None means on, except in a gateway that other machines can reach."""
    attest: bool = False
    shared: bool = False
    tenants: tuple[str, ...] | None = None
    """None means every caller, with a tenant or without."""
    per: Literal["user", "tenant"] | None = None

    def is_open_to(self, tenant: str | None) -> bool:
        return self.tenants is None or tenant in self.tenants

    def owner_for(self, caller: Owner) -> Owner | None:
        """Whose copy of a `per` server the caller gets, if any."""
        if self.per == "user":
            return caller if caller.user else None
        return Owner(caller.tenant) if self.per and caller.tenant else None

    @property
    def has_own_authorization(self) -> bool:
        authority = re.split(r"[/?#]", (self.url or "").partition("://")[2])[0]
        return "@" in authority or any(name.lower() == "authorization" for name in self.headers)

    def timeout_for(self, tool: str) -> float:
        """The seconds that a call may take. In a map, the tool's own name wins, then the longest glob that matches."""
        if not isinstance(self.timeout, dict):
            return self.timeout
        if tool in self.timeout:
            return self.timeout[tool]
        globs = [glob for glob in self.timeout if fnmatchcase(tool, glob)]
        return self.timeout[max(globs, key=len)] if globs else DEFAULT_TIMEOUT


class ServerTemplate(ServerConfig, frozen=True, kw_only=True):
    """A server with `per`, as the file has it. It is never started."""

    env_files: tuple[str, ...]
    fallbacks: dict[str, str]
    """The variables that the config's `env_file` sets."""


class OwnedServer(ServerConfig, frozen=True, kw_only=True):
    """One owner's copy of a template."""

    owner: Owner


class Auth(Struct, frozen=True, kw_only=True):
    anonymous: bool = False
    oidc: Oidc | None = None


class Settings(Struct, frozen=True, kw_only=True):
    """The top-level keys that hold a plain value."""

    environment: str | None = None
    tool_name: str = "{server}__{tool}"
    enforce: bool = True
    observe: tuple[str, ...] = ()
    """Globs of the agents that are in observe mode."""
    hold_ttl: Seconds = 3600.0
    max_pending_holds: Count = 50
    unplanned: Literal["ask", "block"] = "ask"
    runs_start: Literal["exposed", "clean"] = "exposed"
    hold_wait: Annotated[float, Meta(ge=0)] = 45.0
    auth: Auth = Auth()
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    rate_limit: str = "5000/second"
    max_owners: Count = 256
    strip_invisible: bool = False
    console_url: str | None = None
    log_format: Literal["text", "json"] = "text"
    metrics: Literal["loopback", "admin", "open", "off"] = "loopback"
    default_rules: bool = True
    protected_paths: ProtectedPaths = ProtectedPaths()
    audit_retention_days: Count | None = None
    keep_finished_days: Annotated[int, Meta(ge=7, le=36500)] | None = 30
    """At least the life of the longest ticket, which is a task's."""
    database_pool: Count = 16
    """The most connections with which one process writes to PostgreSQL."""
    desktop_notices: bool | tuple[str, ...] = True
    """Whether a host's hold raises a notice on the desktop, or the command that shows one."""
    approve_in_host: bool | tuple[str, ...] | None = None
    """True for every agent, or globs of the agents whose holds may be answered in the host. If it is not set, only a
    host's own prompt may ask, since a host can fill in an elicitation form by itself."""

    def enforces(self, *agents: str) -> bool:
        """False in observe mode. `agents` are the caller and all above it, and `observe` must name every one.

        An agent chooses its sub-agents' names, so a sub-agent's own name is not enough.
        """
        if not (self.enforce and self.observe):
            return self.enforce
        return not (agents and all(any(fnmatchcase(agent, glob) for glob in self.observe) for agent in agents))

    def asks_in_prompt(self, agent: str) -> bool:
        return self.approve_in_host is None or self.approves_in_host(agent)

    def approves_in_host(self, agent: str) -> bool:
        globs = self.approve_in_host or False
        return globs if isinstance(globs, bool) else any(fnmatchcase(agent, glob) for glob in globs)


@dataclass(frozen=True, kw_only=True)
class NoticeTarget:
    """An entry of `notify`: a webhook if it has a key, and otherwise an Apprise URL."""

    name: str
    """The name that logs and records use, since the URL is a secret."""
    url: str = field(repr=False)
    secret: str = field(default="", repr=False)
    signing_key: bytes = field(default=b"", repr=False)
    events: tuple[NoticeEvent, ...] = ("opened",)


class CheckConfig(Struct, frozen=True, kw_only=True):
    """An entry of `checks`, or a function that the program gave. Empty `servers` or `tools` mean all."""

    name: str
    stages: tuple[CheckStage, ...]
    servers: tuple[str, ...]
    tools: tuple[str, ...]
    timeout: float
    url: str = ""
    secret: str = ""
    signing_key: bytes = b""
    function: Callable[[bytes], Awaitable[object]] | None = None
    """It takes the encoded request, in place of a webhook."""

    def __repr__(self) -> str:
        return f"CheckConfig(name={self.name!r})"

    def covers(self, server: str | None, tool: str) -> bool:
        selectors = ((server or "", self.servers), (tool, self.tools))
        return all(not globs or any(fnmatchcase(name, glob) for glob in globs) for name, globs in selectors)


class ToolsLock(NamedTuple):
    file: Path
    servers: LockedServers | None
    """None if the file was not read, as in a hook. No tool or prompt of a server is offered then."""

    def lacks(self, server: str) -> bool:
        return self.servers is not None and server not in self.servers


@dataclass(frozen=True, kw_only=True)
class Config:
    """A loaded and checked config. Its variables are expanded, and `masker` knows the secrets among them."""

    file: Path | None
    state_dir: Path
    settings: Settings
    servers: dict[str, ServerConfig]
    local_tools: dict[str, LocalTools]
    policy: Policy
    masker: Masker
    notify: tuple[NoticeTarget, ...] = ()
    checks: tuple[CheckConfig, ...] = ()
    database_url: str | None = field(default=None, repr=False)
    env_files: tuple[str, ...] = ()
    """Globs of the files that the config takes variables from."""
    host: str | None = None
    """The host that the config was loaded for. Servers that are only for other hosts are left out."""
    left_out: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    """The labels of each server that the file has and `servers` lacks, by the server's name."""
    tools_lock: ToolsLock | None = None
    included_files: tuple[Path, ...] = ()
    rule_files: dict[str, Path] = field(default_factory=dict)
    """The file of each included rule, by the rule's id."""
    named_files: NamedFiles = field(default_factory=NamedFiles, compare=False, repr=False)

    @cached_property
    def own_paths(self) -> tuple[Path, ...]:
        """The files and folders that make up the config. Whoever can write to one can change what is allowed."""
        return tuple(dict.fromkeys(filter(None, [self.file, *self.named_files.paths()])))

    def with_only(self, names: list[str]) -> "Config":
        """The config of a command that starts only these servers."""
        others = {name: server.labels for name, server in self.servers.items() if name not in names}
        return replace(self, servers={name: self.servers[name] for name in names}, left_out=self.left_out | others)

    def checks_for(self, stage: CheckStage, server: str | None, tool: str) -> tuple[CheckConfig, ...]:
        return self.checks and tuple(each for each in self.checks if stage in each.stages and each.covers(server, tool))

    @cached_property
    def has_restricted_servers(self) -> bool:
        """Whether any server is for certain users or tenants, not for everyone."""
        return any(server.per or server.tenants is not None for server in self.servers.values())

    @cached_property
    def tool_groups(self) -> dict[str, LocalTools]:
        """The local tools, and with them the built-in tools of hosts."""
        if host_tools.GROUP in self.servers:
            return self.local_tools
        own = self.local_tools.get(host_tools.GROUP, LocalTools())
        own = structs.replace(own, risk=host_tools.RISKS | own.risk, targets=host_tools.TARGETS | own.targets)
        return {**self.local_tools, host_tools.GROUP: own}
