export type { Arguments, CallOptions, IdentityOptions, Steps, WaitOptions } from "./arguments.js";
export type { Callback } from "./callbacks.js";
export { type ApproveOptions, Client, type ClientOptions, type DenyOptions, type SessionOptions } from "./client.js";
export type { Action, Decision, Reason } from "./decision.js";
export {
  ApprovalRequired,
  ConfigError,
  IntentMismatch,
  InvalidPlan,
  InvalidToken,
  OnplanError,
  PolicyBlocked,
  Refused,
  StoreError,
  TokenExpired,
  TokenRevoked,
  UpstreamError,
  type UpstreamFailure,
} from "./errors.js";
export type { Json, JsonObject } from "./json.js";
export type { Jwks } from "./jws.js";
export type { HoldState, ModeName, ToolFormat } from "./mode.js";
export { Result } from "./result.js";
export { type CallClaims, type VerifyOptions, verifyCall } from "./server/verifying.js";
export { type FunctionOptions, type PlanOptions, Session, type ToolsOptions } from "./session.js";
export { type Claims, type Intent, IntentToken, type SignedStep, verifyIntent, verifyToken } from "./tokens.js";
export type { Hold, ServerStatus, ToolDefinitions } from "./wire.js";
