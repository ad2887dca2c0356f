/** Reads a YAML, JSON or JSONC config into values, and the variables of a dotenv file. */

import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { parse as parseEnv } from "dotenv";
import stripJsonComments from "strip-json-comments";
import { parseDocument, visit } from "yaml";
import { MAX_CONFIG_BYTES } from "../generated/constants.js";
import { type Json, parseStrictly, snapshot } from "../json.js";

/** What is wrong at a key of the config. */
export class Problem extends Error {
  constructor(key: string, what: string) {
    super(key ? `${key}: ${what}` : what);
  }
}

export function pathFrom(folder: string, path: string): string {
  return resolve(folder, path.replace(/^~(?=$|\/)/, homedir));
}

/** The syntax of the last suffix that names one. */
export function syntaxOf(file: string): string {
  const suffixes = basename(file).toLowerCase().split(".").slice(1);
  return suffixes.findLast((suffix) => /^(jsonc?|toml|ya?ml)$/.test(suffix)) ?? "yaml";
}

export function readConfigFile(file: string): Json {
  const syntax = syntaxOf(file);
  if (syntax === "toml") throw new Problem("", "`sdk` mode reads YAML and JSON. Convert it, or use `proxy` mode.");
  const text = readText(file, "");
  if (!syntax.startsWith("json")) return parseYaml(text);
  try {
    return parseStrictly(stripJsonComments(text, { trailingCommas: true }));
  } catch {
    throw new Problem("", "it is not JSON, or repeats a key. `onplan status` names the line.");
  }
}

export function readEnvFile(file: string, key: string): Record<string, string> {
  return parseEnv(readText(file, key));
}

function readText(file: string, key: string): string {
  try {
    if (statSync(file).size > MAX_CONFIG_BYTES) throw Object.assign(new Error(), { code: "it is too large" });
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const cause = error instanceof TypeError ? "it is not UTF-8 text" : (error as NodeJS.ErrnoException).code;
    throw new Problem(key, `${key ? file : "it"} cannot be read (${cause}). Check the path and the file.`);
  }
}

function parseYaml(text: string): Json {
  const document = parseDocument(text, { merge: true, logLevel: "silent" });
  const [error] = document.errors;
  // The library's own messages quote the file's lines, which may hold secrets.
  if (error) throw new Problem(`line ${error.linePos?.[0].line}`, `it is not YAML (${error.code}). Fix it there.`);
  visit(document, {
    Scalar(_, node) {
      // A number such as 007 or 1.10 stays as it was typed.
      if (typeof node.value === "number" && String(node.value) !== node.source) node.value = node.source;
    },
  });
  try {
    return snapshot(document.toJS({ maxAliasCount: 10_000 }), MAX_CONFIG_BYTES);
  } catch {
    throw new Problem("", "it has an alias or a value that cannot be read. Use only text, numbers, lists and maps.");
  }
}
