/** The MCP SDK's two HTTP transports, with exact integers and a bound on the size of a message. */

import { unescape as percentDecoded } from "node:querystring";
import {
  type FetchLike,
  isJSONRPCRequest,
  type JSONRPCMessage,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { isObject, type Json } from "../json.js";
import { textForSdk, textFromSdk } from "./big-integers.js";
import type { ServerConfig } from "./config.js";
import { failedReply, TooLarge } from "./failures.js";

/** Fails a request at once if its stream ends with no reply. The SDK ignores this for one that has its reply. */
class StreamableTransport extends StreamableHTTPClientTransport {
  override send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!isJSONRPCRequest(message) || options?.onRequestStreamEnd) return super.send(message, options);
    const onRequestStreamEnd = () => this.onmessage?.(failedReply(message.id, "disconnected"));
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** `onGap` is called when the stream of announcements is opened, since one may have been missed before. */
export function httpTransport(server: ServerConfig, isSse: boolean, maxBytes: number, onGap: () => void): Transport {
  const url = new URL(server.url ?? "");
  const headers = new Headers(server.headers);
  if (url.username || url.password) {
    const credentials = Buffer.from(percentDecoded(`${url.username}:${url.password}`));
    headers.set("authorization", `Basic ${credentials.toString("base64")}`);
    url.username = url.password = "";
  }
  const exactFetch: FetchLike = async (address, init) => {
    const body = typeof init?.body === "string" ? textFromSdk(init.body) : init?.body;
    const response = await fetch(address, { ...init, body });
    const type = response.headers.get("content-type")?.toLowerCase() ?? "";
    if (!response.body) return response;
    if (response.ok && (init?.method ?? "GET") === "GET") onGap();
    const rewriting = type.startsWith("text/event-stream") ? events(maxBytes) : whole(maxBytes);
    const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(rewriting);
    return new Response(text.pipeThrough(new TextEncoderStream()), response);
  };
  const options = { fetch: exactFetch, requestInit: { headers: Object.fromEntries(headers) } };
  return isSse ? new SSEClientTransport(url, options) : new StreamableTransport(url, options);
}

/** The headers that mirror a call's arguments (MCP 2026-07-28, Streamable HTTP, "Request Metadata"). */
export function mirroredHeaders(schema: Json | undefined, value: Json | undefined): Record<string, string> {
  if (!isObject(schema) || value === undefined || value === null) return {};
  if (isObject(value)) {
    const properties = Object.entries(isObject(schema.properties) ? schema.properties : {});
    return Object.assign({}, ...properties.map(([name, each]) => mirroredHeaders(each, value[name])));
  }
  const name = schema["x-mcp-header"];
  if (typeof name !== "string" || Array.isArray(value)) return {};
  const text = `${value}`;
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?");
  return { [`Mcp-Param-${name}`]: isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=` };
}

/** Text that cannot be read exactly is replaced, so that the SDK refuses it too. */
function forSdk(text: string): string {
  try {
    return textForSdk(text);
  } catch {
    return "not JSON";
  }
}

function whole(maxChars: number): TransformStream<string, string> {
  let text = "";
  return new TransformStream({
    transform(chunk) {
      text += chunk;
      if (text.length > maxChars) throw new TooLarge();
    },
    flush: (output) => output.enqueue(forSdk(text)),
  });
}

function events(maxChars: number): TransformStream<string, string> {
  let parser: ReturnType<typeof createParser>;
  let unfinished = 0;
  return new TransformStream({
    start(output) {
      parser = createParser({
        onRetry: (milliseconds) => output.enqueue(`retry: ${milliseconds}\n\n`),
        onComment: (comment) => {
          unfinished -= comment.length;
        },
        onEvent({ event = "message", id, data }) {
          unfinished = 0;
          const lines = (event === "message" ? forSdk(data) : data).replaceAll("\n", "\ndata: ");
          output.enqueue(`event: ${event}\n${id === undefined ? "" : `id: ${id}\n`}data: ${lines}\n\n`);
        },
      });
    },
    transform(chunk) {
      unfinished += chunk.length;
      parser.feed(chunk);
      if (unfinished > maxChars) throw new TooLarge();
    },
  });
}
