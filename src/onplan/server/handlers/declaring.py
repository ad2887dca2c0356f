"""The gateway's own tool, `declare_plan`. An amendment waits for its answer as a held call does."""

from onplan.core.decision import Decision
from onplan.core.errors import InvalidPlan, Refused
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import plan_tool
from onplan.mediator.admission import own_holds
from onplan.mediator.admission.hold_notices import tell_the_desktop
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.mediator import Mediator
from onplan.mediator.state.installation import logger
from onplan.server.client.exchange import Exchange
from onplan.server.handlers import replies
from onplan.server.handlers.host_approval import HostApproval, InputRequired


async def declare_plan(mediator: Mediator, exchange: Exchange, scope: Scope, request: Request) -> JsonObject:
    installation = mediator.installation
    in_host = HostApproval(installation, exchange, scope, request)
    try:
        if request.args_problem:
            raise InvalidPlan(f"The plan is refused: {request.args_problem}.")
        if "steps" not in request.args:
            raise InvalidPlan('The plan has no `steps`. Write {"goal": "...", "steps": [{"tool": "...", "args": {}}]}.')
        await in_host.take_round()
        declared = await mediator.declare(scope, request.args, None)
        if declared.hold_id:
            held = Decision("hold", "unvouched_plan", declared.message, hold_id=declared.hold_id)
            logger.warning("onplan: a change of the plan waits for you. See `onplan holds %s`.", held.hold_id)
            await in_host.on_hold(held)
            tell_the_desktop(installation, declared.hold_id, "plan")
            state = await own_holds.wait(installation, scope, declared.hold_id, installation.config.settings.hold_wait)
            if state not in ("approved", "used", "denied"):
                return replies.failure(held.message, held)
            declared = await mediator.declare(scope, request.args, None)
    except InputRequired as asking:
        return asking.result
    except InvalidPlan as error:
        return replies.failure(f"{error} The plan was not declared: correct it, and call {plan_tool.NAME} again.")
    except Refused as refused:
        return replies.failure(str(refused), refused.decision)
    finally:
        await in_host.close()
    return {"content": [{"type": "text", "text": declared.message}], "isError": False}
