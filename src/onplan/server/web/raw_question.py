"""Screens a question that a program's own server has asked, for a client that has none of onplan's logic."""

import sys

from onplan.config.model import Sampling, ServerConfig
from onplan.mediator.admission import labelling
from onplan.mediator.admission.tickets import Ticket
from onplan.mediator.servers.call_context import CallContext, Deployment
from onplan.mediator.servers.question_policy import QuestionPolicy
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.state.installation import Installation
from onplan.protocol import api
from onplan.server.client.parked_calls import ModernCall
from onplan.upstream import Unanswered

# The program's own config has the budget, and the program counts against it.
_NO_BUDGET = ServerConfig(sampling=Sampling(max_tokens=sys.maxsize))


async def screened_question(
    installation: Installation, caller: str, ticket: Ticket, body: api.QuestionRequest
) -> api.QuestionReply:
    """Masks the question, and gives what the detectors find in it to the ticket's run. `caller` is a key."""
    config, server = installation.config, ticket.record_fields["server"] or ""
    screen, capabilities = Screen.of(config, server), body.capabilities or {}
    params, given = await installation.workers.run(caller, lambda: screen.apply(body.params))
    await labelling.store_given(installation, ticket.record_fields, given)
    others = tuple(f"{name}__" for name in config.servers if name != server)
    policy = QuestionPolicy(server, _NO_BUDGET, Deployment(), lambda tool: tool.startswith(others))
    call = CallContext(peer=ModernCall(caller, capabilities))
    try:
        return api.QuestionReply(params=await policy.question(body.method, params, capabilities, call))
    except Unanswered as refusal:
        return api.QuestionReply(refusal=str(refusal))
