/** A throwaway installation of onplan: a folder with a config, its commands, and a gateway. */

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type JsonObject, parse, stringify } from "../../src/json.js";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
export const PYTHON = join(REPOSITORY, ".venv/bin/python");
export const ONPLAN = join(REPOSITORY, ".venv/bin/onplan");

/** The config entry of one of the servers in tests/peers. */
export function peer(file: string, ...args: string[]) {
  return { command: PYTHON, args: [join(REPOSITORY, "tests/peers", file), ...args] };
}

export class Installation {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "onplan-ts-")));
  readonly configFile = join(this.folder, "onplan.yaml");
  readonly config: Record<string, unknown>;
  readonly env = { PATH: process.env.PATH, HOME: this.folder };
  readonly #stops: (() => Promise<unknown>)[] = [];

  /** The default config has the server `app` (tests/peers/ledger_server.py) and the local tools `bank`. */
  constructor(more: (folder: string) => Record<string, unknown> = () => ({})) {
    this.config = {
      state_dir: join(this.folder, "state"),
      mcp_servers: { app: { ...peer("ledger_server.py", this.folder), risk: { read: "read" } } },
      local_tools: { bank: { risk: { "get_*": "read" } } },
      ...more(this.folder),
    };
    writeFileSync(this.configFile, stringify(this.config));
  }

  /** Runs an `onplan` command, and returns what it printed. */
  async run(...words: string[]): Promise<string> {
    const options = { env: this.env, cwd: this.folder };
    return (await promisify(execFile)(ONPLAN, [...words, "--config", this.configFile], options)).stdout.trim();
  }

  key(name: string, ...flags: string[]): Promise<string> {
    return this.run("keys", "create", name, ...flags);
  }

  /** Starts `onplan serve`, and returns its address. Make a key first. */
  serve(): Promise<string> {
    const words = ["serve", "--port", "0", "--config", this.configFile];
    const gateway = spawn(ONPLAN, words, { env: this.env, cwd: this.folder, stdio: ["ignore", "pipe", "pipe"] });
    const ended = once(gateway, "exit");
    this.#stops.push(() => {
      gateway.kill();
      return ended;
    });
    return new Promise((resolve, reject) => {
      let printed = "";
      const read = (data: Buffer) => {
        printed += data;
        const url = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec(printed)?.[1];
        if (url) resolve(url);
      };
      gateway.stdout.on("data", read);
      gateway.stderr.on("data", read);
      ended.then(() => reject(new Error(`onplan serve ended: ${printed}`)), reject);
    });
  }

  /** The parameters of each call that has reached the server `app`. */
  ledger(): JsonObject[] {
    const file = join(this.folder, "ledger.jsonl");
    const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => parse(line) as JsonObject);
  }

  async close(): Promise<void> {
    await Promise.all(this.#stops.map((stop) => stop()));
    rmSync(this.folder, { recursive: true, force: true });
  }
}
