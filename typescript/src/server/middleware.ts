/** `requireAttestation`, the middleware for a server on the official MCP SDK. It needs only the SDK's shapes. */

import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError, InvalidToken } from "../errors.js";
import { ATTESTATION_KEY, ATTESTATION_SKEW_SECONDS, ATTESTED_ROUND_SECONDS } from "../generated/constants.js";
import { isObject } from "../json.js";
import { keysFrom } from "./keys.js";
import { refused } from "./refused.js";
import { MemoryStore, type SeenStore } from "./seen.js";
import { audienceOf, type CallClaims, checked, requireCurrent, type VerifyOptions } from "./verifying.js";

export interface RequireOptions extends Omit<VerifyOptions, "method"> {
  /** A server's replicas must share one. The default is this process's memory. */
  store?: SeenStore;
}

type Fields = Record<string, unknown>;
type Request = { method: string; params?: Fields };
type Context = { mcpReq: { _meta?: object } };
type Middleware = <R extends Request, C extends Context, T>(
  request: R,
  ctx: C,
  next: (request: R, ctx: C) => Promise<T>,
) => Promise<T>;
type Server = { use(method: string, middleware: Middleware): unknown };

const REFUSED = 403;
// The error by which a legacy server asks for a visit to a URL, and then for the same call again.
const URL_ELICITATION_REQUIRED = -32042;
// A symbol, so that no client can put claims of its own in `_meta`.
const CLAIMS = Symbol("onplan/claims");
const NAMED_BY = {
  "tools/call": "name",
  "prompts/get": "name",
  "resources/read": "uri",
  ...Object.fromEntries(["get", "update", "cancel", "result", "list"].map((each) => [`tasks/${each}`, "taskId"])),
};

/**
 * Returns a function that makes a server refuse each call, prompt, resource read and task request that lacks a good,
 * unused attestation. Call this once when the process starts, and the function for each `McpServer` or `Server`.
 */
export function requireAttestation(options: RequireOptions): <S extends Server | { server: Server }>(server: S) => S {
  const [audience, keys] = [audienceOf(options), keysFrom(options.keys)];
  const store = options.store ?? new MemoryStore();
  const remembersSince = options.store ? 0 : Date.now() / 1000;

  async function accept(attestation: unknown, method: string, name: unknown, args: unknown): Promise<CallClaims> {
    const claims = await checked(attestation, { method, name, args }, audience, keys);
    // No call runs before its `iat`. So all that ran before a restart is older than the new process, and is refused.
    if (claims.iat <= remembersSince)
      throw refused("the attestation is older than the server's process", "Call again.");
    while (claims.iat > Date.now() / 1000) await sleep(claims.iat * 1000 - Date.now());
    if (!(await store.add(`used:${claims.jti}`, claims.exp + ATTESTATION_SKEW_SECONDS))) {
      throw refused("the attestation has been used before", "Each call through onplan gets a new one.");
    }
    requireCurrent(claims); // if it has expired meanwhile, the store may have forgotten its first use
    if (claims.follows && !(await store.remove(`open:${claims.follows}`))) {
      throw refused("the attestation continues a call that waits for no input", "Start the call afresh.");
    }
    return claims;
  }

  function middleware(namedBy: string): Middleware {
    return async (request, ctx, next) => {
      const { method, params = {} } = request;
      const { [ATTESTATION_KEY]: attestation, ...rest }: Fields = isObject(params._meta) ? params._meta : {};
      const claims = await accept(attestation, method, params[namedBy], params.arguments).catch((error) => {
        throw error instanceof InvalidToken ? Object.assign(error, { code: REFUSED }) : error;
      });
      const mcpReq = { ...ctx.mcpReq, _meta: { ...rest, [CLAIMS]: claims } };
      const leaveOpen = () => store.add(`open:${claims.jti}`, claims.exp + ATTESTED_ROUND_SECONDS);
      try {
        const result = await next({ ...request, params: { ...params, _meta: rest } }, { ...ctx, mcpReq });
        if (isObject(result) && result.resultType === "input_required") await leaveOpen();
        return result;
      } catch (error) {
        if (isObject(error) && error.code === URL_ELICITATION_REQUIRED) await leaveOpen();
        throw error;
      }
    };
  }

  return (given) => {
    const server = ("server" in given ? given.server : given) as Server;
    if (typeof server.use !== "function") {
      throw new ConfigError("The middleware needs a server of @modelcontextprotocol/server 2.6 or later. Upgrade it.");
    }
    for (const [method, namedBy] of Object.entries(NAMED_BY)) server.use(method, middleware(namedBy));
    return given;
  };
}

/** The verified claims of the request that a handler was given `ctx` for. */
export function claimsIn(ctx: Context): CallClaims {
  const claims = (ctx.mcpReq._meta as { [CLAIMS]?: CallClaims } | undefined)?.[CLAIMS];
  if (!claims) throw new ConfigError("This request was not verified. Pass the server through `requireAttestation`.");
  return claims;
}
