import {
  type Arguments,
  type CallOptions,
  checkedFlag,
  checkedFormat,
  checkedName,
  checkedSeconds,
  checkedSignal,
  checkOptions,
  planOf,
  requestOf,
  type Steps,
  type WaitOptions,
} from "./arguments.js";
import { type Decision, decisionOf } from "./decision.js";
import { ConfigError } from "./errors.js";
import type { SendOptions } from "./gateway-api.js";
import type { JsonObject } from "./json.js";
import { runFunction } from "./local-tool.js";
import type { CallRequest, FieldsOf, HoldState, Mode, SessionPath, SessionView, ToolFormat } from "./mode.js";
import { Result } from "./result.js";
import { IntentToken, type SignedPlan } from "./tokens.js";
import { warn } from "./warn.js";
import type { Hold, ReplyOf, ToolDefinitions, Wire } from "./wire.js";

export interface PlanOptions {
  /** What the plan is for, as approvers read it. */
  goal?: string | undefined;
}

export interface ToolsOptions<Format extends ToolFormat = ToolFormat> {
  format?: Format | undefined;
  /** List only the tools that the current plan names. */
  planned?: boolean | undefined;
}

export interface FunctionOptions<Args, Value> extends WaitOptions {
  /** The program's own function that runs the tool. It gets the arguments that were checked. */
  via: (args: Args) => Value | Promise<Value>;
}

/** The part of a session that changes. Sessions that differ only in their options share one. */
interface LiveState {
  exposed: boolean;
  /** The program has called `expose()` since the last task began. */
  messageExposed: boolean;
  /** The token that calls are made under. Without one, they follow the run's current plan. */
  token?: string | undefined;
  plan?: SignedPlan | undefined;
  /** The id of the run, once it is joined. A name would be looked up again for each call. */
  run?: string;
}

/** A session's state and the steps that change it. The client and the framework adapters use it; programs do not. */
export class SessionInternals {
  constructor(
    readonly mode: Mode,
    readonly start: SessionView,
    /** Whether the session's user and tenant are its client's, so that a run's name means the same to both. */
    readonly hasClientIdentity: boolean,
    readonly live: LiveState = {
      exposed: start.stated.exposed ?? false,
      messageExposed: false,
      token: start.stated.token ?? undefined,
    },
  ) {}

  view(): SessionView {
    const { run = this.start.stated.run, exposed, token } = this.live;
    return { ...this.start, stated: { ...this.start.stated, run, exposed, token } };
  }

  post<Path extends SessionPath>(path: Path, fields: FieldsOf<Path>, options?: SendOptions): Promise<ReplyOf<Path>> {
    return this.mode.post(this.view(), path, fields, options);
  }

  /** A session that shares this one's run, plan and exposure. */
  with(overrides: Pick<Wire["SessionState"], "unplanned" | "sources_first">): Session {
    const start = { ...this.start, stated: { ...this.start.stated, ...overrides } };
    return new Session(new SessionInternals(this.mode, start, this.hasClientIdentity, this.live));
  }

  async join(messageExposed = false): Promise<void> {
    const { run, plan } = await this.mode.join(this.view(), messageExposed);
    this.live.run = run;
    this.live.plan ??= plan;
  }

  /** Unless `message` is true, the user's message at hand may still be planned on. */
  exposeRun(message = false): Promise<void> {
    // Every later call carries the flag, so a failure to store it now cannot leave the run clean.
    this.live.exposed = true;
    this.live.messageExposed ||= message;
    return this.join(message);
  }

  /** Verifies a declared plan, and makes it the session's. */
  async adopt(reply: Wire["PlanReply"], isTask: boolean): Promise<IntentToken> {
    const signed = await this.mode.verified(reply);
    this.live.plan = signed;
    // A sub-agent stays under its delegated token; any other session follows the run's current plan.
    this.live.token = signed.claims.parent ? signed.jwt : undefined;
    if (isTask) this.live.messageExposed = false;
    return new IntentToken(signed, reply.message, reply.hold_id);
  }

  /** Records a refusal that a framework adapter makes by itself. */
  async refuse(tool: string, args: unknown, reason: Wire["RefusalRequest"]["reason"], message: string) {
    const request = requestOf("tool", tool, args);
    return decisionOf(await this.post("/v1/refusals", { tool: request.name, args: request.args, reason, message }));
  }
}

const internals = new WeakMap<Session, SessionInternals>();

export function internalsOf(session: Session): SessionInternals {
  const found = internals.get(session);
  if (!found) throw new ConfigError("This takes a session. Get one with `await client.session()`.");
  return found;
}

/** One caller in one run. Get one from `client.session()`. */
export class Session {
  readonly #own: SessionInternals;

  /** @internal */
  constructor(own: SessionInternals) {
    this.#own = own;
    internals.set(this, own);
  }

  /**
   * The run's name or id. Pass it to `session({ run })` or `revoke`, in this process or another.
   *
   * A session that has its own user or tenant gives the id, since another owner's run may have the same name.
   */
  get run(): string {
    const { hasClientIdentity, live, start } = this.#own;
    return (hasClientIdentity ? start.stated.run : undefined) ?? live.run ?? "";
  }

  /** The token of the plan that this session last declared, or found when it joined its run. */
  get token(): IntentToken | null {
    const { plan } = this.#own.live;
    return plan ? new IntentToken(plan) : null;
  }

  /** Declares a plan, which has authority if the run has read no untrusted content, or once it is approved. */
  async startPlan(steps: Steps, options: PlanOptions = {}): Promise<IntentToken> {
    checkOptions("startPlan", options, ["goal"]);
    return this.#own.adopt(await this.#own.post("/v1/plans", planOf(steps, options.goal)), false);
  }

  /** Declares a plan that was made from trusted input alone. It is vouched even in an exposed run. */
  async startTask(steps: Steps, options: PlanOptions = {}): Promise<IntentToken> {
    checkOptions("startTask", options, ["goal"]);
    return this.#own.adopt(await this.#own.post("/v1/tasks", planOf(steps, options.goal)), true);
  }

  /** Signs part of the plan over to a sub-agent, which acts through `client.session({ token })`. */
  async delegate(agent: string, steps: Steps, options: PlanOptions = {}): Promise<IntentToken> {
    checkOptions("delegate", options, ["goal"]);
    const fields = { ...planOf(steps, options.goal), delegate_to: checkedName("agent", agent) };
    const reply = await this.#own.post("/v1/plans", fields);
    return new IntentToken(await this.#own.mode.verified(reply), reply.message, reply.hold_id);
  }

  /** Decides a call without running it or spending a use. It may open a hold; holds and blocks are recorded. */
  async check(tool: string, args?: Arguments): Promise<Decision> {
    return this.#own.mode.check(this.#own.view(), requestOf("tool", tool, args));
  }

  /**
   * Checks a call against the verified plan's expiry, tools, exact values and simple bounds, with no I/O.
   *
   * It can turn a call away early, but never admit one: only `dispatch` does.
   */
  enforceLocal(tool: string, args?: Arguments): Decision {
    return this.#own.mode.precheck(this.#own.live.plan, requestOf("tool", tool, args));
  }

  /** Decides a call to one of the program's own functions, runs it, and returns its value. Or throws `Refused`. */
  dispatch<Value, Args = JsonObject>(
    tool: string,
    args: Arguments,
    options: FunctionOptions<Args, Value>,
  ): Promise<Value>;
  /** Decides a call, spends a use and forwards it to its server. Or throws `Refused`. */
  dispatch(tool: string, args?: Arguments, options?: CallOptions): Promise<Result>;
  async dispatch(
    tool: string,
    args?: Arguments,
    options: CallOptions & Partial<FunctionOptions<JsonObject, unknown>> = {},
  ): Promise<unknown> {
    checkOptions("dispatch", options, ["via", "wait", "idempotencyKey", "signal"]);
    const request = requestOf("tool", tool, args, options);
    const { via } = options;
    if (via == null) return this.#call(request);
    if (typeof via !== "function") throw new ConfigError("`via` takes the function that runs the tool.");
    if (request.idempotencyKey) {
      throw new ConfigError("A function's value is not kept. Leave out `idempotencyKey` beside `via`.");
    }
    return runFunction(await this.#own.mode.admitFunction(this.#own.view(), request), via);
  }

  /** Reads a resource, under the same rules as a call. Give `server` only if the URI does not identify it. */
  async readResource(uri: string | URL, options: WaitOptions & { server?: string | undefined } = {}): Promise<Result> {
    checkOptions("readResource", options, ["server", "wait", "signal"]);
    return this.#call(requestOf("resource", uri, undefined, options));
  }

  async getPrompt(name: string, args?: Record<string, string>, options: WaitOptions = {}): Promise<Result> {
    checkOptions("getPrompt", options, ["wait", "signal"]);
    return this.#call(requestOf("prompt", name, args, options));
  }

  /** Says that the model has been given untrusted content. It holds for the next call even if it is not awaited. */
  expose(): Promise<void> {
    const stored = this.#own.exposeRun(true);
    stored.catch(() => {}); // only a program that awaits it is told of a failure
    return stored;
  }

  /** The run's last 200 holds in any state, oldest first. */
  holds(): Promise<Hold[]> {
    return this.#own.post("/v1/runs/holds", {});
  }

  /** Returns the hold's state once it is no longer pending, or "pending" after `timeout` seconds. */
  async wait(holdId: string, timeout: number, options: Pick<WaitOptions, "signal"> = {}): Promise<HoldState> {
    checkOptions("wait", options, ["signal"]);
    const [hold, seconds] = [checkedName("holdId", holdId), checkedSeconds("timeout", timeout)];
    return this.#own.mode.wait(this.#own.view(), hold, seconds, checkedSignal(options.signal));
  }

  /** Tool definitions for a model, as this session's identity sees them. */
  async tools<Format extends ToolFormat = "mcp">(
    options: ToolsOptions<Format> = {},
  ): Promise<ToolDefinitions[Format][]> {
    checkOptions("tools", options, ["format", "planned"]);
    const fields = { format: checkedFormat(options.format), planned: checkedFlag("planned", options.planned) };
    const { tools, warnings } = await this.#own.post("/v1/runs/tools", fields);
    warnings?.forEach(warn);
    return tools as ToolDefinitions[Format][];
  }

  async #call(request: CallRequest): Promise<Result> {
    return new Result(await this.#own.mode.call(this.#own.view(), request));
  }
}
