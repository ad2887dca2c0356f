"""Works out all that one start of a sandboxed server may read, write and reach."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from onplan.config.model import OwnedServer, ServerConfig
from onplan.upstream.sandbox import registries, runtime
from onplan.upstream.sandbox.engine import CannotConfine, Engine
from onplan.upstream.sandbox.off_limits import OffLimits
from onplan.upstream.sandbox.paths import is_within, links_to, outermost
from onplan.upstream.sandbox.protected import Search
from onplan.upstream.sandbox.tracked import tracked_among
from onplan.upstream.stderr_log import file_name

# Inherited variables that name a place, a socket or a proxy which the sandbox does not have.
_OF_THE_OUTSIDE = re.compile(r"XDG_.*|.*DISPLAY|DBUS_.*|XAUTHORITY|UV_(CACHE|TOOL)_DIR|(ALL|HTTPS?|NO)_PROXY", re.I)
_SETTINGS_OF_INSTALLERS = ("npm_config_", "uv_")


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Every path is real: `links` has the symbolic links that lead to them."""

    command: list[str]
    env: dict[str, str]
    cwd: Path
    home: Path
    read: list[Path]
    write: list[Path]
    links: list[Path]
    hidden: list[Path]
    read_only: list[Path]
    """Places in writable folders that must not change. Some do not exist."""
    hosts: list[str]
    granted: list[Path]
    """What `sandbox.read` and `sandbox.write` name."""
    steering_links: list[Path]
    """The symbolic links in writable folders that lead to steering files."""
    tracked: list[Path]
    """The hidden and read-only files that git tracks."""


def profile_of(
    name: str, server: ServerConfig, inherited: Mapping[str, str], limits: OffLimits, engine: Engine
) -> Profile:
    """`inherited` is what the server gets of onplan's environment. Raises CannotConfine."""
    assert server.sandbox is not None
    cwd, env = Path(server.cwd or ".").resolve(), {**inherited, **server.env}
    program, home = _program(server, env, cwd), _own_home(name, server, limits)
    # The installer is asked outside the sandbox, so it gets no variable that could make it load the server's code.
    settings = {key: value for key, value in server.env.items() if key.lower().startswith(_SETTINGS_OF_INSTALLERS)}
    needs = registries.needs_of(program, server.args, {**inherited, **settings}, home.with_name(f"{home.name}.hosts"))
    system = [*runtime.system_paths(), engine.package / "vendor"]
    system += [Path(engine.programs[each]) for each in ("bash", "socat") if each in engine.programs]
    granted, written = _existing(server.sandbox.read, "read"), _writable(server)

    write = outermost(path.resolve() for path in written)
    code = [*runtime.needed_to_start(program, server.args, env, cwd, write), *filter(Path.exists, needs.read)]
    system_read = outermost(path.resolve() for path in system)
    own_code = [path for path in outermost(path.resolve() for path in code) if not is_within(path, system_read)]
    read = [*own_code, *(path.resolve() for path in granted)]
    fixed_code = [path for path in own_code if path not in write]
    _refuse_links_out([*granted, *written, *code], write, fixed_code, system_read)
    search = Search(limits)
    search.look_in([*read, *write], write)
    secrets = outermost([*search.found.secrets, *_config_folders(limits, read, write)])
    for path in (*granted, *written, program):
        if is_within(path.resolve(), secrets):
            fix = "Take it out of `sandbox`, or list a secret that the server needs under `protected_paths.exempt`."
            raise CannotConfine(f"{path} is a secret or one of onplan's own files, which no server may have. {fix}")
    visible = outermost(path for path in (*system_read, *read, *write) if not is_within(path, secrets))
    read_only = [*search.found.steering, *fixed_code, *_run_outside(engine, write)]
    read_only = outermost(path for path in read_only if is_within(path, write) and not is_within(path, secrets))
    hidden = [path for path in secrets if is_within(path, visible)]
    if any((folder / ".git").exists() for folder in write):
        _copy_git_identity(home, inherited)
    passed = {key: value for key, value in inherited.items() if not _OF_THE_OUTSIDE.fullmatch(key) and key != "TMPDIR"}
    return Profile(
        command=[str(program), *server.args],
        env={**passed, "HOME": str(home), **needs.env, **server.env},
        cwd=cwd,
        home=home,
        read=[path for path in visible if path not in write],
        write=write,
        links=sorted(
            {
                link
                for path in (*system, *code, *granted, *written, Path(server.cwd or cwd))
                for link in links_to(path)
                if not is_within(link, visible)
            }
        ),
        hidden=hidden,
        read_only=read_only,
        granted=[*write, *outermost(path.resolve() for path in granted if path.resolve() not in write)],
        steering_links=[link for link in search.found.links if is_within(link, write)],
        tracked=tracked_among([*hidden, *read_only], [*write, *(path.resolve() for path in granted)]),
        hosts=[*server.sandbox.network, *registries.with_private_addresses(needs.hosts)],
    )


def _program(server: ServerConfig, env: Mapping[str, str], cwd: Path) -> Path:
    if not cwd.is_dir():
        raise CannotConfine(f"Its folder {cwd} does not exist. Create it, or correct `cwd`.")
    if found := shutil.which(server.command or "", path=env.get("PATH")):
        return Path(found).absolute()
    fix = f"Install it, or give its full path as `command`. PATH is {env.get('PATH', os.defpath)}"
    raise CannotConfine(f"The command {server.command!r} was not found. {fix}")


def _own_home(name: str, server: ServerConfig, limits: OffLimits) -> Path:
    """The folder that the server has for a home, and so for its caches. It lasts across starts."""
    owner = server.owner.key if isinstance(server, OwnedServer) else "shared"
    folder = limits.state_dir.resolve()
    for part in ("", "sandboxes", owner, file_name(name).removesuffix(".log") + ".home"):
        (folder := folder / part).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _existing(paths: Sequence[str], key: str) -> list[Path]:
    for path in map(Path, paths):
        if not path.exists():
            raise CannotConfine(f"{path} does not exist. Create it, or take it out of `sandbox.{key}`.")
        if path.resolve() == Path("/") or is_within(path.resolve(), map(Path, ("/proc", "/sys", "/dev"))):
            raise CannotConfine(f"{path} cannot be granted. Name the folders that the server needs in `sandbox.{key}`.")
    return list(map(Path, paths))


def _writable(server: ServerConfig) -> list[Path]:
    """An owner's folder is made at their first call, since the operator cannot know each owner beforehand."""
    assert server.sandbox is not None
    for path in map(Path, server.sandbox.write):
        if isinstance(server, OwnedServer) and not path.exists():
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return _existing(server.sandbox.write, "write")


def _refuse_links_out(paths: list[Path], write: list[Path], fixed: list[Path], system: list[Path]) -> None:
    """A server could point a link in its writable folder anywhere, and be given that place at its next start."""
    for path in paths:
        for link in links_to(path):
            if is_within(link, write) and not is_within(link, fixed):
                stays_inside = is_within(link.resolve(), [*outermost(_not_through(paths, link)), *system])
                if not stays_inside:
                    raise CannotConfine(
                        f"{link} is a link that the server could have changed, and it leads to {link.resolve()}. "
                        "If that is right, name that place itself."
                    )


def _not_through(paths: list[Path], link: Path) -> list[Path]:
    return [path.resolve() for path in paths if link not in links_to(path)]


def _config_folders(limits: OffLimits, read: list[Path], write: list[Path]) -> list[Path]:
    """The folders to hide whole. A file that is hidden by itself shows again when an editor saves it by a rename."""
    folders = []
    for path in (limits.state_dir, *limits.config_files):
        for place in (*links_to(path), *([] if path.is_dir() else [path.resolve()])):
            is_own = place.parent.name in ("onplan", ".onplan") and not (place.parent / ".git").exists()
            if is_own and place.parent not in (*read, *write):
                folders.append(place.parent)
            elif is_within(place, write):
                raise CannotConfine(
                    f"The server could replace onplan's config or state through {place}, which is in a folder that it "
                    "may write. Move it out of there or into a folder named .onplan, or grant a narrower one."
                )
    return folders


def _run_outside(engine: Engine, write: list[Path]) -> list[Path]:
    """The code that onplan and the engine run with no sandbox, and the folders in which they look for programs."""
    programs = [Path(sys.executable), *map(Path, engine.programs.values())]
    places = [
        Path(__file__).parents[2],
        *(each for path in programs for each in runtime.of_program(path, os.environ)),
    ]
    places += [Path(folder) for folder in os.get_exec_path() if folder.startswith("/")]
    return [path for path in map(Path.resolve, places) if path.exists() and path not in write]


def _copy_git_identity(home: Path, env: Mapping[str, str]) -> None:
    """Gives the server the name and address for its commits, and nothing else of the user's git settings."""
    if not (git := shutil.which("git")):
        return
    lines = ["[user]"]
    for key in ("name", "email"):
        asked = [git, "config", "--get", f"user.{key}"]
        said = subprocess.run(asked, env=env, cwd="/", capture_output=True, text=True, timeout=20, check=False).stdout
        if value := said.strip().replace("\\", "\\\\").replace('"', '\\"'):
            lines.append(f'{key} = "{value}"')
    # Written beside the home and moved in, since the server may have left a link under that name.
    draft = home.with_name(f"{home.name}.{os.urandom(8).hex()}")
    draft.write_text("\n".join([*lines, ""]))
    draft.replace(home / ".gitconfig")
