"""What `onplan status` prints: first whether the user is protected and what needs them, then the details."""

import time
from collections.abc import Iterator

from onplan.cli.terminal import print_table, say
from onplan.config import Config
from onplan.config.known_hosts import HOSTS
from onplan.core.errors import OnplanError
from onplan.core.jsonvalue import JsonObject
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted
from onplan.hosts.status import WHEN_CONTAINED, fixable_gaps, protection_of
from onplan.mediator.admission import standing
from onplan.mediator.state import declined, owner_failures, pinning
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction

HUNG = "Server {!r} has stopped answering in a running gateway or program, which restarts it unless it answers soon."

_APPROVALS_SHOWN = _FAILURES_SHOWN = 5
_LATE_NOTICE_SECONDS = 300
_STYLES = {"protected": "green", "partly protected": "yellow", "not protected": "red"}
_TRUST = {
    "annotations": "onplan believes what {} says about which of its tools only read (`trust: annotations`).",
    "content": "onplan believes what {} says about its tools, and takes its results as safe (`trust: content`).",
}


def print_status(
    installation: Installation,
    servers: list[JsonObject],
    hosts: list[JsonObject],
    *,
    hung: list[str],
    warnings: list[str],
    flag: str,
) -> None:
    """`warnings` are about the config, and `flag` is the `--config` for the commands that this suggests."""
    config = installation.config
    failing = [*hung, *(name for name, entry in config.servers.items() if entry.per and _failed_today(config, name))]
    with installation.store.read() as tx:
        needs = [*_needs_in_the_store(config, tx, flag), *_needs_elsewhere(servers, hosts, failing, warnings)]
        notices = list(_waiting_notices(installation, tx))
        approvals, head = standing.reports_in_force(config, tx, None), tx.log.head()
    if not config.settings.enforce:
        say("OBSERVE MODE (enforce: false): you are not protected. Plans and rules are NOT enforced.", "bold red")
    elif not any(host["gateway"] or host["hooks"] for host in hosts):
        say("No coding agent here goes through onplan yet: `onplan install HOST` sets one up.", "yellow")
        say("Calls that come through the SDK or the gateway are checked.")
    if config.settings.enforce and (observed := ", ".join(config.settings.observe)):
        say(visible(f"OBSERVE MODE for {observed}: their plans and rules are NOT enforced."), "bold red")
    if config.policy.unenforced:
        unenforced = ", ".join(rule.id for rule in config.policy.unenforced.rules)
        say(visible(f"These rules are recorded and not enforced: {unenforced}"), "yellow")
    print_protection(hosts)
    if needs:
        say("\nNeeds you:", "bold yellow")
    elif any(protection_of(host)[0] == "partly protected" for host in hosts):
        say("\nNothing waits for your answer. What keeps a host from being fully protected is below.")
    else:
        say("\nNothing needs you.", "green")
    for need in needs:
        say(f"  {visible(need)}", "yellow")
    _print_approvals(approvals, flag)
    print_hosts(hosts)
    _print_servers(config, servers, hung)
    own = f"The built-in ones and {len(config.policy.rules)} of yours" if config.policy.rules else "The built-in ones"
    say(f"\nConfig  {config.file}\nState   {config.state_dir}")
    say(f"Rules   {own} (revision {config.policy.revision})")
    for check in config.checks:
        covered = ", ".join([*check.servers, *check.tools]) or "everything"
        say(visible(f"Check   {check.name}, on each {' and '.join(check.stages)} of {covered} (not tried)"))
    for line in notices:
        say(f"Notices {line}", "yellow")
    say(f"Log     {counted(head.size, 'record') if head else 'Damaged'}")


def print_protection(hosts: list[JsonObject]) -> None:
    for host in hosts:
        verdict, meaning = protection_of(host)
        say(f"{HOSTS[host['id']].title} is {verdict}: {meaning}", _STYLES[verdict])


def print_hosts(hosts: list[JsonObject]) -> None:
    if not hosts:
        return
    say()
    rows = ((host["id"], host["mcp_servers"], host["built_in_tools"], host["state"]) for host in hosts)
    print_table(("host", "mcp servers", "built-in tools", "commands"), rows)
    for host in hosts:
        if host["hooks"] and host["state"] != "contained" and host["why"] not in host["gaps"]:
            say(visible(f"{host['id']} is {host['state']}. {host['why']}"), "yellow")
        for gap in host["gaps"]:
            say(visible(f"{host['id']}: {gap}"), "yellow")
        if host["state"] == "contained" and host["id"] in WHEN_CONTAINED:
            say(WHEN_CONTAINED[host["id"]])
        if host["note"]:
            say(host["note"])


def _needs_in_the_store(config: Config, tx: Transaction, flag: str) -> Iterator[str]:
    if holds := tx.holds.pending(time.time()):
        yield f"Answer {counted(len(holds), 'waiting request')}: `onplan holds{flag}`."
    if changes := declined.unanswered(tx, pinning.waiting(config, tx)):
        has_new = any(change.state == "new" for change in changes)
        meanwhile = " Until you accept what is new, every run counts as having read outside content." * has_new
        what = counted(len(changes), "new or changed definition")
        yield f"Review {what} from your servers: `onplan tools diff{flag}`.{meanwhile}"
    if any(backlog.oldest < time.time() - _LATE_NOTICE_SECONDS for backlog in tx.outbox.backlogs()):
        yield f"Notices are not getting through, as listed below. Try their targets: `onplan notify test{flag}`."
    if not tx.log.head():
        yield f"The log is damaged: run `onplan audit verify{flag}`."
    try:
        tx.metadata.require_confirmed()
    except OnplanError as error:
        yield str(error)


def _waiting_notices(installation: Installation, tx: Transaction) -> Iterator[str]:
    targets = installation.outbox.targets()
    for backlog in tx.outbox.backlogs():
        name = targets[backlog.target].name if backlog.target in targets else "a target that this config lacks"
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(backlog.oldest))
        failure = tx.outbox.last_failure(backlog.target)
        yield f"{backlog.size:,} waiting for {name} since {since}" + (f": {visible(failure)}" if failure else "")


def _needs_elsewhere(
    servers: list[JsonObject], hosts: list[JsonObject], failing: list[str], warnings: list[str]
) -> Iterator[str]:
    for name in dict.fromkeys([*(server["id"] for server in servers if server["state"] != "ready"), *failing]):
        yield f"The server {name} is not working. The cause is below."
    for host in hosts:
        if gaps := fixable_gaps(host):
            yield f"Fix {counted(len(gaps), 'problem')} in {HOSTS[host['id']].title}, listed below."
    if warnings:
        yield f"Read {counted(len(warnings), 'warning')} about the config, at the end."


def _failed_today(config: Config, server: str) -> bool:
    return any(failure.at > time.time() - 24 * 3600 for failure in owner_failures.of_server(config, server))


def _print_failures(server: str, failures: list[owner_failures.OwnerFailure]) -> None:
    for failure in failures[:_FAILURES_SHOWN]:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(failure.at))
        say(f"{server} failed for {visible(str(failure.owner))} at {when}: {failure.cause}", "red")
    if len(failures) > _FAILURES_SHOWN:
        say(f"It failed for {len(failures) - _FAILURES_SHOWN:,} more before that.", "red")


def _print_approvals(approvals: list[JsonObject], flag: str) -> None:
    if not approvals:
        return
    say("\nApproved always, so onplan does not ask:", "bold")
    for approval in approvals[:_APPROVALS_SHOWN]:
        say(f"  {visible(approval['covers'])} {approval['idle'] or ''}".rstrip())
    more = f"And {len(approvals) - _APPROVALS_SHOWN} more. " if len(approvals) > _APPROVALS_SHOWN else ""
    say(f"  {more}To see or end them: `onplan approvals{flag}`.")


def _print_servers(config: Config, servers: list[JsonObject], hung: list[str]) -> None:
    say()
    if not config.servers:
        say("No MCP server is configured. If you want one, add it under `mcp_servers`.")
    elif servers:
        columns = ("id", "state", "transport", "protocol_version", "tools", "prompts", "resources")
        headings = ("server", "state", "transport", "protocol", *columns[4:])
        print_table(headings, ([server[column] for column in columns] for server in servers))
    if unconfined := [name for name, entry in config.servers.items() if entry.command and not entry.sandbox]:
        risk = "Such a server can read your files and reach any host. To confine one, give it a `sandbox`."
        say(visible(f"Not in a sandbox: {', '.join(unconfined)}. {risk}"), "yellow")
    for name, entry in config.servers.items():
        if entry.trust in _TRUST:
            say(_TRUST[entry.trust].format(name))
        if entry.per:
            say(f"{name} runs for each {entry.per}, so it was not tried. Try it with `onplan call --{entry.per}`.")
            _print_failures(name, owner_failures.of_server(config, name))
            if name in hung:
                say(HUNG.format(name), "red")
    for server in servers:
        if server["error"]:
            say(f"\n{server['error']}", "red")
        for item in server["withheld"]:
            say(f"Withheld from {server['id']}: {item['id']}: {item['why']}".replace("\n", " "), "yellow")
        for item in server["unchecked"]:
            more = f", and {len(item['where']) - 3} more" if len(item["where"]) > 3 else ""
            places = ", ".join(item["where"][:3]).replace("\n", " ")
            say(f"Left to {server['id']} to check: {item['id']}: {places}{more}")
