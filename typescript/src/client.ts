/// <reference lib="esnext.disposable" preserve="true" />

import { randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import {
  type Arguments,
  type CallOptions,
  callerOf,
  checkedFlag,
  checkedFormat,
  checkedName,
  checkOptions,
  IDENTITY_OPTIONS,
  type IdentityOptions,
  optionalName,
  optionalNames,
  type Steps,
  wellFormed,
} from "./arguments.js";
import { type CallbackOptions, Callbacks } from "./callbacks.js";
import { ConfigError } from "./errors.js";
import { type Endpoint, GatewayApi, gatewayAt } from "./gateway-api.js";
import { LONGEST_TTL, MAX_NOTE_CHARS, MAX_PLAN_BYTES, MAX_REQUEST_BYTES } from "./generated/constants.js";
import { PLAN_TOOLS } from "./generated/plan-tools.js";
import { BadJson, isObject, type JsonObject, snapshot } from "./json.js";
import type { Jwks } from "./jws.js";
import { LocalMode } from "./local-mode.js";
import type { Caller, ListName, Mode, ModeName, SessionView, ToolFormat } from "./mode.js";
import { PrivateProcess } from "./private-process.js";
import { ProxyMode } from "./proxy-mode.js";
import type { Result } from "./result.js";
import { type PlanOptions, Session, SessionInternals } from "./session.js";
import { type Intent, IntentToken, unverifiedClaims } from "./tokens.js";
import type { ServerStatus, ToolDefinitions, Wire } from "./wire.js";

export interface ClientOptions extends IdentityOptions, CallbackOptions {
  /** A config file, or its content. With neither this nor `url`, the default file is read. */
  config?: string | URL | object | undefined;
  /** A gateway that decides. */
  url?: string | URL | undefined;
  apiKey?: string | undefined;
  /** Default: `local` without a `url`, `proxy` without a `config`, and `sdk` with both. */
  mode?: ModeName | undefined;
  /** The agent's name in tokens, rules and records. */
  agent?: string | undefined;
  /** For `local` mode, the `onplan` program. Default: ONPLAN_COMMAND, else `onplan` on the PATH. */
  command?: string | undefined;
}

export interface SessionOptions extends IdentityOptions {
  /** What happens to a call outside the current plan. With "ask", reads pass and writes wait for a person. */
  unplanned?: "block" | "ask" | undefined;
  /** True if the prompt holds untrusted text. */
  exposed?: boolean | undefined;
  /** Seconds until each plan's token expires. Default: 3600. */
  ttl?: number | undefined;
  /** Joins the run with this id or name, or starts it. Never let the model choose it. */
  run?: string | undefined;
  /** Acts under this token, in its run and as its agent. */
  token?: IntentToken | string | undefined;
  mode?: ModeName | undefined;
}

export interface ApproveOptions {
  /** The person who answers. `local` mode requires it. */
  by?: string | undefined;
  groups?: Iterable<string> | undefined;
  /** Also vouch for the hold's plan. */
  plan?: boolean | undefined;
  /** Also save the standing approval that the hold offers. */
  always?: boolean | undefined;
}

export interface DenyOptions {
  by?: string | undefined;
  /** It is shown to the model. */
  reason?: string | undefined;
}

const CLIENT_OPTIONS = [
  "config",
  "url",
  "apiKey",
  "mode",
  "agent",
  "command",
  "sampling",
  "elicitation",
  "roots",
] as const;
const SESSION_OPTIONS = ["unplanned", "exposed", "ttl", "run", "token", "mode", ...IDENTITY_OPTIONS] as const;

/** A config or a gateway, and the sessions that are decided under it. Close it, or declare it with `await using`. */
export class Client implements AsyncDisposable {
  readonly #caller: Caller;
  readonly #callbacks: Callbacks;
  readonly #gateway: Endpoint | undefined;
  readonly #config: string | JsonObject | undefined;
  readonly #command: string;
  readonly #default: ModeName;
  readonly #modes = new Map<ModeName, Promise<Mode>>();
  #closing: Promise<void> | undefined;

  /** Starts the servers in the background. An error in the config is thrown by the first use. */
  constructor(options: ClientOptions = {}) {
    checkOptions("new Client", options, [...CLIENT_OPTIONS, ...IDENTITY_OPTIONS]);
    const { url, apiKey, command = process.env.ONPLAN_COMMAND || "onplan" } = options;
    if (url == null && apiKey != null) {
      throw new ConfigError("`apiKey` is for a gateway. Give its `url` too, or leave the key out.");
    }
    if (typeof command !== "string" || !command || command.includes("\0")) {
      throw new ConfigError("`command` takes the path of the `onplan` program.");
    }
    const agent = optionalName("agent", options.agent);
    this.#caller = callerOf(options, { agent: agent === "default" ? undefined : agent });
    this.#callbacks = new Callbacks(options);
    this.#gateway = url == null ? undefined : gatewayAt(url, apiKey);
    this.#config = configOf(options.config);
    this.#command = command;
    this.#default = options.mode ?? (!this.#gateway ? "local" : this.#config === undefined ? "proxy" : "sdk");
    this.#mode().catch(() => {}); // each use throws the error
  }

  /** Starts a run, or joins the one that `run` or `token` names. */
  async session(options: SessionOptions = {}): Promise<Session> {
    checkOptions("session", options, SESSION_OPTIONS);
    const { unplanned = "block", ttl = 3600, mode = this.#default } = options;
    if (unplanned !== "block" && unplanned !== "ask") throw new ConfigError('`unplanned` takes "block" or "ask".');
    if (typeof ttl !== "number" || !(ttl > 0 && ttl <= LONGEST_TTL)) {
      throw new ConfigError("`ttl` takes a number of seconds, above 0 and up to ten years.");
    }
    const token = options.token == null ? undefined : textOf(options.token);
    const claims = token === undefined ? undefined : unverifiedClaims(token);
    // A token names its own agent. A gateway compares that with the key, and the private process is told.
    const agent = !claims ? this.#caller.agent : mode === "local" ? claims.sub : undefined;
    const caller = callerOf(options, { ...this.#caller, agent });
    const view = viewOf(caller, {
      run: optionalName("run", options.run) ?? claims?.run ?? newRun(),
      token,
      unplanned,
      exposed: checkedFlag("exposed", options.exposed),
      ttl: Math.ceil(ttl),
    });
    const isOwn = (["agent", "user", "tenant"] as const).every((part) => caller[part] === this.#caller[part]);
    const own = new SessionInternals(await this.#mode(mode), view, isOwn);
    await own.join();
    return new Session(own);
  }

  /** Starts a run with this plan, and returns the token to pass to `invoke`. */
  async getIntentToken(plan: Steps, options: PlanOptions & SessionOptions = {}): Promise<IntentToken> {
    checkOptions("getIntentToken", options, ["goal", ...SESSION_OPTIONS]);
    const { goal, ...rest } = options;
    if ((rest.unplanned ?? "block") !== "block" || (rest.mode ?? this.#default) !== this.#default) {
      throw new ConfigError(
        "`invoke` uses the client's mode, and blocks unplanned calls. Use client.session({ token }).",
      );
    }
    return (await this.session(rest)).startPlan(plan, { goal });
  }

  /** Calls the tool `action` of the server `mcp`, under a token or under one step of it: `token.intent(i)`. */
  async invoke(
    mcp: string,
    action: string,
    intentToken: IntentToken | Intent | string,
    params?: Arguments,
    options: CallOptions = {},
  ): Promise<Result> {
    checkOptions("invoke", options, ["wait", "idempotencyKey", "signal"]);
    // A bad token is not refused here: the decision blocks and records the call.
    const isIntent = isObject(intentToken) && !(intentToken instanceof IntentToken);
    const under = isIntent ? { intent: intentOf(intentToken) } : { token: textOf(intentToken) };
    return (await this.#unjoined(under)).dispatch(`${mcp}__${action}`, params, options);
  }

  /** Revokes a token and all that was delegated from it. Given a run's id, revokes all that the run was given. */
  async revoke(token: IntentToken | string): Promise<void> {
    await (await this.#mode()).revoke(viewOf(this.#caller), textOf(token));
  }

  /** Passes on a person's approval, and returns false while more people are needed. Never let a model call it. */
  async approve(holdId: string, options: ApproveOptions = {}): Promise<boolean> {
    checkOptions("approve", options, ["by", "groups", "plan", "always"]);
    const state = await this.#answer(holdId, options.by, {
      answer: "approve",
      groups: optionalNames("groups", options.groups),
      plan: checkedFlag("plan", options.plan),
      always: checkedFlag("always", options.always),
    });
    return state !== "pending" && state !== "denied";
  }

  /** Passes on a person's denial. */
  async deny(holdId: string, options: DenyOptions = {}): Promise<void> {
    checkOptions("deny", options, ["by", "reason"]);
    const { by, reason } = options;
    if (reason != null && (typeof reason !== "string" || [...reason].length > MAX_NOTE_CHARS)) {
      throw new ConfigError(`\`reason\` takes text of at most ${MAX_NOTE_CHARS} characters.`);
    }
    await this.#answer(holdId, by, { answer: "deny", reason: reason && wellFormed(reason) });
  }

  /** Tool definitions for a model. `servers()` lists those that are withheld, and why. */
  async tools<Format extends ToolFormat = "mcp">(
    options: { format?: Format | undefined } = {},
  ): Promise<ToolDefinitions[Format][]> {
    checkOptions("tools", options, ["format"]);
    return (await this.#unjoined()).tools(options);
  }

  /**
   * The definition of `declare_plan`, for a model. Pass that tool's arguments to `startPlan`.
   *
   * With `strict`, it has a simpler schema, for the strict modes of OpenAI and Anthropic, and for Gemini.
   */
  planTool<Format extends ToolFormat = "mcp">(
    options: { format?: Format | undefined; strict?: boolean | undefined } = {},
  ): ToolDefinitions[Format] {
    checkOptions("planTool", options, ["format", "strict"]);
    const forms: Record<"plain" | "strict", unknown> = PLAN_TOOLS[checkedFormat(options.format)];
    return structuredClone(
      checkedFlag("strict", options.strict) ? forms.strict : forms.plain,
    ) as ToolDefinitions[Format];
  }

  prompts(): Promise<Wire["Prompt"][]> {
    return this.#listing("prompts");
  }

  resources(): Promise<Wire["Resource"][]> {
    return this.#listing("resources");
  }

  resourceTemplates(): Promise<Wire["ResourceTemplate"][]> {
    return this.#listing("templates");
  }

  /** Each server's state, counts and withheld tools. */
  servers(): Promise<ServerStatus[]> {
    return this.#listing("servers");
  }

  /** The public keys that verify tokens. */
  async jwks(): Promise<Jwks> {
    return (await this.#mode()).jwks();
  }

  /** Ends the connections, the servers and the private process. Calls that are under way fail. */
  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#modes.values()).then(async (modes) => {
      await Promise.all(modes.map((mode) => mode.status === "fulfilled" && mode.value.close()));
    });
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #unjoined(stated: Wire["SessionState"] = {}): Promise<Session> {
    return new Session(new SessionInternals(await this.#mode(), viewOf(this.#caller, stated), true));
  }

  async #listing<Items>(what: ListName): Promise<Items> {
    return (await (await this.#mode()).listing(what, viewOf(this.#caller))) as Items;
  }

  async #answer(holdId: string, by: unknown, fields: Omit<Wire["AnswerRequest"], "hold">) {
    const answer = { hold: checkedName("holdId", holdId), by: optionalName("by", by), tenant: this.#caller.tenant };
    return (await this.#mode()).answer({ ...answer, ...fields });
  }

  #mode(name: ModeName = this.#default): Promise<Mode> {
    if (this.#closing) throw new ConfigError("This client is closed. Make a new one.");
    const mode = this.#modes.get(name) ?? this.#open(name);
    this.#modes.set(name, mode);
    return mode;
  }

  /** A mode that this client cannot have is refused at once. What goes wrong while one starts rejects the promise. */
  #open(name: ModeName): Promise<Mode> {
    const [gateway, config, callbacks] = [this.#gateway, this.#config, this.#callbacks];
    if (name === "proxy" && gateway) return Promise.resolve(new ProxyMode(new GatewayApi(gateway), callbacks));
    if (name === "sdk" && gateway && config !== undefined) {
      // Only this mode needs the MCP SDK, which takes time to load.
      return import("./direct/sdk-mode.js").then(
        ({ SdkMode }) => new SdkMode(new GatewayApi(gateway), callbacks, config),
      );
    }
    if (name === "local" && (config !== undefined || !gateway)) {
      const { user, identity } = viewOf(this.#caller).stated;
      const start = { config, user, identity, capabilities: callbacks.capabilities, roots: callbacks.roots };
      return Promise.resolve(new LocalMode(new PrivateProcess(this.#command, start), callbacks));
    }
    throw new ConfigError(
      `This client cannot have the mode "${String(name)}": "local" needs a \`config\`, "proxy" a \`url\` and ` +
        '`apiKey`, and "sdk" all three.',
    );
  }
}

function viewOf(caller: Caller, stated: Wire["SessionState"] = {}): SessionView {
  const { user, ...identity } = caller;
  const isStated = Object.values(identity).some((part) => part !== undefined);
  return { caller, stated: { ...stated, user, identity: isStated ? identity : undefined } };
}

/** The id begins with its date, by which a deleted run is told from a new one. */
function newRun(): string {
  const date = Math.floor(Date.now() / 1000) % 2 ** 32;
  return `r_${date.toString(16).padStart(8, "0")}${randomBytes(10).toString("hex")}`;
}

function configOf(config: unknown): string | JsonObject | undefined {
  if (config == null) return undefined;
  if (config instanceof URL && config.protocol === "file:") return fileURLToPath(config);
  try {
    const copy = snapshot(config, MAX_REQUEST_BYTES);
    if (typeof copy === "string" || isObject(copy)) return copy;
  } catch (error) {
    throw error instanceof BadJson ? new ConfigError(`\`config\` is refused: ${error.message}.`) : error;
  }
  throw new ConfigError("`config` takes the path of a config file, or its content as an object.");
}

function textOf(token: unknown): string {
  return token instanceof IntentToken ? token.jwt : typeof token === "string" ? wellFormed(token) : "";
}

function intentOf(intent: JsonObject): Intent {
  try {
    return snapshot(intent, MAX_PLAN_BYTES) as Intent;
  } catch {
    return {} as Intent;
  }
}
