import { isObject, type Json, type JsonObject } from "./json.js";

/** A server's answer to a tool call, a resource read or a prompt request. */
export class Result {
  /** @param raw The whole result as the server sent it, with any fields that onplan does not know. */
  constructor(readonly raw: JsonObject) {}

  /** A tool's content blocks, a resource's contents, or a prompt's messages. */
  get content(): Json[] {
    return [this.raw.content, this.raw.contents, this.raw.messages].find(Array.isArray) ?? [];
  }

  /** All the text in `content`, joined by line breaks. */
  get text(): string {
    return this.content.flatMap((block) => textOf(block) ?? []).join("\n");
  }

  /** The tool's `structuredContent`, or null. */
  get structured(): Json {
    return this.raw.structuredContent ?? null;
  }

  /** Whether the tool ran and reported an error, which throws nothing. */
  get isError(): boolean {
    return this.raw.isError === true;
  }
}

function textOf(block: Json | undefined): string | undefined {
  if (!isObject(block)) return undefined;
  return typeof block.text === "string" ? block.text : textOf(block.resource ?? block.content);
}
