/** Checks and copies what a program passes to the SDK's methods. */

import { ConfigError, InvalidPlan } from "./errors.js";
import {
  LONGEST_TTL,
  MAX_ARGUMENT_BYTES,
  MAX_NAME_CHARS,
  MAX_PLAN_BYTES,
  TOOL_FORMATS,
} from "./generated/constants.js";
import { BadJson, isObject, parseStrictly, snapshot } from "./json.js";
import type { Caller, CallRequest, ToolFormat } from "./mode.js";
import type { Wire } from "./wire.js";

/** A tool's arguments, as an object or as the JSON text that a model wrote. Anything else is blocked. */
export type Arguments = unknown;

/** Steps, raw tool calls, or a model's arguments of `declare_plan`, also as JSON text. Else it is an `InvalidPlan`. */
export type Steps = unknown;

export interface IdentityOptions {
  user?: string | undefined;
  groups?: Iterable<string> | undefined;
  scopes?: Iterable<string> | undefined;
  tenant?: string | undefined;
}

export interface WaitOptions {
  /** How many seconds to wait on a hold. Default: 0. */
  wait?: number | undefined;
  /** Stops waiting. A call that has been allowed may have run all the same. */
  signal?: AbortSignal | undefined;
}

export interface CallOptions extends WaitOptions {
  /** With the same key, a repeated call gets the first one's result and runs nothing. */
  idempotencyKey?: string | undefined;
}

export const IDENTITY_OPTIONS = ["user", "groups", "scopes", "tenant"] as const;

/** Refuses an unknown option, since a misspelled `exposed` or `idempotencyKey` would silently guard less. */
export function checkOptions<Options extends object>(
  method: string,
  options: Options,
  known: readonly (keyof Options & string)[],
): void {
  const listed = `Its options are: ${known.join(", ")}.`;
  if (!isObject(options)) throw new ConfigError(`\`${method}\` takes its options as one object. ${listed}`);
  const unknown = Object.keys(options).find((key) => !(known as readonly string[]).includes(key));
  if (unknown !== undefined) throw new ConfigError(`\`${method}\` has no option \`${unknown}\`. ${listed}`);
}

export function checkedName(parameter: string, value: unknown): string {
  const fits = typeof value === "string" && value.length <= 2 * MAX_NAME_CHARS && [...value].length <= MAX_NAME_CHARS;
  if (!fits || !value || /[\p{Cc}\p{Surrogate}]/u.test(value)) {
    throw new ConfigError(`\`${parameter}\` takes printable text of 1 to ${MAX_NAME_CHARS} characters.`);
  }
  return value;
}

export function optionalName(parameter: string, value: unknown): string | undefined {
  return value == null ? undefined : checkedName(parameter, value);
}

export function optionalNames(parameter: string, values: unknown): string[] | undefined {
  if (values == null) return undefined;
  const isList = typeof values === "object" && Symbol.iterator in values;
  return (isList ? [...(values as Iterable<unknown>)] : [values]).map((value) => checkedName(parameter, value));
}

export function checkedFlag(parameter: string, value: unknown = false): boolean {
  if (typeof value !== "boolean") throw new ConfigError(`\`${parameter}\` takes true or false.`);
  return value;
}

export function checkedSeconds(parameter: string, value: unknown): number {
  if (typeof value !== "number" || !(value >= 0)) {
    throw new ConfigError(`\`${parameter}\` takes a number of seconds, from 0 up.`);
  }
  return Math.min(value, LONGEST_TTL);
}

export function checkedSignal(signal: unknown): AbortSignal | undefined {
  if (signal != null && !(signal instanceof AbortSignal)) throw new ConfigError("`signal` takes an AbortSignal.");
  return signal ?? undefined;
}

export function checkedFormat(format: unknown = "mcp"): ToolFormat {
  const known = TOOL_FORMATS.find((name) => name === format);
  if (!known) throw new ConfigError(`\`format\` takes one of: ${TOOL_FORMATS.join(", ")}.`);
  return known;
}

/** `base` with the parts that `options` state. */
export function callerOf(options: IdentityOptions, base: Caller): Caller {
  return {
    agent: base.agent,
    user: optionalName("user", options.user) ?? base.user,
    tenant: optionalName("tenant", options.tenant) ?? base.tenant,
    groups: optionalNames("groups", options.groups) ?? base.groups,
    scopes: optionalNames("scopes", options.scopes) ?? base.scopes,
  };
}

/** An unknown name and bad arguments are not refused here: the decision blocks the call and records the attempt. */
export function requestOf(
  kind: CallRequest["kind"],
  name: unknown,
  args: unknown,
  options: CallOptions & { server?: string | undefined } = {},
): CallRequest {
  const request = {
    kind,
    name: wellFormed(String(name)),
    server: optionalName("server", options.server),
    wait: checkedSeconds("wait", options.wait ?? 0),
    idempotencyKey: optionalName("idempotencyKey", options.idempotencyKey),
    signal: checkedSignal(options.signal),
  };
  try {
    // OpenAI sends arguments as JSON text, and as empty text when there are none.
    const copy = snapshot(
      typeof args === "string" ? parseStrictly(args.trim() || "{}") : (args ?? {}),
      MAX_ARGUMENT_BYTES,
    );
    if (!isObject(copy)) throw new BadJson("they must be an object of names and values");
    return { ...request, args: copy };
  } catch (error) {
    if (!(error instanceof BadJson)) throw error;
    return { ...request, args: {}, argsProblem: wellFormed(error.message) };
  }
}

type WrittenPlan = Pick<Wire["PlanRequest"], "steps" | "goal">;

/** A copy of what the program wrote. Whoever decides checks its shape, and says what is wrong with it. */
export function planOf(steps: unknown, goal: unknown): WrittenPlan {
  try {
    return {
      steps: snapshot(steps ?? null, MAX_PLAN_BYTES),
      goal: snapshot(goal ?? null, MAX_PLAN_BYTES),
    } as WrittenPlan;
  } catch (error) {
    throw error instanceof BadJson ? new InvalidPlan(`The plan is refused: ${error.message}.`) : error;
  }
}

/** The text with U+FFFD in place of each half of a surrogate pair, which JSON cannot carry. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
