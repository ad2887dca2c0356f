/** Makes the AI SDK's tools for a run: onplan's own, and a guarded copy of each of the program's. */

import { asSchema, dynamicTool, type JSONSchema7, jsonSchema, type ModelMessage, type Tool, type ToolSet } from "ai";
import { ConfigError } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Call, Dispatcher } from "./dispatcher.js";
import { isResuming } from "./messages.js";
import type { ToolReply } from "./replies.js";
import { PLAN_TOOL } from "./run.js";

/** A tool of onplan's, with a schema that every model API takes. */
export interface Offered {
  name: string;
  description?: string;
  inputSchema: JSONSchema7;
}

interface CallContext {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal | undefined;
}

export async function guardedTools(dispatcher: Dispatcher, offered: Offered[], own: ToolSet): Promise<ToolSet> {
  const tools = new Map(offered.map((each) => [each.name, offeredTool(dispatcher, each)]));
  for (const [name, tool] of Object.entries(own)) {
    if (tools.has(name) || name === PLAN_TOOL) {
      throw new ConfigError(`onplan has a tool named '${name}' too. Rename yours, and prepare each call only once.`);
    }
    if (isRunByProvider(name, tool)) dispatcher.runByProvider.add(name);
    tools.set(name, dispatcher.runByProvider.has(name) ? tool : await guardedFunction(dispatcher, name, tool));
  }
  return Object.fromEntries(tools);
}

/** Whether the AI SDK is to pause at this call. */
export async function pauses(dispatcher: Dispatcher, name: string, input: unknown, context: CallContext) {
  const call = callOf(name, input, context);
  // AI SDK 6 drops a resumed call that no longer needs approval. Running it is decided like any other call.
  return call.hasPaused || (await dispatcher.holdOn(call)) !== null;
}

function callOf(name: string, input: unknown, { toolCallId: id, messages, abortSignal: signal }: CallContext): Call {
  return { id, name, input, hasPaused: isResuming(messages, id), signal };
}

function offeredTool(dispatcher: Dispatcher, { name, description, inputSchema }: Offered): Tool {
  dispatcher.guarded.add(name);
  return dynamicTool({
    description,
    inputSchema: jsonSchema(inputSchema),
    needsApproval: (input, context) => pauses(dispatcher, name, input, context),
    execute(input, context) {
      const call = callOf(name, input, context);
      return name === PLAN_TOOL ? dispatcher.declarePlan(call) : dispatcher.callServer(call);
    },
    toModelOutput({ output }) {
      const reply = output as ToolReply;
      if (typeof reply === "string") return { type: "text", value: reply };
      const images = reply.images.map((image) => ({ type: "image-data" as const, ...image }));
      return { type: "content", value: reply.text ? [{ type: "text", text: reply.text }, ...images] : images };
    },
  });
}

/** The definitions of the program's own functions among the tools. */
export async function definitionsOf(tools: ToolSet) {
  const named = Object.entries(tools);
  for (const [name, tool] of named) refuseIfForeign(name, tool);
  const own = named.filter(([, tool]) => tool.type !== "provider" || tool.execute);
  return Promise.all(own.map(([name, tool]) => definitionOf(name, tool)));
}

async function definitionOf(name: string, tool: Tool) {
  const inputSchema = (await asSchema(tool.inputSchema).jsonSchema) as JsonObject;
  const outputSchema = tool.outputSchema && ((await asSchema(tool.outputSchema).jsonSchema) as JsonObject);
  const description = typeof tool.description === "string" ? tool.description : "";
  return { name, description, inputSchema, outputSchema };
}

/** Throws for a tool whose definition a stranger may have written. */
function refuseIfForeign(name: string, tool: Tool): void {
  if (tool.type === "dynamic" || (tool.type === "provider" && tool.id.endsWith(".mcp"))) {
    throw new ConfigError(
      `onplan cannot guard '${name}', which is a dynamic or hosted MCP tool. ` +
        "Put its server in onplan's config, or define it with tool() if it is your own.",
    );
  }
}

/** Throws for a tool that acts where onplan cannot decide. */
function isRunByProvider(name: string, tool: Tool): boolean {
  refuseIfForeign(name, tool);
  if (tool.execute) return false;
  if (tool.type === "provider") return true;
  throw new ConfigError(`onplan cannot guard '${name}', which has no \`execute\` and so runs elsewhere. Give it one.`);
}

async function guardedFunction(dispatcher: Dispatcher, name: string, tool: Tool): Promise<Tool> {
  const { run } = dispatcher;
  const { validate } = asSchema(tool.inputSchema);
  const definition = await definitionOf(name, tool);
  run.memory.functions.set(name, definition);
  dispatcher.guarded.add(name);
  if (!validate) dispatcher.unvalidated.add(name);

  const recordingRefusals = async (input: unknown) => {
    const result = (await validate?.(input)) ?? { success: true as const, value: input };
    if (!result.success)
      await run.refuse(name, input, "invalid_arguments", `The schema of '${name}' refuses the arguments.`);
    return result;
  };
  return {
    ...tool,
    inputSchema: jsonSchema(definition.inputSchema, { validate: recordingRefusals }),
    needsApproval: async (input, context) =>
      (await pauses(dispatcher, name, input, context)) ||
      (typeof tool.needsApproval === "function" ? tool.needsApproval(input, context) : tool.needsApproval === true),
    execute: (input, context) =>
      dispatcher.callFunction(callOf(name, input, context), (checked) => finalValue(tool.execute?.(checked, context))),
  } as Tool;
}

/** The last value of a generator. Its earlier ones are not passed on, since no check has seen them. */
async function finalValue(returned: unknown): Promise<unknown> {
  if (typeof returned !== "object" || returned === null || !(Symbol.asyncIterator in returned)) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}
