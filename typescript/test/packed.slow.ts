/** The packed package, installed outside the checkout, as its README's reader would use it. `make test-package` runs this. */

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Installation, ONPLAN, REPOSITORY } from "./support/installation.js";

const PACKAGE = join(REPOSITORY, "typescript");
const NODE = process.env.ONPLAN_TEST_NODE ?? process.execPath;
const SERVER = "@modelcontextprotocol/server-filesystem";
const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const block = (language: string) =>
  new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(read(PACKAGE, "README.md"))?.[1] ?? expect.unreachable();

const installation = new Installation();
const { folder } = installation;
const PATH = [dirname(ONPLAN), process.env.PATH].join(delimiter);
const options = { cwd: folder, env: { PATH, HOME: folder } };
const run = async (program: string, words: string[], how: object = options) =>
  (await promisify(execFile)(program, words, how).catch((error) => expect.unreachable(error + error.stdout))).stdout;
const save = (name: string, text: string) => writeFileSync(join(folder, name), text);

beforeAll(async () => {
  const { version, devDependencies } = JSON.parse(read(PACKAGE, "package.json"));
  const { dependencies } = JSON.parse(read(REPOSITORY, "tests/peers/npm/package.json"));
  await run("npm", ["pack", "--pack-destination", folder], { cwd: PACKAGE });
  save("package.json", "{}");
  const packages = [
    `./onplan-${version}.tgz`,
    `${SERVER}@${dependencies[SERVER]}`, // so that the example's `npx` downloads nothing
    ...["typescript", "@types/node"].map((name) => `${name}@${devDependencies[name]}`),
  ];
  await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", ...packages], { cwd: folder });
  mkdirSync(join(folder, "notes"));
  save("notes/todo.txt", "Water the plants");
  save("onplan.yaml", block("yaml"));
}, 300_000);

afterAll(() => installation.close());

async function runsAsTheReadmeSays(example: string): Promise<void> {
  rmSync(join(folder, "notes/summary.txt"), { force: true });
  save("agent.mjs", example);
  expect(await run(NODE, ["agent.mjs"])).toMatch(/^Blocked, not run: this call to 'fs__write_file' differs/);
  expect(["todo", "summary"].map((name) => read(folder, `notes/${name}.txt`))).toEqual(
    Array(2).fill("Water the plants"),
  );
}

test("this is the oldest Node.js that the package is for", async () => {
  const version = await run(NODE, ["--print", "process.versions.node"]);
  expect(`>=${version.trim().replace(/\.0$/, "")}`).toBe(JSON.parse(read(PACKAGE, "package.json")).engines.node);
});

test("the README's example passes a strict check against the installed types", async () => {
  save("agent.mts", `${block("ts")}\n// @ts-expect-error: the types are not \`any\`\nclient.nothing();\n`);
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--types", "node"];
  expect(await run(join(folder, "node_modules/.bin/tsc"), [...flags, "agent.mts"])).toBe("");
});

test("the README's example runs against the filesystem server", () => runsAsTheReadmeSays(block("ts")));

test("it runs in `sdk` mode too, where a server ends with a program that is killed or never closes its client", async () => {
  const gateway = JSON.stringify({ apiKey: await installation.key("bot"), url: await installation.serve() });
  const inSdkMode = block("ts").replace('{ config: "onplan.yaml" }', `{ config: "onplan.yaml", ...${gateway} }`);
  expect(inSdkMode).toContain(gateway);
  await runsAsTheReadmeSays(inSdkMode);

  const stubborn = `echo $$ > pid; node_modules/.bin/mcp-server-filesystem notes; sleep 600`;
  const config = JSON.stringify({ mcp_servers: { fs: { command: "/bin/sh", args: ["-c", stubborn] } } });
  const opening = `
    const session = await new (await import("onplan")).Client({ config: ${config}, ...${gateway} }).session({ unplanned: "ask" });
    console.log((await session.dispatch("fs__list_allowed_directories")).text);`;
  for (const ending of ["", 'process.kill(process.pid, "SIGKILL");']) {
    const program = spawn(NODE, ["-e", `(async () => {${opening}${ending}})()`], options);
    expect(await once(program, "exit")).toEqual(ending ? [null, "SIGKILL"] : [0, null]);
    const state = () =>
      promisify(execFile)("ps", ["-o", "stat=", "-p", read(folder, "pid").trim()]).catch((error) => error);
    await expect.poll(async () => (await state()).stdout.trim(), { timeout: 30_000 }).toMatch(/^(Z.*)?$/);
  }
});
