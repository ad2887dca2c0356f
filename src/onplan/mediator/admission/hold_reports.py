"""A hold as a person who may answer it gets it, in `onplan holds` and `/v1/holds`.

It adds to `approvals.report` what an agent must not learn: the plan's values, and what other calls were given.
"""

import time

import msgspec

from onplan.core import hold_words
from onplan.core.holds import Hold
from onplan.core.jsonvalue import JsonObject
from onplan.mediator.admission import approvals, step_outlook
from onplan.mediator.admission.hold_remarks import remark_on
from onplan.mediator.admission.waiting_list import task_of
from onplan.mediator.origins.of_hold import origins_of
from onplan.mediator.state.agent_status import agent_status
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction


def for_approver(
    installation: Installation,
    tx: Transaction,
    hold: Hold,
    *,
    reveal: bool = False,
    with_steps: bool = False,
    tenant: str | None = None,
) -> JsonObject:
    """`tenant` is that of the person, if they see only one."""
    report = approvals.report(installation, tx, hold, reveal=reveal, with_steps=with_steps)
    if hold.plan and "steps" in report:
        report["outlook"] = step_outlook.of_plan(installation, tx, installation.plan_state(tx, hold.plan))
    action, unusual = hold_words.summary(hold, None if reveal else installation.config.masker)
    origins = msgspec.to_builtins(origins_of(installation, tx, hold))
    for each in origins["targets"]:
        each["record"] = each["record"] and installation.keys.record_ids.shown_to(tenant, each["record"])
    return report | {
        "summary": {"action": hold_words.as_text(action), "unusual": hold_words.as_text(unusual)},
        "task": msgspec.to_builtins(task_of(installation, tx, hold.run)),
        "origins": origins,
        "remark": remark_on(installation.config, tx, hold, time.time()),
        "agent_status": msgspec.to_builtins(agent_status(tx, hold, time.time())),
    }
