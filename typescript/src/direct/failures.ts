/** How a request to a server fails, and the `UpstreamError` for each way. */

import { randomUUID } from "node:crypto";
import {
  INTERNAL_ERROR,
  type JSONRPCMessage,
  ProtocolError,
  type RequestId,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { UpstreamError, type UpstreamFailure } from "../errors.js";
import { BadJson } from "../json.js";
import { valueFromSdk } from "./big-integers.js";

// Tells a transport's own error replies from a server's.
const OWN_REPLY = randomUUID();
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
const WORDS = {
  disconnected: "closed the connection during the call. It may have run, so check before you repeat it.",
  malformed_reply: "sent a reply that is not valid MCP. The call may have run. Look in the server's log.",
  too_large: "sent a reply that is larger than its `max_result_bytes`. The call has run. Ask for less.",
};

/** A transport's failure to hand a message over, of which the server has seen nothing. */
export class NotSent extends Error {}

export class TooLarge extends Error {}

export function serverError(server: string, kind: UpstreamFailure, words: string, sent: boolean): UpstreamError {
  return new UpstreamError(`Server '${server}' ${words}`, { server, kind, sent });
}

/** The reply by which a transport fails one request, and keeps the connection. */
export function failedReply(id: RequestId, kind: keyof typeof WORDS): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message: OWN_REPLY, data: kind } };
}

export function isUnsent(error: unknown): boolean {
  const code = error instanceof Error && (error.cause as NodeJS.ErrnoException | undefined)?.code;
  return error instanceof NotSent || NEVER_CONNECTED.includes(code || "");
}

/** The error for a request that the SDK was given. It counts as sent unless the contrary is certain. */
export function errorOfRequest(server: string, method: string, error: unknown): UpstreamError {
  const of = (kind: keyof typeof WORDS) => serverError(server, kind, WORDS[kind], true);
  if (error instanceof UpstreamError) return error;
  if (isUnsent(error)) return serverError(server, "unavailable", "cannot be reached. Try again later.", false);
  if (error instanceof TooLarge) return of("too_large");
  if (error instanceof ProtocolError) {
    if (error.message.includes(OWN_REPLY)) return of(error.data as keyof typeof WORDS);
    const advice = "Correct the request, or look for the cause in the server's log.";
    const message = `Server '${server}' refused ${method} with error ${error.code}: ${error.message}. ${advice}`;
    return new UpstreamError(message, { server, kind: "rpc_error", code: error.code, data: valueFromSdk(error.data) });
  }
  if (error instanceof SdkHttpError) {
    return serverError(server, "http_error", `answered with HTTP ${error.status}. Look in the server's log.`, true);
  }
  const isMalformed =
    error instanceof SdkError
      ? error.code !== SdkErrorCode.ConnectionClosed
      : error instanceof BadJson || /^(Syntax|Zod)Error$/.test((error as Error).name);
  return of(isMalformed ? "malformed_reply" : "disconnected");
}
