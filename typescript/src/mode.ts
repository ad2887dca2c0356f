/** The interface between a session and whatever decides and runs its calls. */

import type { Decision } from "./decision.js";
import type { TOOL_FORMATS } from "./generated/constants.js";
import type { JsonObject } from "./json.js";
import type { Jwks } from "./jws.js";
import type { SignedPlan } from "./tokens.js";
import type { BodyOf, Wire } from "./wire.js";

export type ModeName = "local" | "sdk" | "proxy";
export type ToolFormat = (typeof TOOL_FORMATS)[number];
export type HoldState = Wire["HoldState"]["state"];
export type ListName = "tools" | "prompts" | "resources" | "templates" | "servers";

/** The identity that the program states. A part that it leaves out is the API key's. */
export interface Caller {
  agent?: string | undefined;
  user?: string | undefined;
  tenant?: string | undefined;
  groups?: string[] | undefined;
  scopes?: string[] | undefined;
}

/** A snapshot of a session, taken for one request. */
export interface SessionView {
  stated: Wire["SessionState"];
  caller: Caller;
  plan?: SignedPlan | undefined;
}

/** A name and a private copy of the arguments. Arguments that are not JSON are left out, with `argsProblem` set. */
export interface CallRequest {
  kind: "tool" | "resource" | "prompt";
  name: string;
  args: JsonObject;
  argsProblem?: string | undefined;
  /** For a resource, the server to ask. */
  server?: string | undefined;
  /** Seconds to wait on a hold. */
  wait: number;
  idempotencyKey?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** How an admitted call ended, as `/v1/outcomes` takes it. `result` is the whole MCP result, not yet screened. */
export type Outcome = Omit<Wire["OutcomeRequest"], "ticket">;

/** A function of the program that may run once. */
export interface AdmittedFunction {
  /** The arguments that were checked. */
  args: JsonObject;
  /** Whether `redact` or a check must see the value before the agent may. */
  isScreened: boolean;
  /** Records the end. The reply is empty unless the agent must get something else. Throws if it may have nothing. */
  record(outcome: Outcome): Promise<Wire["OutcomeReply"]>;
}

/** What is declared: a plan, a part of one for a sub-agent, or a task. */
export type Declaration =
  ({ task?: false } & Omit<BodyOf<"/v1/plans">, "session">) | ({ task: true } & Omit<BodyOf<"/v1/tasks">, "session">);

export interface PlanOutcome {
  signed: SignedPlan;
  message: string;
  holdId: string | null;
}

/** The operations behind a client and its sessions. */
export interface Mode {
  join(view: SessionView, messageExposed: boolean): Promise<{ run: string; plan?: SignedPlan | undefined }>;
  declare(view: SessionView, declaration: Declaration): Promise<PlanOutcome>;
  conversation(view: SessionView): Promise<Wire["Conversation"]>;
  holds(view: SessionView): Promise<JsonObject[]>;
  wait(view: SessionView, holdId: string, seconds: number, signal?: AbortSignal): Promise<HoldState>;
  check(view: SessionView, request: CallRequest): Promise<Decision>;
  /** Decides, spends and forwards. Returns the MCP result. */
  call(view: SessionView, request: CallRequest): Promise<JsonObject>;
  admitFunction(view: SessionView, request: CallRequest): Promise<AdmittedFunction>;
  /** Records a refusal that a framework adapter makes by itself. */
  refuse(
    view: SessionView,
    request: CallRequest,
    reason: Wire["RefusalRequest"]["reason"],
    message: string,
  ): Promise<Decision>;
  precheck(plan: SignedPlan | undefined, request: CallRequest): Decision;
  revoke(tokenOrId: string, by: Caller): Promise<void>;
  /** Returns the hold's state after the answer. */
  answer(answer: Wire["AnswerRequest"]): Promise<HoldState>;
  jwks(): Promise<Jwks>;
  /** `query` holds further parameters of the route, such as the `format` of tools. */
  listing(what: ListName, view: SessionView, query?: Record<string, string | undefined>): Promise<JsonObject[]>;
  close(): Promise<void>;
}
