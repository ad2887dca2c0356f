/** The path from a model's tool call to a session. */

import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import type { ModelMessage } from "ai";
import type { Decision } from "../decision.js";
import { ConfigError, IntentMismatch, InvalidPlan, Refused, UpstreamError } from "../errors.js";
import { MAX_ARGUMENT_BYTES } from "../generated/constants.js";
import { isObject, type Json, type JsonObject, same, snapshot, stringify } from "../json.js";
import type { Session } from "../session.js";
import { warn } from "../warn.js";
import type { Wire } from "../wire.js";
import { type AnyMessage, rejectedCalls, userTexts } from "./messages.js";
import type { ModelCall, ModelWatcher } from "./model.js";
import { type Hold, replyOf, ToolError, type ToolReply } from "./replies.js";
import { PLAN_TOOL, type Run } from "./run.js";

const REJECTED = "Blocked, not run: a person rejected this call. Do not repeat it.";
const PLAN_FIRST = `Not run: call ${PLAN_TOOL} first, with every call that the task needs.`;
const ONE_PLAN = "Not declared: a turn takes one plan, and this turn has one. Put all the steps in one plan.";
const PLAN_WAITS =
  `Not run: the plan of this turn needed a person's answer. See what ${PLAN_TOOL} returned, ` +
  "and make this call again if the plan is approved.";

/** Set in code that a model's words started. An agent that runs there is a sub-agent, whichever guard it has. */
const inATool = new AsyncLocalStorage<true>();

/** A tool call, by the name that the model sees. */
export interface Call {
  id: string;
  name: string;
  input: unknown;
  /** The call was paused, and comes from the message history. */
  hasPaused?: boolean;
  signal?: AbortSignal | undefined;
}

/** A refusal that the guard makes by itself. It is always recorded, and enforced except in observe mode. */
interface GuardRefusal {
  reason: Wire["RefusalRequest"]["reason"];
  message: string;
}

/** What became of a plan that the model declared. */
interface Declared {
  message: string;
  holdId?: string | null;
  isRefused?: boolean;
}

/** A call with its converted arguments, and the session to make it in. */
interface Prepared {
  name: string;
  args: JsonObject;
  session: Session;
  isBeforePlan: boolean;
  refusal: GuardRefusal | undefined;
}

/** Decides and runs the tool calls of one `generateText` or `streamText`. A call that does not run throws `ToolError`. */
export class Dispatcher implements ModelWatcher {
  /** The names of the tools whose calls come here. */
  readonly guarded = new Set<string>();
  /** The names of the tools that the model's provider runs by itself. */
  readonly runByProvider = new Set<string>();
  /** Those of the functions whose schema has no validator, so that onplan converts and checks their arguments. */
  readonly unvalidated = new Set<string>();
  #rejected: { toolName: string; input: unknown }[] = [];
  /** The last turn, if the model declared a plan in it. */
  #turn: { planId: string; declared: Declared; callIds: Set<string> } | undefined;

  constructor(readonly run: Run) {}

  /** Takes the input of the run, before `prepareStep` can change it, and starts the task for its message. */
  async start(messages: ModelMessage[], signal: AbortSignal | undefined): Promise<void> {
    const { run } = this;
    const { planner, group } = run.settings;
    await run.watch(messages);
    // The user's later message may ask for a rejected call after all.
    const since = planner ? messages.findLastIndex((message) => message.role === "user") : 0;
    this.#rejected = rejectedCalls(messages.slice(Math.max(since, 0)));
    if (!planner) return;
    if (inATool.getStore()) return run.expose();
    const texts = userTexts(messages);
    if (texts.length === 0) return;
    run.memory.givenBack.clear();
    await planner.plan(run.session, texts, { tools: run.functions.functions, group, onlyKnown: true, signal });
  }

  async beforeModel(prompt: readonly AnyMessage[], tools: string[]): Promise<string> {
    const unguarded = tools.find((name) => !this.guarded.has(name) && !this.runByProvider.has(name));
    if (unguarded !== undefined) {
      throw new ConfigError(`The tool '${unguarded}' is not guarded. Put it in the \`tools\` of guard.prepare().`);
    }
    await this.run.watch(prompt);
    return this.run.settings.planner ? (await this.#instructions()).text : "";
  }

  /** Declares the turn's first valid plan before its other calls, whose results the model has not seen. */
  async afterModel(calls: ModelCall[], readOutside: boolean): Promise<void> {
    if (readOutside) await this.run.expose();
    this.run.expectResults(
      calls.filter((call) => !this.runByProvider.has(call.toolName)).map((call) => call.toolCallId),
    );
    this.#turn = undefined;
    for (const { toolName, toolCallId, input } of this.guarded.has(PLAN_TOOL) ? calls : []) {
      if (toolName !== PLAN_TOOL) continue;
      const declared = await this.#declare(parsedOrText(input));
      if ("reason" in declared) continue;
      this.#turn = { planId: toolCallId, declared, callIds: new Set(calls.map((call) => call.toolCallId)) };
      return;
    }
  }

  /** The hold that this call waits on, if any. It does not run the call, and throws if onplan cannot be asked. */
  async holdOn(call: Call): Promise<Hold | null> {
    const hold = (args: unknown, { holdId, message }: Declared | Decision) =>
      holdId ? { holdId, message, tool: call.name, args, run: this.run.session.run } : null;
    if (call.name === PLAN_TOOL) {
      const outcome = await this.#planOutcome(call);
      return "reason" in outcome ? null : hold(call.input, outcome);
    }
    const { name, args, session, isBeforePlan, refusal } = await this.#prepared(call);
    if (isBeforePlan || refusal) return null;
    const decision = await session.check(name, args);
    return isHeld(decision) ? hold(args, decision) : null;
  }

  /** Returns what to tell the model of its plan. Observe mode hides a refusal, but does not declare that plan. */
  async declarePlan(call: Call): Promise<string> {
    const outcome = await this.#planOutcome(call);
    if ("reason" in outcome) {
      await this.#refuse(call, outcome);
      return "Noted. Now make the calls.";
    }
    if (outcome.holdId || outcome.isRefused) throw new ToolError(outcome.message);
    return outcome.message;
  }

  /** Calls an MCP tool. */
  async callServer(call: Call): Promise<ToolReply> {
    const prepared = await this.#checked(call);
    const result = await prepared.session
      .dispatch(prepared.name, prepared.args, { signal: call.signal })
      .catch((error) => {
        throw this.#forTheModel(call, prepared, error);
      });
    return replyOf(result.raw);
  }

  /** Calls one of the program's functions, with the arguments that were checked. Its own errors pass unchanged. */
  async callFunction(call: Call, execute: (input: unknown) => Promise<unknown>): Promise<unknown> {
    const prepared = await this.#checked(call);
    let hasStarted = false;
    const via = (checked: JsonObject) => {
      hasStarted = true;
      // A schema may have made values such as dates, which were checked in their JSON form.
      const isUnchanged = same(checked, snapshot(call.input, MAX_ARGUMENT_BYTES));
      return inATool.run(true, execute, isUnchanged ? call.input : checked);
    };
    return prepared.session.dispatch(prepared.name, prepared.args, { via, signal: call.signal }).catch((error) => {
      throw hasStarted ? error : this.#forTheModel(call, prepared, error);
    });
  }

  #instructions(): Promise<Wire["GuardInstructions"]> {
    return this.run.inner.post("/v1/guard/instructions", this.run.functions);
  }

  /** What has become of this plan by now. Declaring an amendment again only asks for its answer. */
  async #planOutcome(call: Call): Promise<Declared | GuardRefusal> {
    // The history may have been edited, so a plan from it is never vouched by itself.
    if (call.hasPaused) await this.run.expose();
    await this.run.beforeCall(call.id);
    const turn = this.#turn;
    if (turn?.planId === call.id && !turn.declared.holdId) return turn.declared;
    if (turn && turn.planId !== call.id && turn.callIds.has(call.id))
      return { reason: "not_in_plan", message: ONE_PLAN };
    return this.#declare(call.input);
  }

  async #declare(input: unknown): Promise<Declared | GuardRefusal> {
    if (this.#isRejected(PLAN_TOOL, input)) return { reason: "denied", message: REJECTED };
    try {
      // A list alone would pass for a program's plan, which is held to fewer rules than a model's.
      if (!isObject(input)) throw new InvalidPlan("The arguments are refused: they must be an object with `steps`.");
      const { message, holdId } = await this.run.declare(input);
      return { message, holdId };
    } catch (error) {
      if (error instanceof Refused) return { message: error.message, isRefused: true };
      if (!(error instanceof InvalidPlan)) throw error;
      return { reason: "invalid_arguments", message: `${error.message} Correct the plan and declare it again.` };
    }
  }

  async #prepared(call: Call): Promise<Prepared> {
    const { run } = this;
    await run.beforeCall(call.id);
    let args = call.input as JsonObject;
    let refusal = this.#refusalOf(call);
    if (this.unvalidated.has(call.name)) {
      const { functions, group } = run.functions;
      const own = functions.filter(({ name }) => name === call.name);
      const checked = await run.inner.post("/v1/guard/arguments", { functions: own, group, name: call.name, args });
      args = checked.args as JsonObject;
      if (checked.problem) refusal = { reason: "invalid_arguments", message: checked.problem };
    }
    let { unplanned } = run.inner.view().stated;
    // A call before the plan is decided as unplanned, so onplan records it and observe mode lets it run.
    const isBeforePlan = !run.settings.planner && !(await run.hasPlan());
    if (isBeforePlan) unplanned = "block";
    if (run.settings.planner && unplanned !== "ask" && (await this.#instructions()).unplanned) unplanned = "ask";
    const sourcesFirst = !call.hasPaused && !run.memory.givenBack.has(keyOf(call));
    const session = run.inner.with({ unplanned, sources_first: sourcesFirst });
    return { name: run.realName(call.name), args, session, isBeforePlan, refusal };
  }

  async #checked(call: Call): Promise<Prepared> {
    const prepared = await this.#prepared(call);
    if (prepared.refusal) await this.#refuse(call, prepared.refusal);
    return prepared;
  }

  #refusalOf(call: Call): GuardRefusal | undefined {
    if (this.#isRejected(call.name, call.input)) return { reason: "denied", message: REJECTED };
    // While the turn's plan is a question, or was denied, each other call would ask again.
    const turn = this.#turn;
    const planWaits = turn?.callIds.has(call.id) && (turn.declared.holdId || turn.declared.isRefused);
    return planWaits ? { reason: "not_in_plan", message: PLAN_WAITS } : undefined;
  }

  #isRejected(name: string, input: unknown): boolean {
    return this.#rejected.some((each) => each.toolName === name && same(each.input as Json, input as Json));
  }

  async #refuse(call: Call, { reason, message }: GuardRefusal): Promise<void> {
    if (await this.run.refuse(call.name, call.input, reason, message)) throw new ToolError(message);
  }

  #forTheModel(call: Call, prepared: Prepared, error: unknown): unknown {
    if (error instanceof UpstreamError) {
      return new ToolError(
        `${error.message} ${error.sent ? "It may have run, so do not repeat it." : "It was not run."}`,
      );
    }
    if (!(error instanceof Refused)) return error;
    if (prepared.isBeforePlan && error instanceof IntentMismatch) return new ToolError(PLAN_FIRST);
    if (error.decision.reason === "unknown_tool" && prepared.name !== call.name) {
      warn(`${call.name} is blocked. See that \`local_tools\` has the group '${this.run.settings.group}'.`);
    }
    // The step that its `from` names has not run. The model is told so once, and a repeat asks a person.
    if (isHeld(error.decision) && !error.decision.holdId) this.run.memory.givenBack.add(keyOf(call));
    return new ToolError(error.message);
  }
}

function isHeld(decision: Decision): boolean {
  return decision.action === "hold" && !decision.allowed;
}

function keyOf(call: Call): string {
  return createHash("sha256")
    .update(stringify([call.name, call.input]))
    .digest("hex");
}

function parsedOrText(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}
