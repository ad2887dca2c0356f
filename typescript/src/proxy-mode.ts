/** `proxy` mode: `/v1` decides each call and sends it to the server. The other modes build on it. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Callbacks } from "./callbacks.js";
import { type Decision, decisionOf } from "./decision.js";
import { InvalidToken, StoreError, UpstreamError } from "./errors.js";
import { type GatewayApi, type SendOptions, unlessAborted } from "./gateway-api.js";
import { MAX_INPUT_ROUNDS, UNRECORDED } from "./generated/constants.js";
import { isObject, type JsonObject, stringify } from "./json.js";
import type { Jwks } from "./jws.js";
import type {
  AdmittedFunction,
  CallRequest,
  FieldsOf,
  HoldState,
  ListName,
  Mode,
  Outcome,
  SessionPath,
  SessionView,
} from "./mode.js";
import { precheck } from "./precheck.js";
import { SignedPlan } from "./tokens.js";
import { warn } from "./warn.js";
import type { BodyOf, ReplyOf, Wire } from "./wire.js";

const POLL_STEP_MS = 20;
const LONGEST_WAIT_SECONDS = 25;

export class ProxyMode implements Mode {
  protected readonly capabilities: Record<string, JsonObject> | undefined;
  readonly #realNames = new Map<string, string>();
  #keys: Jwks | undefined;
  #enforce = true;

  constructor(
    protected readonly gateway: GatewayApi,
    protected readonly callbacks: Callbacks,
  ) {
    this.capabilities = Object.keys(callbacks.capabilities).length ? callbacks.capabilities : undefined;
  }

  async close(): Promise<void> {
    this.gateway.close();
  }

  post<Path extends SessionPath>(
    view: SessionView,
    path: Path,
    fields: FieldsOf<Path>,
    options?: SendOptions,
  ): Promise<ReplyOf<Path>> {
    const body = { session: view.stated, capabilities: this.capabilities, ...fields };
    return this.gateway.post(path, body as unknown as BodyOf<Path>, options);
  }

  async join(view: SessionView, messageExposed: boolean): Promise<{ run: string; plan?: SignedPlan | undefined }> {
    const joined = await this.post(view, "/v1/runs", { message_exposed: messageExposed });
    this.#noteEnforcement(joined.enforce ?? true);
    return { run: joined.run, plan: joined.plan ? await this.verified(joined.plan) : undefined };
  }

  async verified(reply: Wire["PlanReply"]): Promise<SignedPlan> {
    for (const [alias, name] of Object.entries(reply.aliases)) this.#realNames.set(alias, name);
    this.#noteEnforcement(reply.enforce);
    try {
      if (this.#keys) return new SignedPlan(reply.token, reply.leaves, this.#keys);
    } catch (error) {
      if (!(error instanceof InvalidToken)) throw error; // or else the keys may have been rotated
    }
    this.#keys = await this.jwks();
    return new SignedPlan(reply.token, reply.leaves, this.#keys);
  }

  /** Asks in short requests, since a proxy cuts a silent one, and a gateway that stops answers early. */
  async wait(view: SessionView, hold: string, seconds: number, signal?: AbortSignal): Promise<HoldState> {
    const deadline = performance.now() / 1000 + seconds;
    const left = () => Math.max(deadline - performance.now() / 1000, 0);
    for (;;) {
      const timeout = Math.min(left(), LONGEST_WAIT_SECONDS);
      const { state } = await this.post(view, "/v1/runs/waits", { hold, timeout }, { signal });
      if (state !== "pending" || left() === 0) return state;
    }
  }

  async check(view: SessionView, request: CallRequest): Promise<Decision> {
    return decisionOf(await this.gateway.post("/v1/checks", await this.body(view, request)));
  }

  async call(view: SessionView, request: CallRequest): Promise<JsonObject> {
    const { signal } = request;
    let body = await this.body(view, request);
    let server = "";
    for (let round = 0; round <= MAX_INPUT_ROUNDS; round++) {
      const reply = await this.gateway.post("/v1/calls", body, { signal, noTimeout: true }).catch((error) => {
        const hidesEarlierRounds = round > 0 && error instanceof UpstreamError && !error.sent;
        throw hidesEarlierRounds ? new UpstreamError(error.message, { ...error, sent: true }) : error;
      });
      const result = reply.result as JsonObject;
      if (!reply.needs_input) return result;
      server = reply.server ?? "";
      const answers = await unlessAborted(this.answers(server, result.inputRequests), signal);
      if (!Object.keys(answers).length) await sleep(POLL_STEP_MS * round);
      body = { ...body, request_state: result.requestState as string | undefined, input_responses: answers };
    }
    const message = `The server still wanted input after ${MAX_INPUT_ROUNDS} rounds. Check the callbacks' answers.`;
    throw new UpstreamError(message, { server, kind: "input_failed" });
  }

  async admitFunction(view: SessionView, request: CallRequest): Promise<AdmittedFunction> {
    const body = { ...(await this.body(view, request)), via: true, pin: undefined };
    const admission = await this.gateway.post("/v1/admissions", body, { signal: request.signal, noTimeout: true });
    if (!admission.ticket) {
      const message = "The reply is not onplan's, so nothing was run. Check `url` and any proxy.";
      throw new UpstreamError(message, { kind: "http_error", sent: false });
    }
    return {
      args: (admission.args as JsonObject | null | undefined) ?? request.args,
      isScreened: Boolean(admission.checks_result || admission.redact?.length),
      record: (outcome) => this.report(admission, outcome),
    };
  }

  precheck(plan: SignedPlan | undefined, request: CallRequest): Decision {
    return precheck(plan, this.#realNames.get(request.name) ?? request.name, request, this.#enforce);
  }

  async revoke({ stated }: SessionView, token: string): Promise<void> {
    await this.gateway.post("/v1/revocations", { token, user: stated.user, identity: stated.identity });
  }

  async answer(answer: Wire["AnswerRequest"]): Promise<HoldState> {
    return (await this.gateway.post("/v1/answers", answer)).state as HoldState;
  }

  jwks(): Promise<Jwks> {
    return this.gateway.get("/.well-known/jwks.json");
  }

  listing(what: ListName, { stated }: SessionView): Promise<JsonObject[]> {
    return this.gateway.get(`/v1/${what}`, {
      user: stated.user ?? undefined,
      identity: stated.identity ? stringify(stated.identity) : undefined,
      capabilities: this.capabilities && stringify(this.capabilities),
    });
  }

  protected async body(view: SessionView, request: CallRequest): Promise<Wire["CallRequest"]> {
    const { kind, name, args, server, wait } = request;
    return {
      session: view.stated,
      capabilities: this.capabilities,
      kind,
      name,
      args,
      args_problem: request.argsProblem,
      server,
      wait,
      idempotency_key: request.idempotencyKey,
    };
  }

  /** The callbacks' answers to the `inputRequests` of a result. */
  protected async answers(server: string, asked: unknown): Promise<JsonObject> {
    const answers: [string, JsonObject][] = [];
    try {
      for (const [key, item] of Object.entries(isObject(asked) ? asked : {})) {
        const { method, params } = item as JsonObject;
        answers.push([key, await this.callbacks.ask(server, String(method), isObject(params) ? params : {})]);
      }
    } catch (cause) {
      const message = `Server '${server}' needs input, but its callback failed. Fix the callback: see this error's cause.`;
      throw new UpstreamError(message, { server, kind: "input_failed", cause });
    }
    return Object.fromEntries(answers);
  }

  /**
   * Says how an admitted call ended. The reply is empty unless the agent must get something else.
   *
   * Only the gateway screens a result, so without its reply the agent gets nothing of a call that has run.
   */
  protected async report(admission: Wire["AdmissionReply"], outcome: Outcome): Promise<Wire["OutcomeReply"]> {
    const body = { ticket: admission.ticket ?? "", capabilities: this.capabilities, ...outcome };
    try {
      return await this.gateway.post("/v1/outcomes", body).catch((error) => {
        if (error instanceof UpstreamError || error instanceof StoreError) throw error;
        // The content was refused, as too large or not JSON. Told so, the gateway withholds it.
        const { result: _result, error: _error, error_text: _text, ...bare } = body;
        return this.gateway.post("/v1/outcomes", bare);
      });
    } catch (cause) {
      warn(`onplan could not report a call's outcome: ${(cause as Error).message}`);
      if (outcome.status === "not_sent" || outcome.error?.sent === false) return {};
      throw new UpstreamError(UNRECORDED, { server: admission.server, kind: "withheld", cause });
    }
  }

  #noteEnforcement(enforce: boolean): void {
    if (!enforce) warn("onplan is in OBSERVE MODE. Plans and rules are recorded and NOT enforced.");
    this.#enforce = enforce;
  }
}
