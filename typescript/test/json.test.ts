import { expect, test } from "vitest";
import { BadJson, parse, parseStrictly, same, snapshot, stringify } from "../src/json.js";

let seed = 19;
function below(limit: number): number {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}

function anyValue(scalars: unknown[], depth = 3): unknown {
  const items = () => Array.from({ length: below(4) }, () => anyValue(scalars, depth - 1));
  const kind = depth ? below(3) : 0;
  if (kind === 0) return scalars[below(scalars.length)];
  const keys = ["a", "__proto__", 'q"\\', "é😀"];
  return kind === 1 ? items() : Object.fromEntries(items().map((item, index) => [keys[index], item]));
}

const PLAIN = [null, true, false, 0, -7, 0.1, 1e-7, 2 ** 53 - 1, "", "a\\", '"\n\u0000', "😀", "12345678901234567890"];

test("every value comes back as it was written, whatever the size of its numbers", () => {
  const scalars = [...PLAIN, 2n ** 53n, -(2n ** 64n) - 1n, 10n ** 400n, 2 ** 60, 1e300];
  for (let round = 0; round < 2000; round++) {
    const value = anyValue(scalars);
    expect(parse(stringify(snapshot(value, 1e6)))).toStrictEqual(value);
  }
});

test("the parser accepts just what JSON.parse does", () => {
  const outcome = (read: (text: string) => unknown, text: string) => {
    try {
      return JSON.stringify(read(text), (_, value) => (typeof value === "bigint" ? Number(value) : value));
    } catch {
      return "refused";
    }
  };
  for (let round = 0; round < 2000; round++) {
    const text = JSON.stringify([anyValue(PLAIN), "1".repeat(40)], null, below(2));
    const at = below(text.length);
    const changed = text.slice(0, at) + (',:"\\[]{}-.e0 \n'[below(16)] ?? "") + text.slice(at + below(2));
    expect(outcome(parse, changed), changed).toBe(outcome(JSON.parse, changed));
  }
});

test("what is past a limit, or has two meanings, is refused", () => {
  let shared: unknown = "x";
  for (let level = 0; level < 60; level++) shared = [shared, shared];
  expect(() => snapshot(shared, 1000)).toThrow("larger than 1,000 bytes");
  for (const text of ["[".repeat(1e6), "9".repeat(4301), '{"a": 1, "a": 1}']) {
    expect(() => parseStrictly(text)).toThrow(BadJson);
  }
  for (const value of [10n ** 4300n, Number.POSITIVE_INFINITY, new Set(), Symbol(), Promise.resolve(), Buffer.of(1)]) {
    expect(() => snapshot({ value }, 1000)).toThrow(BadJson);
  }
});

test("a snapshot has what JSON.stringify would write", () => {
  const value = { when: new Date(0), where: new URL("https://example.com/"), absent: undefined, list: [undefined] };
  expect(snapshot(value, 1000)).toStrictEqual(JSON.parse(JSON.stringify(value)));
});

test("numbers are compared by their exact values", () => {
  expect([same(2 ** 60, 2n ** 60n), same(2 ** 60, 2n ** 60n + 1n), same(1, true)]).toEqual([true, false, false]);
});
