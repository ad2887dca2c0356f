"""The commands with which a person steps in: `holds`, `approve`, `deny`, `approvals`, `revoke` and `stop`."""

import time
from functools import partial
from typing import Annotated

import msgspec
import typer

from onplan.admin import search_log
from onplan.cli import answer_view, audit_search, choosing, watch_holds
from onplan.cli.hold_view import print_by_run, print_changed_servers
from onplan.cli.options import (
    ConfigOption,
    JsonOption,
    YourGroups,
    YourName,
    approver_named,
    config_flag,
    login_name,
    open_installation,
    write,
)
from onplan.cli.terminal import print_json, say
from onplan.core.call import checked_name
from onplan.core.errors import OnplanError
from onplan.core.holds import Hold, HoldError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_NAME_CHARS, MAX_TOKEN_CHARS
from onplan.core.standing.pattern import ID_PREFIX
from onplan.core.text.text_input import checked_text
from onplan.core.text.wording import counted, quoted
from onplan.mediator.admission import planning, standing
from onplan.mediator.admission.approvals import Answerer, find
from onplan.mediator.admission.hold_reports import for_approver
from onplan.mediator.admission.waiting_list import HoldFilter, by_run, split
from onplan.mediator.state import pinning
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.index import Search

_HOLD_HELP = "The hold, as `onplan holds` lists it. Default: the only one that waits, or your choice."
_RECORDS_OF_A_HOLD = 100


def holds(
    hold_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this hold, with its whole plan.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Also those that are answered, used or expired.")] = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Also show values that look like secrets.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Show each as it comes; at a terminal, answer it.")] = False,
    run: Annotated[str | None, typer.Option(help="Only this run's.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only the calls of this tool.")] = None,
    name: YourName = None,
    group: YourGroups = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the calls and plans that wait for a person, run by run."""
    if watch and (hold_id or every):
        raise OnplanError("--watch follows every call that waits. Leave out the ID and --all.")
    if hold_id and (run or agent or tool):
        raise OnplanError("An ID names one hold. Leave out --run, --agent and --tool.")
    approver, flag = approver_named(name, [checked_name("--group", each) for each in group or ()]), config_flag(config)
    with open_installation(config) as installation:
        wanted = HoldFilter(agent, run and installation.store.peek(lambda tx: choosing.run_id(tx, run)), tool)
        if watch:
            watch_holds.watch(installation, approver, wanted, flag, reveal=reveal, as_json=as_json)
            return
        if hold_id and _print_from_the_log(installation, hold_id, as_json=as_json):
            return
        with installation.store.read() as tx:
            now, whole = time.time(), hold_id is not None
            found = [find(tx, hold_id, now)] if hold_id else tx.holds.all(now) if every else tx.holds.pending(now)
            found = wanted.apply(found)
            reports = {hold.id: for_approver(installation, tx, hold, reveal=reveal, with_steps=whole) for hold in found}
            changed = [] if whole or wanted.given else pinning.servers_with_changes(installation.config, tx)
    if as_json:
        print_json(list(reports.values()))
        return

    def print_all(listed: list[Hold]) -> None:
        in_order = [reports[hold.id] for own in by_run(listed).values() for hold in own]
        print_by_run(in_order, flag, folded=not whole)

    own, others = (found, []) if whole or every else split(found, approver)
    if others:  # first, so that what the person can answer is at the end of the screen
        wait = f"{counted(len(others), 'request')} {'needs' if len(others) == 1 else 'need'}"
        advice = "If you are in an approving group, name it with --group."
        say(f"{wait} another person's approval: you ({approver.name}) can only deny. {advice}\n", "yellow")
        print_all(others)
    if own and others:
        say(f"For {approver.name} to answer:\n", "yellow")
    print_all(own)
    if others and not own:
        say(f"Approve with `onplan approve ID --group GROUP{flag}`, or deny with `onplan deny ID{flag}`.")
    elif any(hold.state == "pending" for hold in found):
        say(f"Answer with `onplan approve ID{flag}` or `onplan deny ID{flag}`.")
    elif not whole:
        say("No call that fits those options waits for a person." if wanted.given else "No call waits for a person.")
    print_changed_servers(changed, flag)


def _print_from_the_log(installation: Installation, hold_id: str, *, as_json: bool) -> bool:
    """Shows the records of a hold that has been cleaned up. False if it is still kept, or was never recorded."""
    if not hold_id.isprintable() or installation.store.peek(lambda tx: tx.holds.without_args(hold_id, 0)):
        return False
    search = Search({"hold_id": hold_id})
    with audit_search.indexed(installation) as index, installation.store.read() as tx:
        rows = search_log.rows_of(tx, index.select(search), _RECORDS_OF_A_HOLD)[::-1]
    if rows and as_json:
        print_json([{"id": hold_id, "state": "ended", "records": [msgspec.to_builtins(row.record) for row in rows]}])
    elif rows:
        say(f"Hold {hold_id} has ended. Only its records are kept:")
        audit_search.print_rows(rows, search)
    return bool(rows)


def approve(
    hold_id: Annotated[str | None, typer.Argument(metavar="[ID]", help=_HOLD_HELP)] = None,
    always: Annotated[bool, typer.Option("--always", help="Also allow such calls from now on.")] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Also approve the whole plan that `holds ID` shows.")] = False,
    tool: Annotated[bool, typer.Option("--tool", help="Also allow this tool for the rest of the run.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With an ID and --always: do not ask first.")] = False,
    name: YourName = None,
    group: YourGroups = None,
    config: ConfigOption = None,
) -> None:
    """Let a held call run once, or add to a plan. A call runs when the agent repeats it, or at once if it waits."""
    approver = approver_named(name, [checked_name("--group", each) for each in group or ()])
    if always and (plan or tool):
        raise OnplanError("--always does not go with --plan or --tool. Choose one.")
    with open_installation(config) as installation:
        answerer, store = Answerer(installation, approver, "cli"), installation.store
        if hold_id is None:
            verb = (
                "approve --always" if always else "approve --plan" if plan else "approve --tool" if tool else "approve"
            )
            chosen = choosing.choose(installation, verb)
        else:
            chosen = [choosing.shown_always(installation, hold_id, asks=not yes) if always else hold_id]

        def answer(each: str, tx: Transaction) -> JsonObject:
            hold = answerer.approve_always(tx, each) if always else answerer.approve(tx, each, plan=plan, tool=tool)
            return for_approver(installation, tx, hold, with_steps=plan)

        for each in chosen:
            report = store.write(partial(answer, each)).result()
            if hold_id is not None and not always:
                answer_view.print_request(report)
            if always:
                answer_view.print_approved_always(report, config_flag(config))
            else:
                answer_view.print_approved(report, config_flag(config), plan=plan, tool=tool)


def deny(
    hold_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=_HOLD_HELP)] = None,
    reason: Annotated[str | None, typer.Option(help="What to tell the agent.")] = None,
    run: Annotated[str | None, typer.Option(help="Show all that waits in this run, and deny that.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the denial back. That approves nothing.")] = False,
    name: YourName = None,
    config: ConfigOption = None,
) -> None:
    """Refuse held calls or plans. The same one is then blocked, without asking again, for `hold_ttl`."""
    if undo and (not hold_ids or run is not None or reason is not None):
        raise OnplanError("--undo takes the ids of denied holds, and no --run or --reason. See `onplan holds --all`.")
    if hold_ids and run is not None:
        raise OnplanError("Give ids or --run, but not both.")
    approver, flag, failures = approver_named(name, None), config_flag(config), []
    with open_installation(config) as installation:
        answerer = Answerer(installation, approver, "cli")
        if run is not None:
            shown = choosing.shown_of_run(installation, run, flag)
            denied = installation.store.write(lambda tx: answerer.deny_waiting(tx, shown, reason)).result()
            answer_view.print_denied_together([hold.id for hold in denied], len(shown) - len(denied), flag)
            return

        def answer(each: str, tx: Transaction) -> JsonObject:
            hold = answerer.undo_denial(tx, each) if undo else answerer.deny(tx, each, reason)
            return for_approver(installation, tx, hold)

        for each in dict.fromkeys(hold_ids or choosing.choose(installation, "deny")):
            try:
                report = installation.store.write(partial(answer, each)).result()
            except HoldError as error:  # one that has ended must not keep the others from being answered
                failures.append(str(error))
                continue
            if hold_ids:
                answer_view.print_request(report)
            (answer_view.print_undone if undo else answer_view.print_denied)(report, flag)
    if failures:
        raise OnplanError("\n".join(failures))


def approvals(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the standing approvals: what runs without asking because of `approve --always`."""
    with open_installation(config) as installation, installation.store.read() as tx:
        reports = standing.reports_in_force(installation.config, tx, tenant)
    if as_json:
        print_json(reports)
        return
    answer_view.print_standing_approvals(reports, config_flag(config))


def revoke(
    given: Annotated[
        str, typer.Argument(metavar="ID", help="A standing approval's id, a token's, or a run's for all it was given.")
    ],
    config: ConfigOption = None,
) -> None:
    """End a standing approval, or take a plan's authority away."""
    checked_text("ID", given, MAX_TOKEN_CHARS)

    def work(installation: Installation, tx: Transaction) -> JsonObject | list[str]:
        if given.isprintable() and tx.standing.get(given):
            return standing.report(standing.revoke(installation, tx, given, login_name(), "cli"))
        try:
            return planning.revoke(installation, tx, given, login_name())
        except OnplanError as error:
            if given.startswith(ID_PREFIX):  # a run may have such a name too, so that is tried first
                raise OnplanError(
                    f"There is no standing approval {quoted(given)}. `onplan approvals` lists them."
                ) from error
            raise

    ended = write(config, work)
    if isinstance(ended, list):
        answer_view.print_revoked_plans(given, ended)
    else:
        answer_view.print_revoked_approval(ended)


def stop(
    run: Annotated[str, typer.Argument(help="The run's id.")],
    undo: Annotated[bool, typer.Option("--undo", help="Let it go on. Its plans stay revoked.")] = False,
    config: ConfigOption = None,
) -> None:
    """Revoke a run, and block every call of it, reads too."""
    checked_text("ID", run, MAX_NAME_CHARS)
    write(config, lambda installation, tx: planning.stop(installation, tx, run, login_name(), undo=undo))
    say(f"Run {run} may go on. Its plans stay revoked, and a new one needs approval." if undo else f"Stopped {run}.")
