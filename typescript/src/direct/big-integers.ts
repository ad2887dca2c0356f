/**
 * Carries integers beyond 2^53 through the MCP SDK, which reads and writes messages with the built-in JSON.
 *
 * Inside the SDK each is a string with a random prefix. The prefix never leaves this process, so no text can pass for one.
 */

import { randomUUID } from "node:crypto";
import { type Json, parse, stringify } from "../json.js";

const PREFIX = randomUUID();
const CARRIED = new RegExp(`"${PREFIX}(-?\\d+)"`, "g");

/** JSON text as the SDK may read it. Throws `BadJson`. */
export function textForSdk(text: string): string {
  if (!/\d{16}/.test(text)) return text;
  return JSON.stringify(parse(text), (_, value) => (typeof value === "bigint" ? PREFIX + value : value));
}

/** JSON text that the SDK wrote, as a server must get it. */
export function textFromSdk(text: string): string {
  return text.replace(CARRIED, "$1");
}

export function valueForSdk<Value>(value: unknown): Value {
  return JSON.parse(textForSdk(stringify(value)));
}

export function valueFromSdk(value: unknown): Json {
  return parse(textFromSdk(JSON.stringify(value ?? null)));
}
