"""A stdio server on the official Python SDK that announces updates, asks for visits to URLs, and samples with tools."""

import json
import os

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated
from mcp.shared.exceptions import UrlElicitationRequiredError

TOOLS = ("touch", "watched", "crash", "declared", "visit", "needs_visit", "complete", "sample")
bus = InMemorySubscriptionBus()
listen_handler = ListenHandler(bus)
watched = []
completed = set()


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in TOOLS])


async def list_resources(context, params):
    names = ("today", "other", "private")
    return types.ListResourcesResult(resources=[types.Resource(name=name, uri=f"note://{name}") for name in names])


async def read_resource(context, params):
    return types.ReadResourceResult(contents=[types.TextResourceContents(uri=params.uri, text="A note")])


async def subscribe(context, params):
    watched.append(params.uri)
    return types.EmptyResult()


async def unsubscribe(context, params):
    watched.remove(params.uri)
    return types.EmptyResult()


async def listen(context, params):
    uris = params.notifications.resource_subscriptions or []
    watched.extend(uris)
    try:
        return await listen_handler(context, params)
    finally:
        for uri in uris:
            watched.remove(uri)


def text(value):
    return types.CallToolResult(content=[types.TextContent(type="text", text=json.dumps(value))])


async def ask(context, params, question, result_type):
    if context.protocol_version < "2026":
        answer = await context.session.send_request(question, result_type)
    elif params.input_responses:
        answer = params.input_responses["q"]
    else:
        return types.InputRequiredResult(input_requests={"q": question})
    return text(answer.model_dump(by_alias=True, exclude_none=True))


async def call_tool(context, params):
    args, is_legacy = params.arguments or {}, context.protocol_version < "2026"
    visit = types.ElicitRequestURLParams(
        message="Sign in", url=args.get("url", "https://example.com/in"), elicitation_id=args.get("id")
    )
    match params.name:
        case "touch":
            for uri in args["uris"]:
                if not is_legacy:
                    await bus.publish(ResourceUpdated(uri))
                elif watched:
                    await context.session.send_resource_updated(uri)
        case "crash":
            os._exit(1)
        case "declared":
            return text(context.session.client_capabilities.model_dump(by_alias=True, exclude_none=True))
        case "visit":
            return await ask(context, params, types.ElicitRequest(params=visit), types.ElicitResult)
        case "needs_visit" if args["id"] not in completed:
            raise UrlElicitationRequiredError([visit])
        case "complete":
            completed.add(args["id"])
            await context.session.send_elicit_complete(args["id"])
        case "sample":
            message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Look it up"))
            tool = types.Tool(name=args["tool"], input_schema={"type": "object"})
            asked = types.CreateMessageRequestParams(messages=[message], max_tokens=900, tools=[tool])
            return await ask(
                context, params, types.CreateMessageRequest(params=asked), types.CreateMessageResultWithTools
            )
    return text(sorted(set(watched)))


server = Server(
    "notebook",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_resources=list_resources,
    on_read_resource=read_resource,
    on_subscribe_resource=subscribe,
    on_unsubscribe_resource=unsubscribe,
    on_subscriptions_listen=listen,
)


async def main():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


anyio.run(main)
