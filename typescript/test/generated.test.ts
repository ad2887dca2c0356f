import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import manifest from "../package.json";
import { generated } from "../scripts/generate.mjs";
import { VERSION } from "../src/generated/constants.js";

test("the generated files are current", async () => {
  const stale = (await generated()).filter(([file, text]) => readFileSync(file, "utf8") !== text);
  expect(
    stale.map(([file]) => file),
    "Run `make typescript-types`",
  ).toEqual([]);
});

test("the package has the Python package's version", () => {
  expect(manifest.version).toBe(VERSION);
});
