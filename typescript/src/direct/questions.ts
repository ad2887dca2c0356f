/** The limits of the program's config on what a server may ask: sampling, elicitation and roots. */

import { realpathSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { INVALID_PARAMS, ProtocolError } from "@modelcontextprotocol/client";
import { isObject, type Json, type JsonObject } from "../json.js";
import type { ServerConfig } from "./config.js";

type Question = "sampling/createMessage" | "elicitation/create" | "roots/list";

/** What a call has spent on sampling. */
export interface Sampled {
  rounds: number;
  tokens: number;
}

/** A question that is refused. The message is sent to the server. */
export function unanswered(why: string, code: number = INVALID_PARAMS): ProtocolError {
  return new ProtocolError(code, why);
}

/** The part of the program's capabilities that a server is told of. */
export function offered(capabilities: JsonObject, { sampling, roots }: ServerConfig): JsonObject {
  const isOn: Record<string, unknown> = { sampling, roots, elicitation: true };
  return Object.fromEntries(Object.entries(capabilities).filter(([name]) => isOn[name]));
}

export function canBeAsked(capabilities: JsonObject, method: string, params: JsonObject): method is Question {
  const { sampling, elicitation, roots } = capabilities;
  if (method === "sampling/createMessage") {
    return isObject(sampling) && (!(params.tools || params.toolChoice) || "tools" in sampling);
  }
  if (method !== "elicitation/create") return method === "roots/list" && isObject(roots);
  const mode = params.mode ?? "form";
  return isObject(elicitation) && (mode === "form" || (mode === "url" && "url" in elicitation));
}

/** Spends a round of the call's budget, and returns the parameters that fit in it. */
export function withinBudget(params: JsonObject, spent: Sampled, { sampling }: ServerConfig): JsonObject {
  const { maxRounds, maxTokens } = sampling || { maxRounds: 0, maxTokens: 0 };
  if (spent.rounds >= maxRounds || spent.tokens >= maxTokens) {
    throw unanswered(`the call has used its sampling budget of ${maxRounds} rounds and ${maxTokens} tokens`);
  }
  const left = maxTokens - spent.tokens;
  const wanted = params.maxTokens;
  const granted = typeof wanted === "number" && Number.isInteger(wanted) && wanted > 0 ? Math.min(wanted, left) : left;
  spent.rounds += 1;
  spent.tokens += granted;
  // A host sees all servers' results as one context, so it is never asked to include that.
  return { ...params, maxTokens: granted, ...("includeContext" in params && { includeContext: "none" }) };
}

/** The program's roots, cut down to the configured folders. */
export function withinRoots(answer: JsonObject, { roots: folders }: ServerConfig): JsonObject {
  if (!Array.isArray(folders)) return answer;
  const roots = (Array.isArray(answer.roots) ? answer.roots : []).flatMap((root): Json[] => {
    if (!isObject(root) || typeof root.uri !== "string" || !/^file:\/\/(localhost)?\//.test(root.uri)) return [];
    const own = fileURLToPath(root.uri);
    if (folders.some((folder) => isUnder(own, folder))) return [root];
    return folders.filter((folder) => isUnder(folder, own)).map((folder) => ({ uri: pathToFileURL(folder).href }));
  });
  return { ...answer, roots };
}

function isUnder(path: string, folder: string): boolean {
  return join(resolved(path), sep).startsWith(join(resolved(folder), sep));
}

/** The path with the links resolved in as much of it as exists. */
function resolved(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return dirname(path) === path ? path : join(resolved(dirname(path)), basename(path));
  }
}
