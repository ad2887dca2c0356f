/** MCP servers on 127.0.0.1: the official SDK's at /official, and bare ones that keep big integers exact. */

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { type JsonObject, parse, stringify } from "../../src/json.js";

const STREAM = { "content-type": "text/event-stream" };
const TOOL = { name: "echo", inputSchema: { type: "object", properties: { id: { maximum: 2n ** 63n - 1n } } } };

/** /json answers in a body, /stream in an event, and /sse is the HTTP+SSE of 2024-11-05. */
export async function httpServers() {
  const calls: { args: JsonObject; headers: IncomingHttpHeaders }[] = [];
  const sessions = new Set<string>();
  const streams: ServerResponse[] = [];
  let lastSession = 0;
  const official = createMcpHandler(() => {
    const server = new McpServer({ name: "official", version: "1" });
    const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
    server.registerTool("locate", { inputSchema }, ({ region }) => ({ content: [{ type: "text", text: region }] }));
    return server;
  });

  const server = createServer(async (request, response) => {
    const { method, headers, url = "" } = request;
    const body = await text(request);
    if (url === "/official") {
      const init = { method, headers: headers as Record<string, string>, body: body || undefined };
      const reply = await official.fetch(new Request(`http://${headers.host}${url}`, init));
      response.writeHead(reply.status, Object.fromEntries(reply.headers));
      for await (const chunk of reply.body ?? []) response.write(chunk);
      return response.end();
    }
    if (url === "/sse" && method === "GET") {
      return response.writeHead(200, STREAM).write(`event: endpoint\ndata: /post/${streams.push(response) - 1}\n\n`);
    }
    if (url === "/sse" || method !== "POST") return response.writeHead(405).end();
    const session = headers["mcp-session-id"];
    if (session && !sessions.has(`${session}`)) return response.writeHead(404).end();

    const message = parse(body) as JsonObject;
    if (message.id === undefined) return response.writeHead(202).end();
    const args = (message.params as JsonObject | undefined)?.arguments as JsonObject | undefined;
    if (args) calls.push({ args, headers });
    if (args?.status) return response.writeHead(Number(args.status)).end();
    if (args?.cut) return response.writeHead(200, STREAM).end();
    if (message.method === "initialize") {
      sessions.add(`${++lastSession}`);
      response.setHeader("mcp-session-id", lastSession);
    }
    const serverInfo = { name: "bare", version: "1" };
    const result = {
      initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo },
      "tools/list": { tools: [TOOL] },
      "tools/call": { content: [], structuredContent: args },
    }[`${message.method}`];
    const error = result ? undefined : { code: -32601, message: "Unknown method" };
    const reply = stringify({ jsonrpc: "2.0", id: message.id, result, error });
    if (url === "/json") return response.writeHead(200, { "content-type": "application/json" }).end(reply);
    if (url === "/stream") return response.writeHead(200, STREAM).end(`: a comment\r\ndata: ${reply}\r\n\r\n`);
    streams[Number(url.split("/")[2])]?.write(`data: ${reply}\n\n`);
    return response.writeHead(202).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, calls, sessions, close };
}
