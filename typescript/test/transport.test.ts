import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { inspect } from "node:util";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { Client } from "../src/index.js";

const apiKey = "made-up-key-0123456789";
const seen: IncomingMessage[] = [];
let answer: (reply: ServerResponse, path: string) => void;
const standIn = createServer((request, reply) => {
  request.resume().on("end", () => {
    if (request.url === "/v1/runs") return reply.end('{"run": "r_1", "plan": null}');
    seen.push(request);
    answer(reply, request.url);
  });
}).listen(0, "127.0.0.1");
await once(standIn, "listening");
const url = `http://127.0.0.1:${standIn.address().port}`;
const DONE = '{"result": {"content": []}, "server": null}';

let client: Client;
beforeEach(() => {
  seen.length = 0;
  client = new Client({ url, apiKey });
});
afterEach(() => {
  vi.useRealTimers();
  return client.close();
});
afterAll(() => standIn.close());

async function failureOfACall(options = {}) {
  const error = await (await client.session()).dispatch("app__send", {}, options).catch((error) => error);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(apiKey);
  return error;
}

test.each([
  ["a dropped connection", "disconnected", (reply) => reply.destroy()],
  ["half a reply", "disconnected", (reply) => reply.write('{"res', () => reply.destroy())],
  ["a redirect", "http_error", (reply) => reply.writeHead(307, { location: `${url}/elsewhere` }).end()],
  ["a proxy's page", "http_error", (reply) => reply.writeHead(502).end(`<p>Bearer ${apiKey}</p>`)],
  ["a sign-in page", "http_error", (reply) => reply.end("<html>")],
])("after %s the call may have run, and is not sent again", async (_, kind, respond) => {
  answer = respond;
  expect(await failureOfACall()).toMatchObject({ name: "UpstreamError", kind, sent: true });
  expect(seen.map((request) => request.url)).toEqual(["/v1/calls"]);
});

test("a gateway that is down has been sent nothing", async () => {
  const gone = createServer().listen(0, "127.0.0.1");
  await once(gone, "listening");
  await using other = new Client({ url: `http://127.0.0.1:${gone.address().port}`, apiKey });
  await once(gone.close(), "close");
  const error = await other.invoke("app", "send", "a.b.c").catch((error) => error);
  expect(error).toMatchObject({ kind: "unavailable", sent: false, message: expect.stringContaining("onplan serve") });
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(apiKey);
});

test("a call waits as long as it takes, and other requests do not", async () => {
  const session = await client.session();
  const replies: ServerResponse[] = [];
  const bothCame = new Promise((resolve) => {
    answer = (reply, path) => replies[path === "/v1/calls" ? "unshift" : "push"](reply) === 2 && resolve(null);
  });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const [calling, checking] = [session.dispatch("a", {}, { wait: 86_400 }), session.check("a").catch((error) => error)];
  await bothCame;
  vi.advanceTimersByTime(86_000_000);
  expect(await checking).toMatchObject({ kind: "disconnected", sent: false });
  replies[0].end(DONE);
  expect((await calling).isError).toBe(false);
});

test("a connection is used again, unless it has been idle", async () => {
  answer = (reply) => reply.end(DONE);
  const session = await client.session();
  await session.dispatch("a");
  await session.dispatch("a");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  await session.dispatch("a");
  expect(seen.map((request) => request.socket === seen[0].socket)).toEqual([true, true, false]);
});

test("a function's value is withheld if its outcome cannot be reported", async () => {
  answer = (reply, path) => (path === "/v1/admissions" ? reply.end('{"ticket": "t"}') : reply.destroy());
  const warning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const via = vi.fn(() => "private");
  expect(await failureOfACall({ via })).toMatchObject({ kind: "withheld", sent: true });
  expect([via.mock.calls.length, warning.mock.calls.length]).toEqual([1, 1]);
  warning.mockRestore();
});

test("no function runs on a reply that is not an admission", async () => {
  answer = (reply) => reply.end('{"status": "ok"}');
  const via = vi.fn();
  expect(await failureOfACall({ via })).toMatchObject({ kind: "http_error", sent: false });
  expect(via).not.toHaveBeenCalled();
});

test("closing fails the calls under way, and all later ones", async () => {
  answer = () => client.close();
  const session = await client.session();
  await expect(session.dispatch("a")).rejects.toMatchObject({ kind: "disconnected", sent: true });
  await expect(session.dispatch("a")).rejects.toThrow("closed");
  await expect(client.session()).rejects.toThrow("closed");
  expect(seen).toHaveLength(1);
});
