/** `verifyCall`: whether an attestation is onplan's, is current, and is for exactly this call. */

import { blocked } from "../decision.js";
import { ConfigError, TokenExpired } from "../errors.js";
import {
  ATTESTATION_KEY,
  ATTESTATION_SKEW_SECONDS,
  ATTESTATION_TYPE,
  MAX_ATTESTATION_CHARS,
} from "../generated/constants.js";
import { BadJson } from "../json.js";
import { decoded, type Jwks, signedPayload } from "../jws.js";
import { digestOf } from "./digest.js";
import { hasKey, type Keys, keysFrom } from "./keys.js";
import { refused } from "./refused.js";

/** What an attestation says. docs/servers/attestations.md explains each claim. */
export interface CallClaims {
  iss: string;
  aud: string;
  jti: string;
  iat: number;
  exp: number;
  method: string;
  tool: string;
  digest: string;
  sub: string;
  user: string | null;
  tenant: string | null;
  call: string;
  reason: string;
  root: string | null;
  approvers: string[];
  follows: string | null;
}

export interface VerifyOptions {
  /** A JWKS, or its URL. */
  keys: Jwks | string | URL;
  /** The server's name in onplan's config. */
  audience: string;
  /** The MCP method. The default is `tools/call`. */
  method?: string;
}

type Call = { method: string; name: unknown; args: unknown };

const MALFORMED = "the attestation is malformed";
const CHECK_THE_CLOCKS = "Call again. If this repeats, compare the clocks of onplan and the server.";
const COMPACT_JWS = /^[\w-]+\.[\w-]+\.[\w-]+$/;

/**
 * Resolves to the attestation's claims, or rejects with `InvalidToken`. The caller must refuse a `jti` that it has seen.
 *
 * `args` are the ones that came, before any default is filled in. An integer beyond 2^53 must be a `bigint`.
 */
export async function verifyCall(
  attestation: unknown,
  tool: string,
  args: unknown,
  options: VerifyOptions,
): Promise<CallClaims> {
  const call = { method: options?.method ?? "tools/call", name: tool, args };
  const claims = await checked(attestation, call, audienceOf(options), keysFrom(options.keys));
  if (claims.follows) {
    throw refused("the attestation is for a later round of a call", "Use `requireAttestation`, which knows rounds.");
  }
  return claims;
}

export function audienceOf(options: { audience: string }): string {
  if (typeof options?.audience === "string" && options.audience) return options.audience;
  throw new ConfigError("`audience` takes this server's name under `mcp_servers` in onplan's config.");
}

/** Checks (1) the signature, (2) the server, (3) the time, (4) the tool and (5) the arguments. */
export async function checked(attestation: unknown, call: Call, audience: string, keys: Keys): Promise<CallClaims> {
  const claims = await signedClaims(attestation, keys);
  if (claims.aud !== audience) {
    throw refused("the attestation is for another server", "Its `audience` must be its name in onplan's config.");
  }
  requireCurrent(claims);
  if (claims.method !== call.method || claims.tool !== call.name) throw refused("the attestation is for another tool");
  if (!hasDigest(call.args, claims.digest)) {
    const advice = "If they hold an integer beyond 2^53, which JavaScript rounds, the tool must take it as a string.";
    throw refused("the arguments are not the ones that onplan allowed", advice);
  }
  return claims;
}

export function requireCurrent(claims: CallClaims): void {
  const now = Date.now() / 1000;
  if (now >= claims.exp)
    throw new TokenExpired(blocked("token_expired", "the attestation has expired", CHECK_THE_CLOCKS));
  if (claims.iat > now + ATTESTATION_SKEW_SECONDS)
    throw refused("the attestation is dated in the future", CHECK_THE_CLOCKS);
}

async function signedClaims(attestation: unknown, keys: Keys): Promise<CallClaims> {
  if (attestation === undefined || attestation === null) {
    throw refused(`the call has no \`${ATTESTATION_KEY}\` in its \`_meta\``);
  }
  if (typeof attestation !== "string" || attestation.length > MAX_ATTESTATION_CHARS || !COMPACT_JWS.test(attestation)) {
    throw refused(MALFORMED);
  }
  const header = decoded(attestation.slice(0, attestation.indexOf(".")));
  if (typeof header?.kid !== "string") throw refused(MALFORMED);
  if (header.alg !== "EdDSA" || header.typ !== ATTESTATION_TYPE) throw refused("the token is not an attestation");
  const jwks = await keys(header.kid);
  if (!hasKey(jwks, header.kid)) {
    throw refused("the attestation is signed with an unknown key", "Give the server onplan's current keys.");
  }
  const claims = signedPayload(attestation, ATTESTATION_TYPE, jwks);
  if (!claims) throw refused("the attestation's signature is wrong");
  if (typeof claims.jti !== "string" || typeof claims.iat !== "number" || typeof claims.exp !== "number") {
    throw refused(MALFORMED);
  }
  return claims as unknown as CallClaims;
}

function hasDigest(args: unknown, digest: string): boolean {
  try {
    return digestOf(args) === digest;
  } catch (error) {
    if (error instanceof BadJson) return false;
    throw error;
  }
}
