/** Reads the AI SDK's message history. A browser may have written it, so nothing in it gives authority. */

import type { ModelMessage, ToolCallPart } from "ai";

/** A message as the program passes it, or as the model is sent it. */
export interface AnyMessage {
  role: string;
  content: string | readonly { type: string; toolCallId?: string }[];
}

export function partsOf(message: AnyMessage): readonly { type: string; toolCallId?: string }[] {
  return typeof message.content === "string" ? [] : message.content;
}

export function hasAttachment(message: AnyMessage): boolean {
  return message.role === "user" && partsOf(message).some((part) => part.type !== "text");
}

/** The texts in the user's role, with the newest last. Empty unless the input ends with one, system messages aside. */
export function userTexts(messages: readonly ModelMessage[]): string[] {
  if (messages.findLast((message) => message.role !== "system")?.role !== "user") return [];
  return messages.flatMap(({ role, content }) => {
    if (role !== "user") return [];
    if (typeof content === "string") return [content];
    return [content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")];
  });
}

/** Whether the messages end with an answer to this call's approval request, so that the run is being resumed. */
export function isResuming(messages: readonly ModelMessage[], callId: string): boolean {
  const last = messages.at(-1);
  if (last?.role !== "tool") return false;
  const answers = last.content.flatMap((part) => (part.type === "tool-approval-response" ? [part.approvalId] : []));
  const hasResult = last.content.some((part) => part.type === "tool-result" && part.toolCallId === callId);
  if (answers.length === 0 || hasResult) return false;
  return messages.some(
    ({ role, content }) =>
      role === "assistant" &&
      typeof content !== "string" &&
      content.some(
        (part) =>
          part.type === "tool-approval-request" && part.toolCallId === callId && answers.includes(part.approvalId),
      ),
  );
}

/** The calls whose approval request was answered with no. */
export function rejectedCalls(messages: readonly ModelMessage[]): ToolCallPart[] {
  const calls = new Map<string, ToolCallPart>();
  const byApproval = new Map<string, ToolCallPart | undefined>();
  const rejected: ToolCallPart[] = [];
  for (const { content } of messages) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call") calls.set(part.toolCallId, part);
      if (part.type === "tool-approval-request") byApproval.set(part.approvalId, calls.get(part.toolCallId));
      const call = part.type === "tool-approval-response" && !part.approved && byApproval.get(part.approvalId);
      if (call) rejected.push(call);
    }
  }
  return rejected;
}
