/** The digest of a call's arguments: SHA-256 of their RFC 8785 form, with a rule for integers that no double holds. */

import { createHash } from "node:crypto";
import { BadJson, isObject, type Json, snapshot } from "../json.js";

/** Absent arguments count as `{}`. Throws `BadJson` for all but an object of JSON values. */
export function digestOf(args: unknown): string {
  const copy = snapshot(args ?? {}, Number.POSITIVE_INFINITY);
  if (!isObject(copy)) throw new BadJson("they are not an object");
  return createHash("sha256").update(canonical(copy)).digest("hex");
}

function canonical(value: Json): string {
  // A snapshot has a bigint only beyond 2^53. The `n` keeps it apart from the double that a parser would round it to.
  if (typeof value === "bigint") return `${value}n`;
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.entries(value).sort(([left], [right]) => (left < right ? -1 : 1));
  return `{${fields.map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`).join(",")}}`;
}
