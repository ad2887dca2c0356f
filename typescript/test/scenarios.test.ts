/** Runs the scenarios that the Python SDK's tests run, in each mode, and has each language verify the other's tokens. */

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  Client,
  type Decision,
  type Intent,
  type IntentToken,
  InvalidToken,
  type JsonObject,
  type Jwks,
  OnplanError,
  Refused,
  type Result,
  type Session,
  type SessionOptions,
  verifyIntent,
  verifyToken,
} from "../src/index.js";
import { parse, stringify } from "../src/json.js";
import { Installation, ONPLAN, PYTHON, peer, REPOSITORY } from "./support/installation.js";

// biome-ignore lint/suspicious/noExplicitAny: a step's fields depend on its `do`
type Step = Record<string, any>;
interface Written {
  servers: Record<string, object>;
  local_tools: object;
  policy: object[];
  scenarios: { name: string; session: SessionOptions; steps: Step[] }[];
}

const FILE = parse(readFileSync(join(REPOSITORY, "tests/sdk/scenarios.json"), "utf8")) as unknown as Written;
const installation = new Installation((folder) => ({
  mcp_servers: Object.fromEntries(
    Object.entries(FILE.servers).map(([name, more]) => [name, { ...peer("ledger_server.py", folder), ...more }]),
  ),
  local_tools: FILE.local_tools,
  policy: FILE.policy,
}));
const config = installation.configFile;
const clients: Record<string, { bot: Client; clerk: Client; approver: Client }> = {};

beforeAll(async () => {
  const bot = await installation.key("bot");
  const local = new Client({ config, agent: "bot", command: ONPLAN });
  const [clerk, boss, url] = await Promise.all([
    installation.key("clerk"),
    installation.key("boss", "--role", "approver"),
    installation.serve(),
  ]);
  const approver = new Client({ url, apiKey: boss });
  clients.local = { bot: local, clerk: local, approver: local };
  for (const mode of ["sdk", "proxy"] as const) {
    const of = (apiKey: string) => new Client({ config, url, apiKey, mode });
    clients[mode] = { bot: of(bot), clerk: of(clerk), approver };
  }
});

afterAll(async () => {
  await Promise.all(Object.values(clients).flatMap((each) => Object.values(each).map((client) => client.close())));
  await installation.close();
});

const said = (decision: Decision) => `${decision.action} ${decision.reason}`;
const ownName = (tool: string) => tool.slice(tool.indexOf("__") + 2);

/** What the server or the function should get during a step. */
function received(step: Step) {
  const isAllowed = ["call", "invoke"].includes(step.do) && [undefined, "UpstreamError"].includes(step.error);
  return step.received ?? (isAllowed ? [{ name: ownName(step.tool), arguments: step.args }] : []);
}

async function runScenario(mode: string, options: SessionOptions, steps: Step[]): Promise<void> {
  const { bot, clerk, approver } = clients[mode] ?? expect.unreachable();
  const session = await bot.session(options);
  const functionCalls: object[] = [];
  let clerkSession: Session;
  let token: IntentToken;
  let hold = "";

  const actions: Record<string, (step: Step) => unknown> = {
    plan: async (step) => (token = await session.startPlan(step.steps)),
    task: async (step) => (token = await session.startTask(step.steps)),
    intent_token: async (step) => (token = await bot.getIntentToken(step.steps, options)),
    async delegate(step) {
      clerkSession = await clerk.session({ token: (await session.delegate("clerk", step.steps)).jwt });
    },
    enforce_local: (step) => expect(said(session.enforceLocal(step.tool, step.args))).toBe(step.decision),
    async call(step) {
      const caller = step.by === "clerk" ? clerkSession : session;
      if (step.decision) expect(said(await caller.check(step.tool, step.args))).toBe(step.decision);
      if (!step.via) return caller.dispatch(step.tool, step.args, { idempotencyKey: step.key });
      const via = (args: JsonObject) => {
        functionCalls.push({ name: ownName(step.tool), arguments: args });
        return step.via;
      };
      return expect(await caller.dispatch(step.tool, step.args, { via })).toEqual(step.via);
    },
    invoke(step) {
      const proof = "step" in step ? token.intent(step.step) : token.jwt;
      for (const [field, [old, now]] of Object.entries<[string, string]>(step.alter ?? {})) {
        Object.assign(proof, { [field]: (proof as Step)[field].replace(old, now) });
      }
      return bot.invoke(step.tool.split("__")[0], ownName(step.tool), proof, step.args);
    },
    resource: (step) => session.readResource(step.uri, { server: step.server }),
    prompt: (step) => session.getPrompt(step.name, step.args),
    approve: async (step) => expect(await approver.approve(hold, { by: "boss", plan: step.plan })).toBe(true),
    deny: () => approver.deny(hold, { by: "boss" }),
    async wait(step) {
      expect(await session.wait(hold, 0)).toBe(step.state);
      expect((await session.holds()).find(({ id }) => id === hold)?.state).toBe(step.state);
    },
    expose: () => session.expose(),
    revoke: () => bot.revoke(token),
    outlive_token: () => sleep(token.expires * 1000 - Date.now() + 20),
  };

  for (const step of steps) {
    const [where, before] = [stringify(step), installation.ledger().length];
    const action = actions[step.do] ?? expect.unreachable(where);
    try {
      const result = (await action(step)) as Result;
      expect(step.error, where).toBeUndefined();
      if ("text" in step) expect(result.text, where).toBe(step.text);
      if ("structured" in step) expect(result.structured, where).toEqual(step.structured);
      if ("is_error" in step) expect(result.isError, where).toBe(step.is_error);
    } catch (error) {
      if (!(error instanceof OnplanError)) throw Object.assign(error as Error, { step: where });
      expect(error.constructor.name, `${where} ${error}`).toBe(step.error);
      expect(error, where).toMatchObject({ ...step.failure, message: expect.stringContaining(step.says ?? "") });
      if (error instanceof Refused) {
        expect(said(error.decision), where).toBe(step.decision);
        hold = error.decision.holdId ?? "";
      }
    }
    expect([...installation.ledger().slice(before), ...functionCalls.splice(0)], where).toEqual(received(step));
  }
}

describe.each(["local", "sdk", "proxy"])("in %s mode", (mode) => {
  for (const [number, { name, session, steps }] of FILE.scenarios.entries()) {
    test(name, () => runScenario(mode, { user: `${mode}-${number}`, ...session }, steps));
  }
});

/** Intents that must not verify. `other` is an intent of another plan. */
function tampered(intent: Intent, other: Intent): Intent[] {
  const [header = "", payload = "", signature = ""] = intent.token.split(".");
  const edited = (part: string, edit: object) =>
    Buffer.from(JSON.stringify({ ...JSON.parse(Buffer.from(part, "base64url").toString()), ...edit })).toString(
      "base64url",
    );
  const tokens = [
    [header, edited(payload, { sub: "admin" }), signature],
    [edited(header, { alg: "none" }), payload, ""],
    [header, payload, other.token.split(".")[2]],
  ];
  return [
    ...tokens.map((parts) => ({ ...intent, token: parts.join(".") })),
    { ...intent, token: other.token },
    { ...intent, step: intent.step.replace("9007199254740993", "9007199254740992") },
    { ...intent, index: intent.index + 1 },
    { ...intent, proof: intent.proof.slice(1) },
    { ...intent, proof: intent.proof.toReversed() },
    { ...intent, proof: [...intent.proof, "00".repeat(32)] },
  ];
}

test("each language verifies the other's tokens and proofs, and refuses them once altered", async () => {
  const { bot } = clients.proxy ?? expect.unreachable();
  const args = [0, 1, 2, 3, 4].map((n) => ({ id: 2n ** 53n + 1n + BigInt(n), who: `Zoë 😀 ${n}` }));
  const plan = args.map((each) => ({ tool: "app__echo", args: each }));
  const [token, second] = [await bot.getIntentToken(plan), await bot.getIntentToken(plan)];
  const bad = tampered(token.intent(0), second.intent(0));
  const given = { keys: await bot.jwks(), plan, intents: [...plan.map((_, index) => token.intent(index)), ...bad] };
  const words = [join(REPOSITORY, "typescript/test/support/tokens_peer.py"), config, stringify(given)];
  const { stdout } = await promisify(execFile)(PYTHON, words, { env: installation.env });
  const python = parse(stdout) as unknown as { proven: unknown[]; keys: Jwks; id: string; intents: [Intent] };

  expect(python.proven).toEqual([...args, ...bad.map(() => null)]);
  const [first] = python.intents;
  expect(verifyToken(first.token, python)).toMatchObject({ jti: python.id, sub: "bot", size: 5 });
  expect(python.intents.map((intent) => verifyIntent(intent, python).step.args)).toEqual(args);
  for (const intent of tampered(first, token.intent(0))) {
    expect(() => verifyIntent(intent, python)).toThrow(InvalidToken);
    await expect(bot.invoke("app", "echo", intent, args[0])).rejects.toThrow(InvalidToken);
  }
  await bot.invoke("app", "echo", first, args[0]);
  expect(installation.ledger().at(-1)).toEqual({ name: "echo", arguments: args[0] });
});
