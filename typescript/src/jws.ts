/** Compact JWS with one algorithm, EdDSA over Ed25519. */

import { createPublicKey, verify } from "node:crypto";
import { ConfigError } from "./errors.js";
import { isObject, type JsonObject, parse } from "./json.js";

/** Public keys, as `client.jwks()` and `/.well-known/jwks.json` give them. */
export interface Jwks {
  keys: readonly { kid?: string; kty?: string; crv?: string; x?: string }[];
}

/** The payload, if one of the keys signed the token, its `typ` is `type`, and it is spelled as it was issued. */
export function signedPayload(token: string, type: string, jwks: Jwks): JsonObject | undefined {
  if (!Array.isArray(jwks?.keys)) throw new ConfigError("`keys` takes a JWKS, such as `await client.jwks()`.");
  const [head = "", payload = "", signature = "", ...more] = token.split(".");
  const header = decoded(head);
  const signatureBytes = Buffer.from(signature, "base64url");
  if (more.length || header?.alg !== "EdDSA" || header.typ !== type) return undefined;
  // Base64 can spell one signature in several ways.
  if (signatureBytes.toString("base64url") !== signature) return undefined;
  try {
    const x = jwks.keys.find((key) => key.kid === header.kid && key.crv === "Ed25519")?.x;
    const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
    return verify(null, Buffer.from(`${head}.${payload}`), key, signatureBytes) ? decoded(payload) : undefined;
  } catch {
    return undefined; // there is no such key, or it is malformed
  }
}

/** The object in one part of a token, with no check. */
export function decoded(part: string): JsonObject | undefined {
  try {
    const value = parse(Buffer.from(part, "base64url").toString());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
