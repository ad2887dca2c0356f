/**
 * `enforceLocal`: turns away a call that plainly fits no step of a verified plan.
 *
 * It is no decision engine. It knows names, exact values and simple bounds, and is silent about every other
 * constraint and about any value that the tool's schema might convert, such as "7" for an integer.
 */

import { blocked, type Decision, decisionOf } from "./decision.js";
import { isNumber, isObject, type Json, type JsonObject, same } from "./json.js";
import type { CallRequest } from "./mode.js";
import { EXPIRED, type SignedPlan } from "./tokens.js";

const KEEP_TO_THE_PLAN = "Keep to the plan, or tell the user what it lacks.";
const NOT_TURNED_AWAY = decisionOf({
  action: "allow",
  reason: "planned",
  message: "Allowed: nothing in the call plainly differs from the plan.",
});

/** `tool` is the real name of the request's tool. */
export function precheck(plan: SignedPlan | undefined, tool: string, request: CallRequest, enforce: boolean): Decision {
  if (request.argsProblem) {
    const why = `the arguments for ${quoted(tool)} are refused: ${request.argsProblem}`;
    return blocked("invalid_arguments", why, "Correct them, and call again.");
  }
  if (plan && Date.now() / 1000 >= plan.claims.exp) return EXPIRED;
  const why = plan ? whyOffPlan(plan, tool, request.args) : `no plan covers ${quoted(tool)}`;
  if (!why) return NOT_TURNED_AWAY;
  const decision = blocked("not_in_plan", why, KEEP_TO_THE_PLAN);
  const message = `Observe mode let this call run. With enforcement on: ${decision.message}`;
  return enforce ? decision : decisionOf({ ...decision, message, enforced: false });
}

function whyOffPlan(plan: SignedPlan, tool: string, args: JsonObject): string | undefined {
  let first: string | undefined;
  for (const step of plan.steps) {
    if (step.tool !== tool) continue;
    const miss = step.args === "any" ? undefined : missOfFields(step.args, args, "");
    if (!miss) return undefined;
    first ??= miss;
  }
  if (!first) return `the plan has no step for ${quoted(tool)}`;
  return `this call to ${quoted(tool)} differs from the plan: ${first}`;
}

function missOfFields(written: JsonObject, value: JsonObject, prefix: string): string | undefined {
  const extra = Object.keys(value).find((name) => !Object.hasOwn(written, name));
  if (extra !== undefined) return `argument ${quoted(prefix + extra)} is not in the step`;
  for (const [name, constraint] of Object.entries(written)) {
    if (Object.hasOwn(value, name)) {
      const miss = missOf(constraint, value[name] as Json, prefix + name);
      if (miss) return miss;
    } else if (!(isObject(constraint) && constraint.optional === true)) {
      return `argument ${quoted(prefix + name)} is missing`;
    }
  }
  return undefined;
}

function missOf(written: Json, value: Json, where: string): string | undefined {
  const spec = isObject(written) ? written : { equals: written };
  const problem = problemOf(spec, value);
  if (problem) return `argument ${quoted(where)} ${problem}`;
  if (spec.each !== undefined && Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const miss = missOf(spec.each, item, `${where}[${index}]`);
      if (miss) return miss;
    }
  }
  return isObject(spec.fields) && isObject(value) ? missOfFields(spec.fields, value, `${where}.`) : undefined;
}

function problemOf({ equals, one_of: options, min, max, max_length: longest }: JsonObject, value: Json) {
  if (equals !== undefined && !mayBe(value, equals)) return "is not the stated value";
  if (Array.isArray(options) && !options.some((option) => mayBe(value, option))) return "is none of the listed values";
  if (isNumber(value) && isNumber(min) && value < min) return "is below the minimum";
  if (isNumber(value) && isNumber(max) && value > max) return "is above the maximum";
  if (typeof value === "string" && isNumber(longest) && isLonger(value, longest)) return "is longer than the limit";
  return undefined;
}

/** Whether the value is the stated one, or a schema could convert it: text to any other type, 0 and 1 to a boolean. */
function mayBe(value: Json | undefined, stated: Json | undefined): boolean {
  if (typeof value === "string") return typeof stated !== "string" || value === stated;
  if (isNumber(value) && typeof stated === "boolean") return true;
  if (Array.isArray(value) && Array.isArray(stated)) {
    return value.length === stated.length && value.every((item, index) => mayBe(item, stated[index]));
  }
  if (!isObject(value) || !isObject(stated)) return same(value, stated);
  const keys = Object.keys(value);
  return (
    keys.length === Object.keys(stated).length &&
    keys.every((key) => Object.hasOwn(stated, key) && mayBe(value[key], stated[key]))
  );
}

/** Characters are code points. */
function isLonger(text: string, limit: number | bigint): boolean {
  let count = 0;
  for (const _ of text) if (++count > limit) return true;
  return false;
}

function quoted(name: string): string {
  return `'${JSON.stringify(name.slice(0, 80)).slice(1, -1)}'`;
}
