import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, expect, test, vi } from "vitest";
import { Client } from "../src/index.js";
import { parse, stringify } from "../src/json.js";
import { Installation, ONPLAN, PYTHON } from "./support/installation.js";

const installation = new Installation();
const properties = {
  count: { type: "number" },
  flag: { type: "boolean" },
  text: { type: "string" },
  list: { type: "array", items: { type: ["number", "boolean", "null"] } },
  map: { type: "object", additionalProperties: { type: "number" } },
};
const tools = ["typed", "with.dot"].map((name) => ({ name, inputSchema: { type: "object", properties } }));
writeFileSync(join(installation.folder, "shown.json"), stringify({ tools }));
const client = new Client({ config: installation.configFile, command: ONPLAN });

afterAll(async () => {
  await client.close();
  await installation.close();
});

test("enforceLocal never turns away what Python's lets through", async () => {
  const script = fileURLToPath(new URL("support/precheck_cases.py", import.meta.url));
  const options = { env: installation.env, maxBuffer: 2 ** 26 };
  const { stdout } = await promisify(execFile)(PYTHON, [script, installation.configFile], options);
  const counts = { allowed: 0, refused: 0, refusedHereToo: 0 };
  for (const { token, calls } of parse(stdout)) {
    const session = await client.session({ token });
    for (const { tool, args, allowed } of calls) {
      const decision = session.enforceLocal(tool, args);
      if (allowed && !decision.allowed) expect.fail(stringify({ steps: session.token?.steps, tool, args, decision }));
      counts[allowed ? "allowed" : "refused"] += 1;
      counts.refusedHereToo += Number(!decision.allowed);
    }
  }
  expect(counts.allowed).toBeGreaterThan(1000);
  expect(counts.refusedHereToo).toBeGreaterThan(counts.refused / 2);
});

test("it names the argument that plainly differs, and no value", async () => {
  const session = await client.session();
  expect(session.enforceLocal("bank__pay")).toMatchObject({ allowed: false, reason: "not_in_plan" });
  const memo = { optional: true, fields: { lines: { each: { max_length: 3 } } } };
  const args = { to: "ada", amount: { min: 1, max: 2n ** 64n }, kind: { one_of: ["a", "b"] }, memo };
  await session.startPlan([{ tool: "bank__pay", args }]);
  const good = { to: "ada", amount: 2n ** 64n, kind: "b" };
  const said = (change: object) => session.enforceLocal("bank__pay", { ...good, ...change }).message;
  expect(session.enforceLocal("bank__pay", good).allowed).toBe(true);
  expect(session.enforceLocal("bank__close", good).message).toContain("no step for 'bank__close'");
  expect(said({ to: "eve" })).toContain("'to' is not the stated value");
  expect(said({ to: "eve" })).not.toMatch(/eve|ada/);
  expect(said({ to: undefined })).toContain("'to' is missing");
  expect(said({ cc: 1 })).toContain("'cc' is not in the step");
  expect(said({ amount: 0 })).toContain("'amount' is below");
  expect(said({ amount: 2n ** 64n + 1n })).toContain("'amount' is above");
  expect(said({ kind: "c" })).toContain("'kind' is none of");
  expect(said({ memo: { lines: ["😀😀😀", "four"] } })).toContain("'memo.lines[1]' is longer");
});

test("in observe mode it turns nothing away, even before there is a plan", async () => {
  const warning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const config = { state_dir: installation.config.state_dir, enforce: false, local_tools: { bank: {} } };
  await using observing = new Client({ config, command: ONPLAN });
  const decision = (await observing.session()).enforceLocal("bank__pay");
  expect(decision).toMatchObject({ action: "block", allowed: true, enforced: false });
  expect(warning.mock.calls).toEqual([[expect.stringContaining("OBSERVE MODE"), "OnplanWarning"]]);
});
