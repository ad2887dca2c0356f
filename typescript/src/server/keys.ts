/** The public keys that a server trusts: a JWKS, or the URL of one. */

import { ConfigError } from "../errors.js";
import type { Jwks } from "../jws.js";
import { refused } from "./refused.js";

/** Gives the keys to try on an attestation that names `kid`. */
export type Keys = (kid: string) => Promise<Jwks>;

const FRESH_MS = 300_000;
const REFETCH_MS = 1000;
const TIMEOUT_MS = 5000;
const MAX_BYTES = 1024 * 1024;
const MOST_URLS = 64;
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const USAGE = "`keys` takes what `onplan keys jwks` prints, parsed, or the URL of a gateway's /.well-known/jwks.json.";
const byUrl = new Map<string, Keys>();

export function keysFrom(given: Jwks | string | URL): Keys {
  if (typeof given !== "string" && !(given instanceof URL)) {
    if (!isJwks(given)) throw new ConfigError(USAGE);
    return async () => given;
  }
  const text = String(given);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && !(url?.protocol === "http:" && LOOPBACK.includes(url.hostname))) {
    throw new ConfigError(`${USAGE} The URL must be https://, unless the gateway is on this machine.`);
  }
  const keys = byUrl.get(text) ?? fetchedKeys(url);
  if (byUrl.size > MOST_URLS) byUrl.clear();
  byUrl.set(text, keys);
  return keys;
}

export function hasKey(jwks: Jwks, kid: string): boolean {
  return jwks.keys.some((key) => key.kid === kid);
}

function isJwks(value: Jwks | undefined): value is Jwks {
  return Array.isArray(value?.keys) && value.keys.every(Boolean) && value.keys.some((key) => key.crv === "Ed25519");
}

/** Keys that are fetched again when they are old or lack a key, once for all who wait and at a bounded rate. */
function fetchedKeys(url: URL): Keys {
  let jwks: Jwks = { keys: [] };
  let [freshUntil, nextFetch, failure] = [0, 0, ""];
  let fetching: Promise<void> | undefined;
  const mustFetch = (kid: string) => !hasKey(jwks, kid) || performance.now() >= freshUntil;

  async function refresh(kid: string): Promise<void> {
    const found = await download(url).catch((error: Error) => error.name);
    if (typeof found === "string") failure = found;
    else [jwks, freshUntil, failure] = [found, performance.now() + FRESH_MS, ""];
    // A fetch that found its key does not delay the one after a rotation.
    if (mustFetch(kid)) nextFetch = performance.now() + REFETCH_MS;
    fetching = undefined;
  }

  return async (kid) => {
    if (mustFetch(kid) && performance.now() >= nextFetch) {
      fetching ??= refresh(kid);
      await fetching;
    }
    if (failure && mustFetch(kid))
      throw refused(`the server cannot fetch onplan's keys (${failure})`, "Check their URL.");
    return jwks;
  };
}

/** The keys, or what went wrong, in words that name no address. A redirect could lead off HTTPS, so none is followed. */
async function download(url: URL): Promise<Jwks | string> {
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) return "too large";
    chunks.push(chunk);
  }
  if (!response.ok) return `HTTP ${response.status}`;
  const jwks = JSON.parse(Buffer.concat(chunks).toString());
  return isJwks(jwks) ? jwks : "not a JWKS";
}
