/** Intent tokens: the signed Merkle root of a plan, and proofs that a step belongs to it. */

import { blocked } from "./decision.js";
import { invalidToken, TokenExpired } from "./errors.js";
import { MAX_CLOCK_SKEW_SECONDS, MAX_TOKEN_CHARS, TOKEN_TYPE } from "./generated/constants.js";
import { isObject, type JsonObject, parse } from "./json.js";
import { decoded, type Jwks, signedPayload } from "./jws.js";
import { provesInclusion, Tree } from "./merkle.js";

/** What a token says: the agent (`sub`), its run, the plan's id (`jti`), and the root and size of its tree. */
export interface Claims {
  iss: string;
  sub: string;
  jti: string;
  iat: number;
  exp: number;
  run: string;
  root: string;
  size: number;
  parent?: string;
}

/** The `onplan/intent` object: a token, one step as it was signed, and the proof that the token signs it. */
export type Intent = { token: string; step: string; index: number; proof: string[] };

/** A step as it was signed, with the tool's real name and with `uses` filled in. */
export type SignedStep = { id?: string; tool: string; args: JsonObject | "any"; uses: number | bigint | "unlimited" };

export interface VerifyOptions {
  keys: Jwks;
}

export const EXPIRED = blocked("token_expired", "the plan's token has expired", "Declare the plan again.");

/** Returns a token's claims, or throws `InvalidToken` or `TokenExpired`. It cannot see a revocation. */
export function verifyToken(jwt: string, options: VerifyOptions): Claims {
  const claims = signedClaims(jwt, options?.keys);
  const now = Date.now() / 1000;
  if (now >= claims.exp || now < claims.iat - MAX_CLOCK_SKEW_SECONDS) throw new TokenExpired(EXPIRED);
  return claims;
}

/** As `verifyToken`, for an `onplan/intent` object. Also returns the step that it proves. */
export function verifyIntent(intent: unknown, options: VerifyOptions): { claims: Claims; step: SignedStep } {
  const { token, step, index, proof } = isObject(intent) ? intent : ({} as JsonObject);
  if (typeof token !== "string" || typeof step !== "string" || typeof index !== "number" || !Array.isArray(proof)) {
    throw invalidToken("the intent needs `token`, `step`, `index` and a `proof` of hex hashes", "Send all four.");
  }
  const claims = verifyToken(token, options);
  if (!provesInclusion(step, index, claims.size, proof as string[], claims.root)) {
    throw invalidToken("the proof does not show that the step is in the signed plan");
  }
  return { claims, step: stepOf(step) };
}

/** A token's claims with no check, only to learn which run to join. The token is verified at every call. */
export function unverifiedClaims(jwt: string): Claims {
  const claims = decoded(jwt.slice(0, MAX_TOKEN_CHARS).split(".")[1] ?? "");
  if (!isClaims(claims)) throw invalidToken("the intent token is malformed");
  return claims;
}

/** A plan whose steps are the ones that its token signs. Making one verifies the signature and every step. */
export class SignedPlan {
  readonly claims: Readonly<Claims>;
  readonly steps: readonly SignedStep[];
  readonly #jwt: string;
  readonly #leaves: readonly string[];
  readonly #tree: Tree;

  constructor(jwt: string, leaves: readonly string[], keys: Jwks) {
    this.claims = signedClaims(jwt, keys);
    this.#jwt = jwt;
    this.#leaves = leaves;
    this.#tree = new Tree(leaves);
    if (this.#tree.root !== this.claims.root || leaves.length !== this.claims.size) {
      throw invalidToken("the plan's steps are not the ones its token signs");
    }
    this.steps = leaves.map(stepOf);
  }

  get jwt(): string {
    return this.#jwt;
  }

  intent(index: number): Intent {
    const step = Number.isInteger(index) ? this.#leaves[index] : undefined;
    if (step === undefined) {
      throw new RangeError(`The plan has ${this.#leaves.length} steps, counted from 0; there is no step ${index}.`);
    }
    return { token: this.#jwt, step, index, proof: this.#tree.inclusionProof(index) };
  }
}

/** A signed plan, bound to one agent and one run. To act under it in another process, pass on its `jwt`. */
export class IntentToken {
  readonly id: string;
  readonly run: string;
  readonly agent: string;
  /** When the token expires, in seconds since 1970. */
  readonly expires: number;
  /** What to tell the model that wrote the plan, such as which steps will ask a person. */
  readonly message: string;
  /** If the plan is an amendment that needs a person: the hold that asks them. */
  readonly holdId: string | null;
  readonly #signed: SignedPlan;

  /** @internal */
  constructor(signed: SignedPlan, message = "", holdId: string | null = null) {
    ({ jti: this.id, run: this.run, sub: this.agent, exp: this.expires } = signed.claims);
    this.message = message;
    this.holdId = holdId;
    this.#signed = signed;
  }

  get jwt(): string {
    return this.#signed.jwt;
  }

  get steps(): SignedStep[] {
    return structuredClone([...this.#signed.steps]);
  }

  /** The `onplan/intent` object, which proves step `index` and reveals no other. */
  intent(index: number): Intent {
    return this.#signed.intent(index);
  }
}

function signedClaims(jwt: unknown, keys: Jwks): Claims {
  const isText = typeof jwt === "string" && jwt.length <= MAX_TOKEN_CHARS;
  const claims = isText ? signedPayload(jwt, TOKEN_TYPE, keys) : undefined;
  if (!isClaims(claims)) throw invalidToken("the intent token is malformed, or this installation did not sign it");
  return claims;
}

function isClaims(value: unknown): value is Claims {
  return (
    isObject(value) &&
    ["iss", "sub", "jti", "run", "root"].every((name) => typeof value[name] === "string") &&
    ["iat", "exp", "size"].every((name) => Number.isInteger(value[name]))
  );
}

function stepOf(leaf: string): SignedStep {
  const { salt: _, ...step } = parse(leaf) as JsonObject;
  return step as SignedStep;
}
