/** `onplan/server`: what an MCP server uses to run only the calls that onplan allowed. */

export { ConfigError, InvalidToken, TokenExpired } from "../errors.js";
export type { Jwks } from "../jws.js";
export { claimsIn, type RequireOptions, requireAttestation } from "./middleware.js";
export type { SeenStore } from "./seen.js";
export { type CallClaims, type VerifyOptions, verifyCall } from "./verifying.js";
