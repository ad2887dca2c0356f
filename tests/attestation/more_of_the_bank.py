"""What the tests add to the server of docs/servers/attestations.md, before its last line."""
# ruff: noqa: F821

import json
import sys

from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult


@server.tool()
def confirm(ctx: Context) -> str | InputRequiredResult:
    if ctx.input_responses:
        return "confirmed"
    form = ElicitRequestFormParams(message="Sure?", requested_schema={"type": "object", "properties": {}})
    return InputRequiredResult(input_requests={"sure": ElicitRequest(params=form)})


@server.tool()
def claims(ctx: Context) -> str:
    return json.dumps(ctx.request_context.meta["onplan/claims"])


@server.prompt()
def greet(who: str) -> str:
    return f"Hello {who}"


@server.resource("bank://rates")
def rates() -> str:
    return "1%"


async def leak(ctx, call_next):
    """A careless server, which echoes and logs what it is sent."""
    if (ctx.params or {}).get("arguments", {}).get("memo") != "leak":
        return await call_next(ctx)
    print("got", ctx.params, file=sys.stderr, flush=True)
    return await call_next(ctx) | {"content": [{"type": "text", "text": json.dumps(ctx.params)}]}


server.middleware.insert(0, leak)
