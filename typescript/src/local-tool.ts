/** Runs an admitted function of the program, reports how it ended, and gives the agent what the reply allows. */

import { wellFormed } from "./arguments.js";
import { errorOf, UpstreamError } from "./errors.js";
import { MAX_MESSAGE_BYTES, MAX_NAME_CHARS } from "./generated/constants.js";
import { type Json, type JsonObject, snapshot } from "./json.js";
import type { AdmittedFunction } from "./mode.js";
import { Result } from "./result.js";
import type { Wire } from "./wire.js";

const NOT_JSON =
  "The function ran, but its value is withheld: some of it is not JSON, so `redact` and checks cannot see it. " +
  "Do not repeat the call. The function must return text, numbers, plain objects and arrays.";

/** Returns the function's own value, or its JSON form if any of it was masked or replaced. */
export async function runFunction(admitted: AdmittedFunction, via: (args: JsonObject) => unknown): Promise<unknown> {
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  let value: unknown;
  try {
    value = await via(admitted.args);
  } catch (error) {
    const told = described(error);
    const reply = await admitted.record({ raw: "function", status: "error", seconds: seconds(), ...told });
    requireGiven(reply);
    if (reply.error_text == null || reply.error_text === told.error_text) throw error;
    throw new UpstreamError(`The function threw ${told.error_class}: ${reply.error_text}`, { kind: "withheld" });
  }

  const ended = { raw: "function", status: "ok", seconds: seconds() } as const;
  const { copy, isWhole } = jsonForm(value);
  const result = typeof copy === "string" ? { content: [{ type: "text", text: copy }] } : { structuredContent: copy };
  // Without a result, the reply says that the value is withheld.
  const reply = await admitted.record(copy === undefined ? ended : { ...ended, result });
  if (admitted.isScreened && !isWhole) throw new UpstreamError(NOT_JSON, { kind: "withheld" });
  requireGiven(reply);
  if (!reply.result) return value;
  return "structuredContent" in reply.result ? reply.result.structuredContent : textOf(reply);
}

function requireGiven(reply: Wire["OutcomeReply"]): void {
  if (reply.error) throw errorOf(reply.error);
  if (reply.withheld) throw new UpstreamError(textOf(reply), { kind: "withheld" });
}

function textOf(reply: Wire["OutcomeReply"]): string {
  return new Result((reply.result ?? {}) as JsonObject).text;
}

/** As much of a value as JSON can show. There is no copy of one that is too large, too deep or circular. */
function jsonForm(value: unknown): { copy: Json | undefined; isWhole: boolean } {
  let isWhole = true;
  const inPlaceOf = (part: unknown) => {
    if (part instanceof Map) return [...part.keys()].every(isText) ? Object.fromEntries(part) : [...part];
    if (part instanceof Set) return [...part];
    if (typeof part === "string") return wellFormed(part);
    isWhole &&= typeof part === "number";
    return null;
  };
  try {
    const copy = snapshot(value ?? null, MAX_MESSAGE_BYTES, inPlaceOf);
    return { copy, isWhole };
  } catch {
    return { copy: undefined, isWhole: false };
  }
}

function isText(value: unknown): boolean {
  return typeof value === "string";
}

function described(error: unknown): { error_class: string; error_text: string } {
  try {
    const [name, text] = error instanceof Error ? [error.name, error.message] : ["Error", error];
    const plainName = String(name).replace(/\W/g, "").slice(0, MAX_NAME_CHARS);
    return { error_class: plainName || "Error", error_text: wellFormed(String(text)) };
  } catch {
    return { error_class: "Error", error_text: "" };
  }
}
