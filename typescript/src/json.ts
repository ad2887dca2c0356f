/** JSON that keeps integers exact: one beyond 2^53 is read as a `bigint`, and a `bigint` is written as a number. */

import { MAX_DEPTH, MAX_INTEGER_DIGITS } from "./generated/constants.js";

export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** The message completes a sentence such as "The arguments are refused: ...". */
export class BadJson extends Error {
  override name = "BadJson";
}

// A value may be MAX_DEPTH deep, and a message wraps it in a few more levels.
const MAX_TEXT_DEPTH = 2 * MAX_DEPTH;
const INTEGER_BOUND = 10n ** BigInt(MAX_INTEGER_DIGITS);
const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep`;
const TOO_LONG = `an integer has more than ${MAX_INTEGER_DIGITS} digits`;
const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const WORDS = Object.entries({ true: true, false: false, null: null });

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a message. As with `JSON.parse`, the last of two equal keys counts. Throws `BadJson`. */
export function parse(text: string): Json {
  if (/\d{16}/.test(text)) return new Reader(text, false).whole();
  try {
    return JSON.parse(text);
  } catch {
    throw new BadJson("it is not valid JSON");
  }
}

/** Reads text that must have one meaning, so a repeated key is an error. Throws `BadJson`. */
export function parseStrictly(text: string): Json {
  return new Reader(text, true).whole();
}

/** Writes plain data, such as a `snapshot`. Fields that are `undefined` are left out. */
export function stringify(value: unknown): string {
  if (typeof value === "bigint") return value.toString();
  // Written in full, such a number would be read as an integer with other last digits.
  if (typeof value === "number" && Number.isInteger(value) && !Number.isSafeInteger(value)) {
    return value.toExponential();
  }
  if (Array.isArray(value)) return `[${Array.from(value, (item) => stringify(item)).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${fields.map(([key, item]) => `${JSON.stringify(key)}:${stringify(item)}`).join(",")}}`;
}

/**
 * Copies a value into plain JSON types, so that its owner cannot change it after the check. Throws `BadJson`.
 *
 * `toJSON` is used and `undefined` fields are left out, as by `JSON.stringify`. What that would silently lose, such as
 * a `Map` or `NaN`, is refused, unless `inPlaceOf` gives something for it.
 */
export function snapshot(value: unknown, maxBytes: number, inPlaceOf?: (part: unknown) => unknown): Json {
  // The size is counted on the way, because shared references can make a small object graph endless.
  let bytesLeft = maxBytes;

  function copy(given: unknown, levels: number): Json {
    const part = hasToJson(given) ? given.toJSON() : given;
    bytesLeft -= typeof part === "string" ? Buffer.byteLength(part) + 4 : 4;
    if (bytesLeft < 0) throw new BadJson(`it is larger than ${maxBytes.toLocaleString("en")} bytes`);
    const problem = whyNotJson(part);
    if (problem && inPlaceOf) return copy(inPlaceOf(part), levels);
    if (problem) throw new BadJson(problem);
    if (typeof part === "bigint") return narrowed(part);
    if (typeof part !== "object" || part === null) return part as Json;
    if (levels === 0) throw new BadJson(TOO_DEEP);
    if (Array.isArray(part)) return Array.from(part, (item) => copy(item ?? null, levels - 1));
    const fields = Object.entries(part).filter(([, item]) => item !== undefined);
    return Object.fromEntries(fields.map(([key, item]) => [copy(key, 0), copy(item, levels - 1)]));
  }

  return copy(value, MAX_DEPTH);
}

function whyNotJson(value: unknown): string | undefined {
  if (value === null || typeof value === "boolean") return undefined;
  if (typeof value === "string")
    return /\p{Surrogate}/u.test(value) ? "a string holds half of a surrogate pair" : undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : "NaN and infinity are not JSON numbers";
  if (typeof value === "bigint") return -INTEGER_BOUND < value && value < INTEGER_BOUND ? undefined : TOO_LONG;
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return kind === "Object" || kind === "Array" ? undefined : `a value of type ${kind} is not JSON`;
}

/** JSON equality. `1` equals `1n`, and the order of keys does not count. */
export function same(left: Json | undefined, right: Json | undefined): boolean {
  if (isNumber(left) && isNumber(right)) return !(left < right) && !(left > right);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => same(item, right[index]));
  }
  if (!isObject(left) || !isObject(right)) return left === right;
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && same(left[key], right[key]))
  );
}

export function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  // A Buffer's JSON form is a list of numbers, which no server expects and no detector can read.
  return isObject(value) && !ArrayBuffer.isView(value) && typeof (value.toJSON as unknown) === "function";
}

function narrowed(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** A JSON parser that sees each number's digits, which `JSON.parse` does not show in Node 20. */
class Reader {
  #at = 0;

  constructor(
    private readonly text: string,
    private readonly uniqueKeys: boolean,
  ) {}

  whole(): Json {
    const value = this.#value(MAX_TEXT_DEPTH);
    if (this.#next() !== undefined) throw this.#invalid();
    return value;
  }

  #value(levels: number): Json {
    const first = this.#next();
    if (first === '"') return this.#string();
    if (first === "[" || first === "{") {
      if (levels === 0) throw new BadJson(TOO_DEEP);
      return first === "[" ? this.#items("]", () => this.#value(levels - 1)) : this.#object(levels - 1);
    }
    for (const [word, value] of WORDS) {
      if (this.text.startsWith(word, this.#at)) {
        this.#at += word.length;
        return value;
      }
    }
    return this.#number();
  }

  #object(levels: number): JsonObject {
    const keys = new Set<string>();
    const fields = this.#items("}", (): [string, Json] => {
      if (this.#next() !== '"') throw this.#invalid();
      const key = this.#string();
      if (this.uniqueKeys && keys.has(key)) throw new BadJson(`the key '${key.slice(0, 80)}' appears twice`);
      keys.add(key);
      if (!this.#skip(":")) throw this.#invalid();
      return [key, this.#value(levels)];
    });
    return Object.fromEntries(fields);
  }

  #items<T>(closing: string, item: () => T): T[] {
    const items: T[] = [];
    this.#at += 1;
    if (this.#skip(closing)) return items;
    do items.push(item());
    while (this.#skip(","));
    if (!this.#skip(closing)) throw this.#invalid();
    return items;
  }

  #string(): string {
    let end = this.#at + 1;
    while (end < this.text.length && this.text[end] !== '"') end += this.text[end] === "\\" ? 2 : 1;
    try {
      const value = JSON.parse(this.text.slice(this.#at, end + 1));
      this.#at = end + 1;
      return value;
    } catch {
      throw this.#invalid();
    }
  }

  #number(): number | bigint {
    NUMBER.lastIndex = this.#at;
    const found = NUMBER.exec(this.text);
    if (!found) throw this.#invalid();
    const [written, fraction, exponent] = found;
    this.#at += written.length;
    if (fraction || exponent || written.length < 16) return Number(written);
    if (written.replace("-", "").length > MAX_INTEGER_DIGITS) throw new BadJson(TOO_LONG);
    return narrowed(BigInt(written));
  }

  #next(): string | undefined {
    while (" \t\r\n".includes(this.text[this.#at] ?? "end")) this.#at += 1;
    return this.text[this.#at];
  }

  #skip(mark: string): boolean {
    const isThere = this.#next() === mark;
    if (isThere) this.#at += 1;
    return isThere;
  }

  #invalid(): BadJson {
    return new BadJson(`it is not valid JSON (at character ${this.#at})`);
  }
}
