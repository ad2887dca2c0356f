/**
 * The HTTP client for `/v1`. It never sends a request twice, and follows no redirect.
 *
 * It uses `node:http`, since `fetch` gives up on a reply after five minutes, and a call may wait longer for a person.
 */

import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { ConfigError, errorOf, UpstreamError } from "./errors.js";
import { MAX_REQUEST_BYTES } from "./generated/constants.js";
import { isObject, type Json, parse, stringify } from "./json.js";
import type { BodyOf, PostPath, ReplyOf, Wire } from "./wire.js";

const CONNECT_MS = 10_000;
// For requests that wait neither on a person nor on a tool.
const REPLY_MS = 120_000;
// A connection that has been idle for longer may be closing at the other end, and a call sent on it would be in doubt.
const IDLE_MS = 2_000;

export interface Address {
  url: string;
  apiKey: string;
}

export interface SendOptions {
  signal?: AbortSignal | undefined;
  /** The request waits on a person or a tool, for as long as that takes. */
  noTimeout?: boolean;
}

/** Where the API is, and what to say when nothing answers there. */
export interface Endpoint {
  address(): Promise<Address>;
  /** Begins a sentence, as "The gateway at ..." does. */
  readonly title: string;
  readonly adviceIfDown: string;
}

export function gatewayAt(url: unknown, apiKey: unknown): Endpoint {
  const place = (typeof url === "string" || url instanceof URL) && URL.canParse(`${url}`) ? new URL(url) : undefined;
  if (!place || !/^https?:$/.test(place.protocol) || place.search || place.hash || place.username || place.password) {
    throw new ConfigError("`url` takes the gateway's address, such as http://127.0.0.1:8750.");
  }
  if (typeof apiKey !== "string" || !/^[ -~]+$/.test(apiKey.trim())) {
    throw new ConfigError("`url` needs `apiKey`. Make one with `onplan keys create NAME`.");
  }
  const address = { url: place.origin + place.pathname.replace(/(\/v1)?(\/mcp)?\/*$/, ""), apiKey: apiKey.trim() };
  return {
    address: async () => address,
    title: `The gateway at ${address.url}`,
    adviceIfDown: "Start `onplan serve`.",
  };
}

export class GatewayApi {
  readonly #endpoint: Endpoint;
  readonly #idleSince = new WeakMap<Duplex, number>();
  #agent: http.Agent | undefined;
  #isClosed = false;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  async get<Reply>(path: string, query: Record<string, string | undefined> = {}): Promise<Reply> {
    const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
    return (await this.#send(given.length ? `${path}?${new URLSearchParams(given)}` : path, undefined, {})) as Reply;
  }

  async post<Path extends PostPath>(path: Path, body: BodyOf<Path>, options: SendOptions = {}): Promise<ReplyOf<Path>> {
    const data = Buffer.from(stringify(body));
    if (data.length > MAX_REQUEST_BYTES) {
      throw new ConfigError(`The request is larger than ${MAX_REQUEST_BYTES.toLocaleString("en")} bytes. Send less.`);
    }
    return (await this.#send(path, data, options)) as ReplyOf<Path>;
  }

  /** Ends every connection. Requests that are under way fail. */
  close(): void {
    this.#isClosed = true;
    this.#agent?.destroy();
  }

  async #send(path: string, body: Buffer | undefined, { signal, noTimeout }: SendOptions): Promise<Json> {
    this.#requireOpen();
    const { url, apiKey } = await unlessAborted(this.#endpoint.address(), signal);
    this.#requireOpen();
    const { title, adviceIfDown } = this.#endpoint;
    const mayRun = path === "/v1/calls";
    const isTls = url.startsWith("https:");
    const request = (isTls ? https : http).request(url + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
      agent: this.#freshAgent(isTls),
      signal,
    });
    let isConnected = false;
    const giveUp = () => request.destroy(new Error("timed out"));
    let timer = setTimeout(giveUp, CONNECT_MS);
    const onConnected = () => {
      isConnected = true;
      clearTimeout(timer);
      if (!noTimeout) timer = setTimeout(giveUp, REPLY_MS);
    };
    request.once("socket", (socket) => {
      if (request.reusedSocket) onConnected();
      else socket.once(isTls ? "secureConnect" : "connect", onConnected);
    });

    let reply: http.IncomingMessage;
    let data: Buffer;
    try {
      reply = await new Promise((resolve, reject) => request.on("response", resolve).on("error", reject).end(body));
      data = await buffer(reply);
    } catch (error) {
      signal?.throwIfAborted();
      // Only the code is passed on: Node's own error can refer to the request, and so to the key.
      const { code = "timed out" } = error as NodeJS.ErrnoException;
      if (!isConnected) {
        const advice = /CERT|TLS|SSL|EPROTO/.test(code) ? "Check `url` and its certificate." : adviceIfDown;
        throw new UpstreamError(`${title} cannot be reached (${code}), so nothing was run. ${advice}`, { sent: false });
      }
      const what = this.#isClosed ? "The client was closed before the reply came." : `${title} did not answer.`;
      const advice = mayRun ? "The call may have run: repeat it only under its idempotency key." : "Try again.";
      throw new UpstreamError(`${what} ${advice}`, { kind: "disconnected", sent: mayRun });
    } finally {
      clearTimeout(timer);
    }

    const value = jsonIn(data);
    if (reply.statusCode === 200 && typeof value === "object" && value !== null) return value;
    if (isObject(value) && isFailure(value.error)) throw errorOf(value.error);
    throw new UpstreamError(
      `${url} answered with HTTP ${reply.statusCode}, and not as onplan does. Check \`url\` and any proxy.`,
      { kind: "http_error", sent: mayRun },
    );
  }

  #requireOpen(): void {
    if (this.#isClosed) throw new ConfigError("This client is closed. Make a new one.");
  }

  /** Idle connections are ended by the clock and not by a timer, which a busy program would run too late. */
  #freshAgent(isTls: boolean): http.Agent {
    this.#agent ??= new (isTls ? https : http).Agent({ keepAlive: true }).on("free", (socket: Duplex) =>
      this.#idleSince.set(socket, Date.now()),
    );
    for (const socket of Object.values(this.#agent.freeSockets).flat()) {
      if (socket && Date.now() - (this.#idleSince.get(socket) ?? 0) > IDLE_MS) socket.destroy();
    }
    return this.#agent;
  }
}

/** Waits for `work`, or throws the signal's reason as soon as it is aborted. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

function jsonIn(data: Buffer): Json | undefined {
  try {
    return parse(data.toString());
  } catch {
    return undefined;
  }
}

function isFailure(value: unknown): value is Wire["Failure"] {
  return isObject(value) && typeof value.type === "string" && typeof value.message === "string";
}
