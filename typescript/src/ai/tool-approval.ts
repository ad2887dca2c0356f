/** AI SDK 7's `toolApproval` setting takes the place of a tool's `needsApproval`, so a guard's pauses are added to it. */

import type { ModelMessage } from "ai";
import type { Dispatcher } from "./dispatcher.js";
import { pauses } from "./tools.js";

type Status = string | { type: string } | undefined;
type ForAllTools = (asked: {
  toolCall: { toolCallId: string; toolName: string; input: unknown };
  messages: ModelMessage[];
}) => Status | PromiseLike<Status>;
type Context = { toolCallId: string; messages: ModelMessage[] };
type ForOneTool = Status | ((input: unknown, context: Context) => Status | PromiseLike<Status>);

export function withGuardApproval(setting: unknown, dispatcher: Dispatcher): unknown {
  async function combined(own: Status, name: string, input: unknown, context: Context): Promise<Status> {
    const isDenied = (typeof own === "object" ? own.type : own) === "denied";
    if (isDenied || !dispatcher.guarded.has(name)) return own;
    return (await pauses(dispatcher, name, input, context)) ? "user-approval" : own;
  }

  if (typeof setting === "function") {
    const forAllTools: ForAllTools = async (asked) => {
      const { toolCallId, toolName, input } = asked.toolCall;
      return combined(await setting(asked), toolName, input, { toolCallId, messages: asked.messages });
    };
    return forAllTools;
  }
  const given = Object.entries(setting as Record<string, ForOneTool>).filter(([, own]) => own != null);
  return Object.fromEntries(
    given.map(([name, own]): [string, ForOneTool] => [
      name,
      async (input, context) =>
        combined(typeof own === "function" ? await own(input, context) : own, name, input, context),
    ]),
  );
}
