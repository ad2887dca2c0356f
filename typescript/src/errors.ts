/** Every error that onplan throws. The class says who must act. */

import { blocked, type Decision, decisionOf, type Reason } from "./decision.js";
import type { Wire } from "./wire.js";

/** The base of all onplan errors. */
export class OnplanError extends Error {
  override name = "OnplanError";
}

/** The operator must fix the configuration, or the program how it sets onplan up. */
export class ConfigError extends OnplanError {
  override name = "ConfigError";
}

/** Whoever wrote the plan must fix it. The message is meant to be handed to the model. */
export class InvalidPlan extends OnplanError {
  override name = "InvalidPlan";
}

/** The state cannot be read or written, so nothing is forwarded. The operator must act. */
export class StoreError extends OnplanError {
  override name = "StoreError";
}

export type UpstreamFailure = NonNullable<Wire["Failure"]["kind"]>;

/** A server, or the gateway, failed. */
export class UpstreamError extends OnplanError {
  override name = "UpstreamError";
  readonly server: string;
  readonly kind: UpstreamFailure;
  /** False only when the call provably never reached the server. */
  readonly sent: boolean;
  /** With `data`, the parts of a JSON-RPC error. */
  readonly code: number | null;
  readonly data: unknown;

  constructor(
    message: string,
    details: Partial<Pick<UpstreamError, "server" | "kind" | "sent" | "code" | "data">> & ErrorOptions = {},
  ) {
    super(message, details);
    this.server = details.server ?? "";
    this.kind = details.kind ?? "unavailable";
    this.sent = details.sent ?? true;
    this.code = details.code ?? null;
    this.data = details.data ?? null;
  }
}

/** The call was not run. `decision` says why. */
export class Refused extends OnplanError {
  override name = "Refused";

  constructor(readonly decision: Decision) {
    super(decision.message);
  }
}

/** The call is held for a person; `decision.holdId` names the hold. */
export class ApprovalRequired extends Refused {
  override name = "ApprovalRequired";
}

/** The call does not fit the current plan. */
export class IntentMismatch extends Refused {
  override name = "IntentMismatch";
}

/** The token or its proof is not good for this call. */
export class InvalidToken extends Refused {
  override name = "InvalidToken";
}

/** The plan's time is up. */
export class TokenExpired extends InvalidToken {
  override name = "TokenExpired";
}

/** The token, or one it was delegated from, was revoked. */
export class TokenRevoked extends InvalidToken {
  override name = "TokenRevoked";
}

/** Any other block: a rule, a rate, a person's denial, an unknown tool or bad arguments. */
export class PolicyBlocked extends Refused {
  override name = "PolicyBlocked";
}

const BLOCKS: Partial<Record<Reason, typeof Refused>> = {
  not_in_plan: IntentMismatch,
  uses_spent: IntentMismatch,
  invalid_token: InvalidToken,
  token_expired: TokenExpired,
  token_revoked: TokenRevoked,
};
const PLAIN = new Map<string, typeof OnplanError>(Object.entries({ ConfigError, InvalidPlan, StoreError }));

/** The error for a held or blocked call. */
export function refusal(decision: Decision): Refused {
  return new (decision.action === "hold" ? ApprovalRequired : (BLOCKS[decision.reason] ?? PolicyBlocked))(decision);
}

export function invalidToken(why: string, advice = "Declare the plan again, and use its token."): InvalidToken {
  return new InvalidToken(blocked("invalid_token", why, advice));
}

export function errorOf(failure: Wire["Failure"]): OnplanError {
  const { type, message, decision, server, kind, sent = false, code, data } = failure;
  if (decision) return refusal(decisionOf(decision));
  if (type === "UpstreamError") return new UpstreamError(message, { server, kind, sent, code, data });
  return new (PLAIN.get(type) ?? OnplanError)(message);
}

export function failureOf(error: UpstreamError): Wire["Failure"] {
  const { message, server, kind, sent, code, data } = error;
  return { type: "UpstreamError", message, server, kind, sent, code, data };
}
