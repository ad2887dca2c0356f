"""Writes a `Profile` in the terms of sandbox-runtime, as the job that `launcher.mjs` reads."""

import os
import re
import shlex
import sys
from pathlib import Path

from onplan.core.jsonvalue import JsonObject
from onplan.core.risk.path_list import split
from onplan.core.risk.protected_paths import ProtectedPaths
from onplan.upstream.sandbox.engine import CannotConfine, Engine
from onplan.upstream.sandbox.paths import is_within
from onplan.upstream.sandbox.profile import Profile
from onplan.upstream.sandbox.watch_job import watch_job

# The engine itself refuses a name that leads to loopback, to this machine or to a cloud's metadata service.
_PRIVATE_NETWORKS = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
# The engine would let every sandbox read and write these.
_SHARED_TEMPORARY = (Path("/tmp/claude"), Path("/private/tmp/claude"))
_WILDCARDS = re.compile(r"[*?\[\]]")
# The engine has connections to loopback and private addresses skip its proxy, which is the only way to them.
_PROXY_SETTINGS = {"NO_PROXY": "", "no_proxy": "", "NODE_USE_ENV_PROXY": "1"}
# The proxy's relay listens on IPv4 alone. A first try at `localhost` over IPv6 would be logged as a refused connection.
_PROXY_BY_ADDRESS = (
    "for name in $(compgen -e); do [[ $name = *_[Pp][Rr][Oo][Xx][Yy] ]] && "
    'export "$name=${!name/localhost:/127.0.0.1:}"; done'
)
# Some builds of Node.js leave a descriptor of their own open in a child.
_CLOSE_DESCRIPTORS = 'for fd in /dev/fd/*; do fd=${fd##*/}; ((fd > 2)) && eval "exec $fd>&-"; done'


def job_for(profile: Profile, engine: Engine, lists: ProtectedPaths, folder: Path) -> JsonObject:
    """`folder` is this start's own, and is removed when the server ends."""
    write = [*profile.write, profile.home, folder / "tmp"]
    shared = [path for path in _SHARED_TEMPORARY if path.exists() and not is_within(path, write)]
    # On Linux the engine protects a path that does not exist by creating an empty file there, in the user's project.
    # Git and the hosts would read it, and the user could not make a folder of that name. So the launcher watches.
    is_linux = sys.platform == "linux"
    absent = {path for path in profile.read_only if is_linux and not os.path.lexists(path)}
    read_only = [path for path in profile.read_only if path not in absent]
    hidden = [_WILDCARDS.sub("?", str(path)) for path in profile.hidden]
    # The engine would mount a readable folder over a writable one in it. It mounts that again if it is denied too.
    hidden += [str(path) for path in write if is_linux and is_within(path, profile.read)]
    files = {
        "denyRead": ["/", *hidden, *(f"{path}/*" for path in shared if not is_linux)],
        "allowRead": _literal([*profile.read, *([] if is_linux else [*write, *profile.links])]),
        "allowWrite": _literal(write),
        "denyWrite": _literal([*read_only, *([] if is_linux else [*profile.hidden, *shared])]),
    }
    if not is_linux:  # Seatbelt matches patterns, so it also covers files that are made later
        names = [each.pattern for each in lists.steering_entries if each.for_sandbox and not split(each.pattern)[0]]
        files["denyWrite"] += [f"{root}/**/{name}" for root in profile.write for name in names]
    settings: JsonObject = {
        "filesystem": files,
        "network": {"allowedDomains": profile.hosts, "deniedDomains": [], "deniedResolvedAddresses": _PRIVATE_NETWORKS},
        # The engine would search its own working folder, which is empty, with ripgrep.
        "ripgrep": {"command": "true"},
    }
    if is_linux:
        settings |= {"bwrapPath": str(Path(__file__).with_name("bwrap.sh")), "socatPath": engine.programs["socat"]}
    return {
        "package": str(engine.package),
        "settings": settings,
        "start": _start_script(profile, folder / "tmp"),
        "bubblewrap": shlex.join([engine.programs["bwrap"], *_more_mounts(profile, write, shared)]) if is_linux else "",
        "watch": watch_job(profile, lists) if is_linux else None,
    }


def _literal(paths: list[Path]) -> list[str]:
    for path in paths:
        if _WILDCARDS.search(str(path)):
            raise CannotConfine(f"The engine would take {path} for a pattern. Rename it, with no *, ? or brackets.")
    return list(map(str, paths))


def _more_mounts(profile: Profile, write: list[Path], shared: list[Path]) -> list[str]:
    """The options for bubblewrap that the engine has no setting for."""
    options = ["--unshare-ipc", "--chdir", "/"]
    options += [word for path in shared for word in ("--tmpfs", str(path))]
    # The engine leaves a link in the root folder, such as /bin, as it is.
    links = (link for link in profile.links if link.parent != Path("/"))
    options += [word for link in links for word in ("--symlink", str(link.readlink()), str(link))]
    if not is_within(profile.cwd, [*profile.read, *write]) or is_within(profile.cwd, profile.hidden):
        options += ["--dir", str(profile.cwd)]
    return options


def _start_script(profile: Profile, temporary: Path) -> str:
    """Sets the server's variables inside the sandbox, so that none acts on the programs that set the sandbox up."""
    env = {"TMPDIR": str(temporary), **_PROXY_SETTINGS, **profile.env}
    plain = {name for name in env if name.isascii() and name.isidentifier()}
    exported = shlex.join(f"{name}={value}" for name, value in env.items() if name in plain)
    others = [f"{name}={value}" for name, value in env.items() if name not in plain]
    command = shlex.join(["/usr/bin/env", *others, *profile.command] if others else profile.command)
    # The proxy's relay starts at the same time as this script. A port in hexadecimal: 0C38 is 3128.
    wait = "for _ in {1..200}; do [[ $(</proc/net/tcp)$(</proc/net/tcp6) = *:0C38* ]] && break; sleep .02; done 2>&-; "
    start = f"cd {shlex.quote(str(profile.cwd))} && export {exported} && exec {command}"
    relay = f"{_PROXY_BY_ADDRESS}; {wait if profile.hosts else ''}" if sys.platform == "linux" else ""
    return f"unset ONPLAN_START; {_CLOSE_DESCRIPTORS}; {relay}{start}"
