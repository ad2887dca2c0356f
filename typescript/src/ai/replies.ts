/** What a model is told about a call, and what a program is told about a pause. */

import { isObject, type Json, type JsonObject, stringify } from "../json.js";

/** The call was refused or has failed. The message is for the model. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** The question that a paused call waits on. */
export interface Hold {
  holdId: string;
  message: string;
  /** The name that the model sees. For an amendment it is `declare_plan`. */
  tool: string;
  args: unknown;
  run: string;
}

/** An MCP tool's result: its text, or its text with its images. */
export type ToolReply = string | { text: string; images: { mediaType: string; data: string }[] };

/** Throws `ToolError` if the tool reported one. */
export function replyOf(result: JsonObject): ToolReply {
  const texts: string[] = [];
  const images: { mediaType: string; data: string }[] = [];
  for (const block of Array.isArray(result.content) ? result.content.filter(isObject) : []) {
    const { type, mimeType, data } = block;
    if (type === "image" && typeof mimeType === "string" && typeof data === "string") {
      images.push({ mediaType: mimeType, data });
    } else {
      texts.push(textOf(block));
    }
  }
  const text = texts.join("\n") || (result.structuredContent == null ? "" : stringify(result.structuredContent));
  if (result.isError === true) throw new ToolError(`The tool reported an error: ${text}`);
  return images.length > 0 ? { text, images } : text;
}

function textOf(block: JsonObject): string {
  const text: Json | undefined = block.text ?? (isObject(block.resource) ? block.resource.text : undefined);
  if (typeof text === "string") return text;
  return block.type === "resource_link" ? stringify(block) : "[Content that is neither text nor an image is left out.]";
}
