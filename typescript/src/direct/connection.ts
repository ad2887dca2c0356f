/** One connection to a server through the official MCP SDK, with the definitions that the server lists on it. */

import {
  Client,
  type ClientCapabilities,
  type RequestOptions,
  SdkError,
  SdkHttpError,
  type StandardSchemaV1,
  type Transport,
} from "@modelcontextprotocol/client";
import { VERSION } from "../generated/constants.js";
import { isObject, type JsonObject } from "../json.js";
import { valueForSdk, valueFromSdk } from "./big-integers.js";
import type { ServerConfig } from "./config.js";
import { Deadline, NO_TIMEOUT } from "./deadline.js";
import { httpTransport } from "./http.js";
import { StdioTransport } from "./stdio.js";

const MODERN = "2026-07-28";
const MAX_PAGES = 1000;
const LEAST_MESSAGE_BYTES = 16 * 2 ** 20;
const LEAST_LIST_LIFE_MS = 10_000;
// The SDK's typed results drop the fields that it does not know, and a pin covers them all.
const AS_SENT: StandardSchemaV1 = { "~standard": { version: 1, vendor: "onplan", validate: (value) => ({ value }) } };

export interface Listed {
  definition: JsonObject;
  pin: string;
}

/** What a connection needs of its owner. */
export interface ConnectionHost {
  capabilities: JsonObject;
  answer(method: string, params: JsonObject): Promise<JsonObject>;
  pinsOf(definitions: JsonObject[]): Promise<string[]>;
}

export class Connection {
  isClosed = false;
  #client: Client | undefined;
  #transport: Transport | undefined;
  #listed = new Map<string, Listed>();
  #listing: Promise<void> | undefined;
  #goodUntil = 0;
  #isListening = false;

  constructor(
    private readonly server: ServerConfig,
    private readonly host: ConnectionHost,
  ) {}

  get isModern(): boolean {
    return this.#client?.getProtocolEra() === "modern";
  }

  get hasSession(): boolean {
    return this.#transport?.sessionId !== undefined;
  }

  get output(): string {
    return this.#transport instanceof StdioTransport ? this.#transport.output : "";
  }

  /** Whether no change has been announced since the lists were read. */
  get isCurrent(): boolean {
    return !this.isClosed && !this.#listing && performance.now() < this.#goodUntil;
  }

  listed(kind: string, name: string): Listed | undefined {
    return this.#listed.get(`${kind} ${name}`);
  }

  async open(): Promise<void> {
    const { protocol, transport, command, connectTimeout } = this.server;
    const deadline = new Deadline(connectTimeout);
    try {
      await deadline.race(this.#connect(protocol, transport === "sse")).catch((error) => {
        // A program may exit when asked for its revision, and an old server may only speak HTTP+SSE.
        const hasExited = command && protocol === "auto" && error instanceof SdkError;
        const wantsSse = transport === "auto" && error instanceof SdkHttpError && /40[045]|410/.test(`${error.status}`);
        if (this.isClosed || !(hasExited || wantsSse)) throw error;
        return deadline.race(this.#connect("legacy", wantsSse));
      });
    } catch (error) {
      throw deadline.signal.aborted ? new Error(`it was not ready in ${connectTimeout} s`) : error;
    } finally {
      deadline.pause();
    }
  }

  /** Reads the lists again, unless they are current. */
  async refresh(): Promise<void> {
    if (this.isCurrent) return;
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
    });
    await this.#listing;
  }

  async request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const request = { method, params: valueForSdk<Record<string, unknown>>(params) };
    return valueFromSdk(await this.#client?.request(request, AS_SENT, { ...NO_TIMEOUT, ...options })) as JsonObject;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const transport: (Transport & { terminateSession?(): Promise<void> }) | undefined = this.#transport;
    if (transport?.terminateSession) {
      const deadline = new Deadline(2);
      await deadline.race(transport.terminateSession()).catch(() => {});
      deadline.pause();
    }
    await transport?.close();
  }

  readonly #outdate = (): void => {
    this.#goodUntil = 0;
  };

  async #connect(protocol: string, isSse: boolean): Promise<void> {
    const { server, host } = this;
    const maxBytes = Math.max(server.maxResultBytes, LEAST_MESSAGE_BYTES);
    const transport = server.command
      ? new StdioTransport(server, maxBytes)
      : httpTransport(server, isSse, maxBytes, this.#outdate);
    const mode = protocol === MODERN ? { pin: MODERN } : protocol === "auto" && !isSse ? "auto" : "legacy";
    const client = new Client(
      { name: "onplan", version: VERSION },
      {
        capabilities: host.capabilities as ClientCapabilities,
        versionNegotiation: { mode, probe: { timeoutMs: Math.min(10_000, server.connectTimeout * 500) } },
        supportedProtocolVersions: /^\d/.test(protocol) ? [protocol] : undefined,
        inputRequired: { autoFulfill: false },
      },
    );
    client.fallbackRequestHandler = async ({ method, params }) =>
      valueForSdk(await host.answer(method, valueFromSdk(params ?? {}) as JsonObject));
    client.setNotificationHandler("notifications/tools/list_changed", this.#outdate);
    client.setNotificationHandler("notifications/prompts/list_changed", this.#outdate);
    this.#client = client;
    this.#transport = transport;
    await client.connect(transport, NO_TIMEOUT);
    client.onclose = () => {
      this.isClosed = true;
    };
  }

  async #list(): Promise<void> {
    const options = { timeout: Math.min(this.server.connectTimeout * 1000, NO_TIMEOUT.timeout) };
    const { tools, prompts } = this.#client?.getServerCapabilities() ?? {};
    await this.#listen(tools?.listChanged, prompts?.listChanged, options);
    this.#goodUntil = Number.POSITIVE_INFINITY; // an announcement during the reading undoes this
    try {
      const entries = [
        ...(tools ? await this.#pages("tool", options) : []),
        ...(prompts ? await this.#pages("prompt", options).catch(() => []) : []),
      ];
      const pins = entries.length ? await this.host.pinsOf(entries.map(([, definition]) => definition)) : [];
      this.#listed = new Map();
      for (const [place, [key, definition]] of entries.entries()) {
        // Two definitions of one name match no pin, since it cannot be told which would run.
        const pin = pins[place] ?? "";
        this.#listed.set(key, { definition, pin: (this.#listed.get(key)?.pin ?? pin) === pin ? pin : "ambiguous" });
      }
    } catch (error) {
      this.#outdate();
      throw error;
    }
  }

  /** A modern server announces changes only to a client that asks for that. */
  async #listen(toolsListChanged = false, promptsListChanged = false, options: RequestOptions): Promise<void> {
    if (!this.isModern || this.#isListening || !(toolsListChanged || promptsListChanged)) return;
    const subscription = await this.#client?.listen({ toolsListChanged, promptsListChanged }, options).catch(() => {});
    this.#isListening = subscription !== undefined;
    void subscription?.closed.then(() => {
      this.#isListening = false;
      this.#outdate();
    });
  }

  async #pages(kind: "tool" | "prompt", options: RequestOptions): Promise<[string, JsonObject][]> {
    const entries: [string, JsonObject][] = [];
    const cursors = new Set<string>();
    for (let params = {}; cursors.size < MAX_PAGES; ) {
      const { [`${kind}s`]: items, nextCursor: cursor, ttlMs } = await this.request(`${kind}s/list`, params, options);
      for (const item of Array.isArray(items) ? items : []) {
        if (isObject(item) && typeof item.name === "string") entries.push([`${kind} ${item.name}`, item]);
      }
      if (this.isModern && !this.#isListening) {
        const life = Math.max(Number(ttlMs) || 0, LEAST_LIST_LIFE_MS);
        this.#goodUntil = Math.min(this.#goodUntil, performance.now() + life);
      }
      if (typeof cursor !== "string" || !cursor || cursors.has(cursor)) break;
      cursors.add(cursor);
      params = { cursor };
    }
    return entries;
  }
}
