"""The `init` command."""

import itertools
import logging
from pathlib import Path

from onplan.cli.options import ConfigOption, DryRun, Project, config_path
from onplan.cli.terminal import complain, say
from onplan.config.known_hosts import HOSTS
from onplan.config.locations import default_state_dir, expanded
from onplan.core.errors import ConfigError, OnplanError
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted
from onplan.hosts import config_additions, config_proposal, proposed_risks, server_probe
from onplan.hosts.config_file import SECRETS_FILE_NAME, ConfigFile
from onplan.hosts.config_proposal import Proposal
from onplan.hosts.documents import write_atomically
from onplan.hosts.host_servers import HostServer, servers_of
from onplan.hosts.secrets_file import SecretsFile


def init(project: Project = False, dry_run: DryRun = False, config: ConfigOption = None) -> None:
    """Find the MCP servers in your hosts, and write a config for them. Run it again to add what is missing."""
    file = expanded(config_path(config)).absolute()
    existing = ConfigFile(file) if file.exists() else None
    if existing is None and file.suffix not in (".yaml", ".yml"):
        raise OnplanError(f"`init` writes YAML. Name a file such as {file.with_suffix('.yaml')}.")
    state_dir = existing.config.state_dir if existing else default_state_dir()
    secrets_file, found = SecretsFile(state_dir / SECRETS_FILE_NAME), _find(project)
    new = [each for each in found if not (existing and existing.name_of(each))]
    for each, name in list(config_additions.add_hosts(existing, new)) if existing else ():
        complain(f"{name}: {each.host.title} has it too, and is added to its `hosts`.")
        new.remove(each)
    proposals = config_proposal.propose(new, {*existing.entries, *existing.config.local_tools} if existing else set())
    hermes = {each.place.file.with_name(".env") for each in new if each.host.name == "hermes"}
    env_files = [str(each) for each in hermes if each.exists()]
    _connect(proposals, file, existing, state_dir, env_files)
    for proposal in proposals:
        proposal.entry = secrets_file.without_secrets(proposal.name, proposal.entry)
    env_files += [str(secrets_file.file)] if secrets_file.values else []

    if existing is None:
        content = config_proposal.new_config(proposals, state_dir, env_files).encode()
    else:
        config_proposal.add_to(existing, proposals, env_files)
        content = existing.document.content
    if dry_run:
        print(content.decode(), end="")
        return
    if secrets_file.values:
        secrets_file.save()
    if existing and content == existing.document.original:
        say(f"\n{file} has every server already.", "green")
    else:
        existing.document.save() if existing else write_atomically(file, content)
        verb = "Updated" if existing else "Wrote"
        advice = " Check each `risk` in it: a read runs with no question." if proposals or existing else ""
        say(f"\n{verb} {file}.{advice}", "green")
    if secrets_file.values and proposals:
        say(f"It names secrets only by reference. Their values are in {secrets_file.file}, which only you can read.")
    if narrowed := [proposal.name for proposal in proposals if proposal.loses_variables]:
        say(
            f"Your host gave {', '.join(narrowed)} all of its environment variables. onplan gives a server the basic "
            "ones, its `env` and its `env_vars`. If one lacks a variable, such as a token, add that to its `env_vars`."
        )
    hosts = [*dict.fromkeys(each.host.name for each in found)] or [h.name for h in HOSTS.values() if h.is_present]
    commands = ", or ".join(f"`onplan install {name}`" for name in hosts)
    say(f"Next: {commands}." if hosts else f"Next: `onplan install HOST`, where HOST is one of {', '.join(HOSTS)}.")


def _find(project: bool) -> list[HostServer]:
    usable = []
    for host in HOSTS.values():
        try:
            found = [each for each in servers_of(host, project=project) if not each.is_gateway]
        except ConfigError as error:
            complain(f"{host.title} is skipped. {error}")
            continue
        if found or host.is_present:
            complain(visible(f"{host.title}: {', '.join(each.name for each in found) or 'no servers'}"))
        for each in found:
            if each.problem:
                complain(f"  Left to {host.title}: {each.problem}")
        for place in host.project_maps if not project else ():
            if place.file.exists():
                complain(f"  Not read: {place.file}. If you trust its commands, run `onplan init --project`.")
        usable += [each for each in found if each.entry and not each.problem]
    return usable


def _connect(
    proposals: list[Proposal], file: Path, existing: ConfigFile | None, state_dir: Path, env_files: list[str]
) -> None:
    """Starts the new servers and those of the config, and says what is proposed for each."""
    known = config_additions.servers_to_review(existing) if existing else []
    total, numbers = len(proposals) + len(known), itertools.count(1)

    def show(name: str, summary: str, *details: str) -> None:
        complain("\n    ".join([f"[{next(numbers)}/{total}] {name}: {summary}", *map(visible, details)]))

    async def propose(proposal: Proposal) -> None:
        await proposal.connect(state_dir, env_files)
        await proposal.try_sandbox(file, state_dir, env_files)
        passed = [f"env_vars: {', '.join(proposal.entry['env_vars'])}"] if "env_vars" in proposal.entry else []
        sandbox = [proposal.about_sandbox] if proposal.about_sandbox else []
        show(proposal.name, proposal.summary, *proposed_risks.reasons_of(proposal.risks), *passed, *sandbox)

    async def review(existing: ConfigFile, name: str) -> None:
        show(name, *config_additions.add_risks(existing, name, await server_probe.probe(existing.config, name)))

    logging.getLogger("onplan").setLevel(logging.ERROR)
    complain(f"Connecting to {counted(total, 'server')}..." if total else "No new MCP server was found.")
    server_probe.run_concurrently([*map(propose, proposals), *(review(existing, name) for name in known if existing)])
