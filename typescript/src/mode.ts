/** The interface between a session and whatever decides and runs its calls. */

import type { Decision } from "./decision.js";
import type { SendOptions } from "./gateway-api.js";
import type { TOOL_FORMATS } from "./generated/constants.js";
import type { JsonObject } from "./json.js";
import type { Jwks } from "./jws.js";
import type { SignedPlan } from "./tokens.js";
import type { BodyOf, PostPath, ReplyOf, Wire } from "./wire.js";

export type ModeName = "local" | "sdk" | "proxy";
export type ToolFormat = (typeof TOOL_FORMATS)[number];
export type HoldState = Wire["HoldState"]["state"];
export type ListName = "prompts" | "resources" | "templates" | "servers";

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

/** The routes whose body has a session. */
export type SessionPath = {
  [Path in PostPath]: BodyOf<Path> extends { session: Wire["SessionState"] } ? Path : never;
}[PostPath];

/** Such a body, but for the session and the capabilities. */
export type FieldsOf<Path extends SessionPath> = Omit<BodyOf<Path>, "session" | "capabilities">;

/** The operations behind a client and its sessions. */
export interface Mode {
  /** Sends a request of the session that is the same in every mode. */
  post<Path extends SessionPath>(
    view: SessionView,
    path: Path,
    fields: FieldsOf<Path>,
    options?: SendOptions,
  ): Promise<ReplyOf<Path>>;
  /** Verifies a plan's token and steps, and notes what `precheck` needs. */
  verified(reply: Wire["PlanReply"]): Promise<SignedPlan>;
  join(view: SessionView, messageExposed: boolean): Promise<{ run: string; plan?: SignedPlan | undefined }>;
  wait(view: SessionView, holdId: string, seconds: number, signal?: AbortSignal): Promise<HoldState>;
  check(view: SessionView, request: CallRequest): Promise<Decision>;
  /** Decides, spends and forwards. Returns the MCP result. */
  call(view: SessionView, request: CallRequest): Promise<JsonObject>;
  admitFunction(view: SessionView, request: CallRequest): Promise<AdmittedFunction>;
  precheck(plan: SignedPlan | undefined, request: CallRequest): Decision;
  revoke(view: SessionView, tokenOrId: string): Promise<void>;
  /** Returns the hold's state after the answer. */
  answer(answer: Wire["AnswerRequest"]): Promise<HoldState>;
  jwks(): Promise<Jwks>;
  listing(what: ListName, view: SessionView): Promise<JsonObject[]>;
  close(): Promise<void>;
}
