/** `verifyCall` on the vectors that Python signed, and the server of docs/servers/attestations.md behind a real gateway. */

import { spawn } from "node:child_process";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { build } from "vite";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Client, verifyCall as fromIndex } from "../src/index.js";
import { parse, stringify } from "../src/json.js";
import { ConfigError, claimsIn, InvalidToken, requireAttestation, verifyCall } from "../src/server/index.js";
import { MemoryStore } from "../src/server/seen.js";
import { Installation, ONPLAN, peer, REPOSITORY } from "./support/installation.js";

const vectors = JSON.parse(readFileSync(join(REPOSITORY, "tests/attestation/vectors.json"), "utf8"));
const MODERN = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};
const textOf = (reply) => reply.error?.message ?? reply.result.content?.[0].text ?? reply.result.resultType;

function signer(kid: string) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const signed = (more = {}) => {
    const claims = { ...vectors.claims, iat: Date.now() / 1000 + 0.002, exp: Date.now() / 1000 + 60, ...more };
    const parts = [{ typ: "onplan-call-v1+jwt", alg: "EdDSA", kid }, claims];
    const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${text}.${sign(null, Buffer.from(text), privateKey).toString("base64url")}`;
  };
  return { signed, keys: { keys: [{ ...publicKey.export({ format: "jwk" }), kid }] } };
}

afterEach(() => vi.restoreAllMocks());

test("the vectors", async () => {
  vi.spyOn(Date, "now").mockReturnValue(vectors.now * 1000);
  for (const each of vectors.cases) {
    const verifying = fromIndex(each.attestation, "pay", parse(each.arguments), {
      keys: vectors.keys,
      audience: "bank",
    });
    if (each.refused) {
      await expect(verifying, each.name).rejects.toThrow(InvalidToken);
      await expect(verifying, each.name).rejects.toThrow(each.refused);
    } else {
      const digest = createHash("sha256").update(each.canonical).digest("hex");
      expect(await verifying, each.name).toMatchObject({ digest, user: "ada" });
    }
  }
});

test("keys are fetched once, then after a rotation, and at a bounded rate", async () => {
  const [first, second, stranger] = ["1", "2", "3"].map(signer);
  let [status, served, fetches] = [200, first.keys, 0];
  const server = createServer((_, response) => {
    fetches += 1;
    response.writeHead(status, { location: "/elsewhere" }).end(JSON.stringify(served));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const keys = `http://127.0.0.1:${(server.address() as AddressInfo).port}/jwks`;
  const verify = (by) => verifyCall(by.signed(), "pay", undefined, { keys, audience: "bank" });
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  await Promise.all([verify(first), verify(first)]);
  served = second.keys;
  await verify(second);
  for (let count = 0; count < 20; count++) await expect(verify(stranger)).rejects.toThrow("unknown key");
  expect(fetches).toBe(3);
  status = 302;
  clock.mockReturnValue(301_000);
  await expect(verify(second)).rejects.toThrow("HTTP 302");
  expect(fetches).toBe(4);
  for (const wrong of [undefined, {}, { keys: [null] }, "jwks.json", "file:///jwks.json", "http://onplan.invalid/"]) {
    expect(() => requireAttestation({ keys: wrong, audience: "bank" })).toThrow(ConfigError);
  }
});

test("over HTTP: restarts, replicas and later rounds", async () => {
  const { keys, signed } = signer("1");
  function replica(store?: MemoryStore) {
    const attested = requireAttestation({ keys, audience: "bank", store });
    const handler = createMcpHandler(() => {
      const server = attested(new McpServer({ name: "bank", version: "1" }));
      server.registerTool("pay", {}, (ctx) => {
        const text = `${claimsIn(ctx).sub} ${JSON.stringify(ctx.mcpReq._meta)}`;
        return claimsIn(ctx).jti === "asks"
          ? inputRequired({ requestState: "1" })
          : { content: [{ type: "text", text }] };
      });
      return server;
    });
    return async (attestation: string) => {
      const params = { name: "pay", _meta: { ...MODERN, "onplan/attestation": attestation } };
      const mirrored = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "pay" };
      const headers = {
        ...mirrored,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      };
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
      return textOf(
        await (await handler.fetch(new Request("http://127.0.0.1/", { method: "POST", headers, body }))).json(),
      );
    };
  }
  const [before, early] = [replica(), signed({ iat: Date.now() / 1000 + 0.3 })];
  expect(await before(early)).toBe("bot {}");
  expect(await replica()(early)).toMatch("older than the server's process");

  const [store, asks] = [new MemoryStore(), signed({ jti: "asks" })];
  const [one, other] = [replica(store), replica(store)];
  expect(await one(asks)).toBe("input_required");
  expect(await other(asks)).toMatch("used before");
  expect(await other(signed({ jti: "ends", follows: "asks" }))).toBe("bot {}");
  for (const follows of ["asks", "ends"]) {
    expect(await one(signed({ jti: `after ${follows}`, follows }))).toMatch("waits for no input");
  }
});

test("a full memory refuses calls until its entries expire", async () => {
  const [store, clock] = [new MemoryStore(), vi.spyOn(Date, "now").mockReturnValue(0)];
  await Promise.all(Array.from({ length: 200_000 }, (_, number) => store.add(`${number}`, 90)));
  await expect(store.add("more", 90)).rejects.toThrow("more calls than it can remember");
  clock.mockReturnValue(90_000);
  expect(await store.add("more", 180)).toBe(true);
});

test("the documented server runs an attested call, and refuses all others", async () => {
  const installation = new Installation((folder) => ({
    local_tools: {},
    mcp_servers: {
      bank: { command: process.execPath, args: [join(folder, "bank.mjs")], attest: true },
      mail: { ...peer("ledger_server.py", folder), attest: true },
    },
  }));
  onTestFinished(() => installation.close());
  const { folder } = installation;
  const lib = { entry: join(REPOSITORY, "typescript/src/server/index.ts"), formats: ["es" as const] };
  const output = { external: /^node:/, output: { entryFileNames: "onplan.mjs" } };
  await build({ configFile: false, logLevel: "silent", build: { lib, outDir: folder, rollupOptions: output } });
  symlinkSync(join(REPOSITORY, "typescript/node_modules"), join(folder, "node_modules"));
  const documented = /```ts\n(.*?)```/s.exec(readFileSync(join(REPOSITORY, "docs/servers/attestations.md"), "utf8"))[1];
  const source = documented.replace('"onplan/server"', '"./onplan.mjs"');
  writeFileSync(join(folder, "bank.mjs"), source.replace(/"http:.*?"/, await installation.run("keys", "jwks")));

  const key = await installation.key("bot");
  const url = await installation.serve();
  writeFileSync(join(folder, "direct.mjs"), source.replace("http://127.0.0.1:8750", url));
  const direct = spawn(process.execPath, [join(folder, "direct.mjs")], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void direct.kill());
  const lines = createInterface(direct.stdout)[Symbol.asyncIterator]();
  async function ask(attestation: unknown, args: unknown) {
    const params = { name: "pay", arguments: args, _meta: { ...MODERN, "onplan/attestation": attestation } };
    direct.stdin.write(`${stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
    return JSON.parse((await lines.next()).value);
  }
  async function post(path: string, body: object) {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    return (await fetch(`${url}/v1/${path}`, { method: "POST", headers, body: stringify(body) })).json();
  }
  const args = { to: "ann", amount: 1.5, unknown: [1e21] };
  expect((await ask(undefined, args)).error).toMatchObject({ code: 403, message: expect.stringMatching("has no") });

  const steps = ["bank__pay", "mail__echo"].map((tool) => ({ tool, args: "any", uses: 9 }));
  const { token } = await post("plans", { session: { run: "r" }, steps });
  const session = { run: "r", token };
  const admit = async (name: string, args: object) => (await post("admissions", { session, name, args })).attestation;
  const [config, remote] = [installation.configFile, { url, apiKey: key }];
  for (const options of [{ config, command: ONPLAN, agent: "bot" }, remote, { ...remote, config }]) {
    await using client = new Client(options);
    const own = await client.session();
    await own.startPlan(steps);
    expect((await own.dispatch("bank__pay", args)).text).toBe("bot paid 1.5 to ann");
  }
  const attestation = await admit("bank__pay", args);
  for (const altered of [{ amount: 2 }, { memo: "" }, { unknown: undefined }]) {
    expect(textOf(await ask(attestation, { ...args, ...altered }))).toMatch("not the ones that onplan allowed");
  }
  expect(textOf(await ask(await admit("mail__echo", args), args))).toMatch("another server");
  expect(textOf(await ask(token, args))).toMatch("not an attestation");
  expect(textOf(await ask(attestation, args))).toBe("bot paid 1.5 to ann");
  expect(textOf(await ask(attestation, args))).toMatch("used before");

  // The SDK rounds a big integer, so the call is refused. The exact value verifies.
  const big = { to: "ann", amount: 2n ** 53n + 1n };
  const ofBig = await admit("bank__pay", big);
  expect(textOf(await ask(ofBig, big))).toMatch("JavaScript rounds");
  const options = { keys: `${url}/.well-known/jwks.json`, audience: "bank" };
  expect(await verifyCall(ofBig, "pay", big, options)).toMatchObject({ sub: "bot", reason: "planned" });
});
