import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import * as onplan from "../src/index.js";
import { Installation, ONPLAN, peer } from "./support/installation.js";

const CARD = "4111 1111 1111 1111";
const BIG = 2n ** 64n + 1n;
const failure = (work: Promise<unknown>) =>
  work.then(
    () => expect.unreachable(),
    (error) => error,
  );

const installation = new Installation((folder) => ({
  mcp_servers: {
    app: { ...peer("ledger_server.py", folder), risk: { read: "read" } },
    odd: peer("faulty_server.py", join(folder, "journal"), "{}"),
  },
  local_tools: { bank: { risk: { "get_*": "read" } }, shop: { redact: ["card"] } },
}));
const asked: string[] = [];
const callbacks = {
  roots: [installation.folder],
  elicitation: async (server: string, params: onplan.JsonObject) => {
    asked.push(`${server}: ${params.message}`);
    if (`${params.message}`.includes("fail")) throw new RangeError("no terminal");
    return { action: "accept", content: { count: BIG } };
  },
};
const clients: Record<string, { client: onplan.Client; approver: onplan.Client }> = {};
let apiKey: string;
let url: string;

beforeAll(async () => {
  apiKey = await installation.key("lead", "--role", "admin");
  const local = new onplan.Client({ config: installation.configFile, command: ONPLAN, agent: "lead", ...callbacks });
  let approverKey: string;
  [url, approverKey] = await Promise.all([installation.serve(), installation.key("ada", "--role", "approver")]);
  clients.local = { client: local, approver: local };
  clients.proxy = {
    client: new onplan.Client({ url: `${url}/mcp/`, apiKey, ...callbacks }),
    approver: new onplan.Client({ url, apiKey: approverKey }),
  };
});

afterAll(async () => {
  await Promise.all(Object.values(clients).flatMap((pair) => Object.values(pair).map((client) => client.close())));
  await installation.close();
});

describe.each(["local", "proxy"])("in %s mode", (mode) => {
  let client: onplan.Client;
  let approver: onplan.Client;
  beforeAll(() => {
    ({ client, approver } = clients[mode]);
  });

  async function planned(...tools: string[]) {
    const session = await client.session();
    await session.startPlan(tools.map((tool) => ({ tool, args: "any", uses: "unlimited" })));
    return session;
  }

  test("a planned call runs once, with its integers exact", async () => {
    const session = await client.session();
    const args = { n: BIG, result: { content: [{ type: "text", text: "done" }], structuredContent: { n: -BIG } } };
    const token = await session.startPlan([{ name: "app__echo", args }], { goal: "Echo" });
    expect(token).toMatchObject({ agent: "lead", run: session.run, holdId: null, id: session.token?.id });
    expect(token.steps[0].args.n).toBe(BIG);
    expect(await failure(session.dispatch("app__echo", { ...args, n: BIG - 1n }))).toBeInstanceOf(
      onplan.IntentMismatch,
    );
    expect(await session.check("app__echo", args)).toMatchObject({ allowed: true, reason: "planned" });
    const result = await session.dispatch("app__echo", args);
    expect([result.text, result.structured, result.isError]).toEqual(["done", { n: -BIG }, false]);
    expect(installation.ledger().at(-1)?.arguments).toEqual(args);
    expect((await failure(session.dispatch("app__echo", args))).decision.reason).toBe("uses_spent");
  });

  test("arguments that are not JSON are blocked, and JSON text is read", async () => {
    const session = await planned("app__echo");
    const loop: Record<string, unknown> = {};
    loop.self = loop;
    for (const args of [{ a: Number.NaN }, { a: new Map() }, { a: "\ud800" }, loop, [], "{", '{"a":1,"a":2}']) {
      const error = await failure(session.dispatch("app__echo", args));
      expect([error.name, error.decision.reason]).toEqual(["PolicyBlocked", "invalid_arguments"]);
      expect(session.enforceLocal("app__echo", args).reason).toBe("invalid_arguments");
    }
    expect((await session.dispatch("app__echo", `{"n": ${BIG}}`)).text).toBe(`{"n": ${BIG}}`);
    expect((await session.dispatch("app__echo", "")).text).toBe("{}");
    for (const steps of [
      null,
      7,
      "no plan",
      [{ tool: "app__nothing" }],
      [{ tool: "app__echo", args: { f: () => 1 } }],
    ]) {
      expect(await failure(session.startPlan(steps))).toBeInstanceOf(onplan.InvalidPlan);
    }
  });

  test("a held call waits for its answer", async () => {
    const session = await client.session({ unplanned: "ask" });
    const call = ["app__send", { to: `bo@${mode}.example`, body: "Hi" }] as const;
    const held = await failure(session.dispatch(...call));
    expect(held).toBeInstanceOf(onplan.ApprovalRequired);
    const { holdId } = held.decision;
    expect(await session.wait(holdId, 0)).toBe("pending");
    expect(await session.holds()).toMatchObject([{ id: holdId, state: "pending" }]);
    const waiting = session.dispatch(...call, { wait: Number.POSITIVE_INFINITY });
    expect(await approver.approve(holdId, { by: "ada" })).toBe(true);
    expect((await waiting).text).toContain("Hi");

    const other = await session.check("app__write", { path: `/a/${mode}` });
    const answered = session.wait(other.holdId, 30);
    await approver.deny(other.holdId, { by: "ada", reason: "Not today" });
    expect(await answered).toBe("denied");
    expect((await session.check("app__write", { path: `/a/${mode}` })).message).toContain("Not today");
  });

  test("a signal stops the wait for a person, and nothing runs", async () => {
    const session = await client.session({ unplanned: "ask" });
    const [stop, before] = [new AbortController(), installation.ledger().length];
    const waiting = failure(session.dispatch("app__write", { path: `/b/${mode}` }, { wait: 600, signal: stop.signal }));
    await vi.waitUntil(async () => (await session.holds()).length, { timeout: 20_000 });
    stop.abort("enough");
    expect(await waiting).toBe("enough");
    expect(await failure(session.dispatch("app__read", {}, { signal: stop.signal }))).toBe("enough");
    expect(installation.ledger()).toHaveLength(before);
  });

  test("a keyed call goes on after an abort, and its repeat gets the result", async () => {
    const session = await planned("app__echo");
    const [stop, before] = [new AbortController(), installation.ledger().length];
    const [args, idempotencyKey] = [{ until: `go-${mode}` }, `key-${mode}`];
    const first = failure(session.dispatch("app__echo", args, { idempotencyKey, signal: stop.signal }));
    await vi.waitUntil(() => installation.ledger().length > before, { timeout: 20_000 });
    stop.abort();
    expect((await first).name).toBe("AbortError");
    writeFileSync(join(installation.folder, args.until), "");
    expect((await session.dispatch("app__echo", args, { idempotencyKey })).text).toContain(args.until);
    expect(installation.ledger()).toHaveLength(before + 1);
  });

  test("a function runs only when it is allowed, and its value feeds later steps", async () => {
    const session = await client.session();
    await session.startPlan([
      { id: "bill", tool: "bank__get_bill" },
      { tool: "bank__pay", args: { to: { from: "bill", path: "$.iban" }, amount: { max: 100 } } },
    ]);
    const bill = new Map([["iban", "DE02"]]);
    const via = vi.fn(({ amount }) => `Paid ${amount}`);
    expect(await session.dispatch("bank__get_bill", {}, { via: async () => bill })).toBe(bill);
    expect((await failure(session.dispatch("bank__pay", { to: "DE02", amount: 101 }, { via }))).name).toBe(
      "IntentMismatch",
    );
    expect((await failure(session.dispatch("bank__pay", { to: "XX", amount: 5 }, { via }))).name).toBe(
      "ApprovalRequired",
    );
    expect(via).not.toHaveBeenCalled();
    const args = { to: "DE02", amount: 5 };
    const paying = session.dispatch("bank__pay", args, { via });
    args.amount = 9000;
    expect(await paying).toBe("Paid 5");
  });

  test("a function's value and error are masked or withheld", async () => {
    const session = await planned("shop__look", "bank__get_file");
    const look = (via) => session.dispatch("shop__look", {}, { via });
    expect(await look(() => `Card ${CARD}`)).toBe("Card [redacted]");
    expect(await look(() => ({ card: CARD, id: BIG }))).toEqual({ card: "[redacted]", id: BIG });
    expect(await look(() => undefined)).toBeUndefined();
    const own = new TypeError("No such order");
    expect(await failure(look(() => Promise.reject(own)))).toBe(own);
    const masked = await failure(look(() => Promise.reject(new Error(`Declined: ${CARD}`))));
    expect([masked.kind, masked.message]).toEqual(["withheld", "The function threw Error: Declined: [redacted]"]);
    expect(inspect(masked)).not.toContain(CARD);
    const loop = { orders: [] };
    loop.orders.push(loop);
    expect(await failure(session.dispatch("bank__get_file", {}, { via: () => loop }))).toMatchObject({
      kind: "withheld",
    });
    const unseen = [Buffer.from(CARD), new TextEncoder().encode(CARD), new Response(CARD), () => CARD];
    for (const value of unseen) {
      expect(await failure(look(() => ({ value })))).toMatchObject({ kind: "withheld", sent: true });
      expect(await session.dispatch("bank__get_file", {}, { via: () => value })).toBe(value);
    }
  });

  test("a token works for invoke and verifies with the public keys, until it is revoked", async () => {
    const steps = ["a", "b", "c", "d", "e"].map((name) => ({ tool: "app__read", args: { name } }));
    const [token, keys] = await Promise.all([client.getIntentToken(steps), client.jwks()]);
    for (const under of [token, token.jwt, token.intent(4)]) {
      expect((await client.invoke("app", "read", under, { name: "e" })).text).toBe('{"name": "e"}');
    }
    expect((await failure(client.invoke("app", "read", token.intent(0), { name: "e" }))).name).toBe("IntentMismatch");
    expect(onplan.verifyToken(token.jwt, { keys })).toMatchObject({ sub: "lead", jti: token.id, size: 5 });
    expect(steps.map((_, index) => onplan.verifyIntent(token.intent(index), { keys }).step)).toEqual(token.steps);
    expect(() => token.intent(5)).toThrow(RangeError);
    expect(inspect(token, { showHidden: true }) + JSON.stringify(token)).not.toContain(token.jwt);

    const good = token.intent(2);
    const [head, payload, signature] = token.jwt.split(".");
    const claims = { ...JSON.parse(Buffer.from(payload, "base64url").toString()), exp: 2 ** 40 };
    const tokens = [
      `${head}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${signature}`,
      `${token.jwt}=`,
      "",
    ];
    for (const change of [
      ...tokens.map((jwt) => ({ token: jwt })),
      { index: 3 },
      { step: good.step.replace('"c"', '"x"') },
      { proof: good.proof.slice(1) },
      { proof: [...good.proof, good.proof[0]] },
      { proof: null },
    ]) {
      const intent = { ...good, ...change };
      expect(() => onplan.verifyIntent(intent, { keys })).toThrow(onplan.InvalidToken);
      expect(await failure(client.invoke("app", "read", intent, { name: "c" }))).toBeInstanceOf(onplan.InvalidToken);
    }
    expect(() => onplan.verifyToken(token.jwt, { keys: { keys: [] } })).toThrow(onplan.InvalidToken);

    const session = await client.session({ token });
    const clock = vi.spyOn(Date, "now").mockReturnValue(token.expires * 1000);
    expect(() => onplan.verifyToken(token.jwt, { keys })).toThrow(onplan.TokenExpired);
    expect(session.enforceLocal("app__read", { name: "a" }).reason).toBe("token_expired");
    clock.mockRestore();
    await client.revoke(token);
    expect(await failure(client.invoke("app", "read", token, { name: "a" }))).toBeInstanceOf(onplan.TokenRevoked);
  });

  test("a sub-agent has only its part of the plan", async () => {
    const lead = await client.session();
    await lead.startPlan([{ tool: "bank__pay", uses: 5, args: { amount: { max: 100 } } }]);
    const agent = mode === "local" ? "clerk" : "lead"; // a gateway wants a key for each agent
    const clerk = await client.session({
      token: await lead.delegate(agent, [{ tool: "bank__pay", args: { amount: { max: 20 } } }]),
    });
    expect(clerk.token?.agent).toBe(agent);
    expect((await clerk.check("bank__pay", { amount: 20 })).allowed).toBe(true);
    expect((await clerk.check("bank__pay", { amount: 21 })).allowed).toBe(false);
    expect((await lead.check("bank__pay", { amount: 21 })).allowed).toBe(true);
  });

  test("expose() counts without being awaited, and a task is vouched after it", async () => {
    const session = await client.session({ run: `chat-${mode}` });
    const steps = [{ tool: "app__write", args: { path: `/c/${mode}` } }];
    session.expose();
    await session.startPlan(steps);
    expect((await session.check("app__write", { path: `/c/${mode}` })).action).toBe("hold");
    const task = await session.startTask(steps);
    const joined = await client.session({ run: session.run });
    expect([joined.run, joined.token?.id]).toEqual([`chat-${mode}`, task.id]);
    expect((await joined.check("app__write", { path: `/c/${mode}` })).action).toBe("allow");
  });

  test("lists, resources and prompts", async () => {
    const session = await client.session({ unplanned: "ask" });
    expect((await session.readResource("doc://public/readme")).text).toBe("Text of doc://public/readme");
    expect((await session.getPrompt("app__greet", { who: "Bo" })).text).toBe("Hello Bo");
    expect(await client.prompts()).toMatchObject([{ name: "app__greet" }]);
    expect(await client.resources()).toHaveLength(2);
    expect(await client.resourceTemplates()).toHaveLength(1);
    expect((await client.servers()).map((server) => server.id)).toEqual(expect.arrayContaining(["app", "odd"]));
    expect((await client.tools({ format: "openai" })).map((tool) => tool.function.name)).toContain("app__send");
    expect(await (await planned("app__pay")).tools({ planned: true })).toMatchObject([{ name: "app__pay" }]);
  });

  test("callbacks answer a server's questions, and its errors keep their parts", async () => {
    const session = await planned("odd__ask", "odd__fail");
    const ask = (method: string, params: object) => session.dispatch("odd__ask", { method, params });
    const requestedSchema = { type: "object", properties: { count: { type: "integer" } } };
    expect((await ask("roots/list", {})).text).toContain(pathToFileURL(installation.folder).href);
    expect((await ask("elicitation/create", { message: "How many?", requestedSchema })).text).toContain(`${BIG}`);
    expect(asked.at(-1)).toMatch(/^odd: .*How many/s);
    const error = await failure(session.dispatch("odd__fail", { code: -32000, message: "No", data: { id: BIG } }));
    expect(error).toBeInstanceOf(onplan.UpstreamError);
    expect(error).toMatchObject({ server: "odd", kind: "rpc_error", sent: true, code: -32000, data: { id: BIG } });
    const broken = await failure(ask("elicitation/create", { message: "fail", requestedSchema }));
    expect([broken.kind, broken.cause.message]).toEqual(["input_failed", "no terminal"]);
  });
});

test("a wrong key or identity is a ConfigError, and no key is ever shown", async () => {
  for (const options of [{ apiKey: `${apiKey}x` }, { apiKey, agent: "other" }, { apiKey, groups: ["finance"] }]) {
    await using client = new onplan.Client({ url, ...options });
    const error = await failure(client.session());
    expect(error).toBeInstanceOf(onplan.ConfigError);
    expect(inspect(error)).not.toContain(apiKey);
  }
  const { client } = clients.proxy;
  const both = [client, await client.session()];
  expect(inspect(both, { depth: null, showHidden: true, getters: true }) + JSON.stringify(both)).not.toContain(apiKey);
});

test("a wrong option is a ConfigError that names it", async () => {
  const { client } = clients.proxy;
  const session = await client.session();
  const cases: [string, () => unknown][] = [
    ["one object", () => new onplan.Client("onplan.yaml")],
    ["api_key", () => new onplan.Client({ url, api_key: apiKey })],
    ["apiKey", () => new onplan.Client({ url })],
    ["apiKey", () => new onplan.Client({ url, apiKey: "a\nb" })],
    ["url", () => new onplan.Client({ apiKey })],
    ["url", () => new onplan.Client({ url: "localhost:8750", apiKey })],
    ["url", () => new onplan.Client({ url: url.replace("//", "//ada:secret@"), apiKey })],
    ["config", () => new onplan.Client({ config: 7 })],
    ["`command`", () => new onplan.Client({ command: join(installation.configFile, "onplan") })],
    ["roots", () => new onplan.Client({ url, apiKey, roots: "/srv" })],
    ["sampling", () => new onplan.Client({ url, apiKey, sampling: {} })],
    ["mode", () => new onplan.Client({ url, apiKey, mode: "local" })],
    ["mode", () => client.session({ mode: "remote" })],
    ["expose", () => client.session({ expose: true })],
    ["exposed", () => client.session({ exposed: "yes" })],
    ["unplanned", () => client.session({ unplanned: "allow" })],
    ["ttl", () => client.session({ ttl: 0 })],
    ["user", () => client.session({ user: "" })],
    ["groups", () => client.session({ groups: [1] })],
    ["unplanned", () => client.getIntentToken([], { unplanned: "ask" })],
    ["format", () => client.tools({ format: "OpenAI" })],
    ["strict", () => client.planTool({ strict: 1 })],
    ["holdId", () => client.approve(null)],
    ["reason", () => client.deny("h_1", { reason: 5 })],
    ["one object", () => session.startPlan([], "a goal")],
    ["idempotency_key", () => session.dispatch("a", {}, { idempotency_key: "k" })],
    ["idempotencyKey", () => session.dispatch("a", {}, { via: () => 1, idempotencyKey: "k" })],
    ["via", () => session.dispatch("a", {}, { via: "pay" })],
    ["wait", () => session.dispatch("a", {}, { wait: "5" })],
    ["signal", () => session.dispatch("a", {}, { signal: new AbortController() })],
    ["timeout", () => session.wait("h_1")],
    ["keys", () => onplan.verifyToken("a.b.c", {})],
  ];
  for (const [word, attempt] of cases) {
    const error = await failure((async () => attempt())());
    expect([error.name, error.message], `${attempt}`).toEqual(["ConfigError", expect.stringContaining(word)]);
  }
});

test("planTool gives a copy of the gateway's definition", async () => {
  const { client } = clients.proxy;
  const options = { format: "anthropic", strict: true } as const;
  const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
  const served = await fetch(`${url}/v1/plan-tool`, { method: "POST", headers, body: JSON.stringify(options) });
  client.planTool(options).name = "changed";
  expect(client.planTool(options)).toEqual(await served.json());
});
