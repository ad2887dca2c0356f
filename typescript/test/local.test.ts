import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "vite";
import { afterAll, expect, test, vi } from "vitest";
import { Client } from "../src/index.js";
import { Installation, ONPLAN, REPOSITORY } from "./support/installation.js";

const installation = new Installation(() => ({ mcp_servers: {} }));
const { folder, configFile: config } = installation;
afterAll(() => installation.close());

function script(name: string, text: string): string {
  writeFileSync(join(folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return join(folder, name);
}

/** A command that notes its process's id and then becomes `onplan`. */
function watched(name: string) {
  const command = script(name, `echo $$ > "$0.pid"; exec "${ONPLAN}" "$@"`);
  return { command, pid: () => Number(readFileSync(`${command}.pid`, "utf8")) };
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test.each([
  ["is missing", () => join(folder, "nothing"), /cannot be started \(ENOENT\).*on the PATH.*ONPLAN_COMMAND/],
  ["lacks the command", () => script("old", "exit 2"), /too old.*Upgrade it/],
  ["is of an older release", () => script("older", `echo '{"url":"","key":"","version":"0.0.9"}'`), /too old/],
  ["is another program", () => script("other", "echo hello"), /did not answer as onplan does/],
  ["crashes", () => script("broken", "exit 1"), /ended \(status 1\) before it was ready/],
])("if `onplan` %s, each use says so", async (_, command, message) => {
  await using client = new Client({ config, command: command() });
  for (const use of [() => client.session(), () => client.tools()]) {
    await expect(use()).rejects.toMatchObject({ name: "ConfigError", message: expect.stringMatching(message) });
  }
});

test("a wrong config is a ConfigError with onplan's own message", async () => {
  await using client = new Client({ config: { mcp_server: {} }, command: ONPLAN });
  await expect(client.session()).rejects.toMatchObject({
    name: "ConfigError",
    message: expect.stringContaining("mcp_servers"),
  });
});

test("close() ends the process", async () => {
  const { command, pid } = watched("closed");
  const client = new Client({ config, command });
  await client.session();
  await Promise.all([client.close(), client.close()]);
  expect(isRunning(pid())).toBe(false);
});

test("once the process has died, nothing is sent to its address", async () => {
  const { command, pid } = watched("killed");
  await using client = new Client({ config, command });
  const session = await client.session();
  process.kill(pid(), "SIGKILL");
  await vi.waitUntil(() => !isRunning(pid()), { timeout: 20_000 });
  await expect(session.dispatch("bank__pay")).rejects.toMatchObject({
    sent: false,
    message: expect.stringContaining("has ended"),
  });
});

/** Builds a TypeScript program, and runs it with only the PATH to find `onplan` by. Returns all that is printed. */
async function outputOf(name: string, code: string): Promise<string> {
  const [entry, outDir] = [join(folder, `${name}.ts`), join(folder, name)];
  writeFileSync(entry, code);
  await build({
    logLevel: "silent",
    resolve: { alias: { onplan: join(REPOSITORY, "typescript/src/index.ts") } },
    build: { ssr: entry, outDir, target: "node20", rollupOptions: { output: { entryFileNames: "main.mjs" } } },
  });
  script("onplan", `"${ONPLAN}" "$@"; echo "ended with $?" >&2`);
  const env = { ...installation.env, PATH: `${folder}:${process.env.PATH}`, ONPLAN_CONFIG: config };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["main.mjs"], { cwd: outDir, env });
  return stdout + stderr;
}

test("a program that never closes its client exits, and the process ends with it", async () => {
  const code = `
    import { Client } from "onplan";
    const session = await new Client().session();
    console.log((await session.check("bank__pay")).reason);`;
  expect(await outputOf("unclosed", code)).toBe("not_in_plan\nended with 0\n");
});

test("the example in docs/agents/typescript.md runs", async () => {
  const [, code] = /```ts\n(.*?)```/s.exec(readFileSync(join(REPOSITORY, "docs/agents/typescript.md"), "utf8"));
  expect(await outputOf("example", code)).toMatch(/^Paid 25\nA person must answer h_\w+\.\nended with 0\n$/);
});
