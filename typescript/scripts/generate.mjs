// Writes src/generated from the Python package: the types of /v1/openapi.json, constants, and the plan tool.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import openapiTypes, { astToString } from "openapi-typescript";

const HEADER = "// Generated from the Python package by `make typescript-types`. Do not edit.\n\n";
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const literal = (value) => JSON.stringify(value, null, 2);

/** The text of each generated file, by its path. */
export async function generated() {
  const printed = execFileSync(path("../../.venv/bin/python"), [path("from_python.py")], { maxBuffer: 2 ** 26 });
  const { openapi, constants, planTools } = JSON.parse(printed);
  const files = {
    "api.ts": astToString(await openapiTypes(openapi, { defaultNonNullable: false, emptyObjectsUnknown: true })),
    "constants.ts": Object.entries(constants)
      .map(([name, value]) => `export const ${name} = ${literal(value)}${Array.isArray(value) ? " as const" : ""};\n`)
      .join(""),
    "plan-tools.ts": `export const PLAN_TOOLS = ${literal(planTools)};\n`,
  };
  return Object.entries(files).map(([name, text]) => [path(`../src/generated/${name}`), HEADER + text]);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [file, text] of await generated()) writeFileSync(file, text);
}
