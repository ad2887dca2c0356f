/** The `onplan private` process of `local` mode. It serves `/v1` to this program alone, until its stdin ends. */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { ConfigError, errorOf, UpstreamError } from "./errors.js";
import type { Address, Endpoint } from "./gateway-api.js";
import { VERSION } from "./generated/constants.js";
import { isObject, parse, stringify } from "./json.js";
import type { Wire } from "./wire.js";

const START_SECONDS = 120;
const STOP_SECONDS = 30;
// How a command line ends when it does not know the command.
const USAGE_ERROR = 2;
const NAME_ANOTHER = "or name another with the `command` option or ONPLAN_COMMAND";

type Child = ChildProcessByStdio<Socket, Socket, null>;

export class PrivateProcess implements Endpoint {
  readonly title = "The private onplan process";
  readonly adviceIfDown = "See what it printed, and make a new client.";
  readonly #child: Child;
  readonly #ready: Promise<Address>;
  readonly #ended: Promise<void>;
  #hasEnded = false;
  #waiting = 0;

  constructor(command: string, start: Wire["PrivateStart"]) {
    const child = started(command);
    this.#child = child;
    this.#ended = new Promise<void>((resolve) => child.on("exit", () => resolve()).on("error", () => resolve()));
    this.#ended.then(() => {
      this.#hasEnded = true;
    });
    this.#ready = this.#handshake(command);
    this.#ready.catch(() => child.stdin.end()); // the error is thrown by each use
    child.stdin.on("error", () => {}); // the handshake says why the process has gone
    child.stdin.write(`${stringify(start)}\n`);
    child.stdin.unref();
    this.#keepProgramAlive(false);
  }

  async address(): Promise<Address> {
    const address = await this.#awaited(this.#ready);
    // Another process may have the port by now.
    if (this.#hasEnded) {
      throw new UpstreamError(`${this.title} has ended, so nothing was run. ${this.adviceIfDown}`, { sent: false });
    }
    return address;
  }

  async close(): Promise<void> {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), STOP_SECONDS * 1000);
    await this.#awaited(this.#ended);
    clearTimeout(timer);
  }

  /** The process keeps the program from exiting only while something waits for it. */
  async #awaited<T>(event: Promise<T>): Promise<T> {
    this.#keepProgramAlive(++this.#waiting > 0);
    try {
      return await event;
    } finally {
      this.#keepProgramAlive(--this.#waiting > 0);
    }
  }

  #keepProgramAlive(keep: boolean): void {
    for (const handle of [this.#child, this.#child.stdout]) handle[keep ? "ref" : "unref"]();
  }

  async #handshake(command: string): Promise<Address> {
    const tooOld = `\`${command}\` is too old for this package, which needs onplan ${VERSION} with its \`private\` command. Upgrade it, ${NAME_ANOTHER}.`;
    let timer: NodeJS.Timeout | undefined;
    const line = await new Promise<string>((resolve, reject) => {
      const fail = (message: string) => reject(new ConfigError(message));
      createInterface({ input: this.#child.stdout }).once("line", resolve);
      this.#child.on("error", (error) => reject(notStarted(command, error)));
      this.#child.on("close", (status, signal) =>
        fail(
          status === USAGE_ERROR
            ? tooOld
            : `\`${command} private\` ended (${signal ?? `status ${status}`}) before it was ready. See what it printed.`,
        ),
      );
      timer = setTimeout(() => {
        fail(`\`${command} private\` was not ready after ${START_SECONDS} seconds. Run \`onplan status\`.`);
        this.#child.kill();
      }, START_SECONDS * 1000).unref();
    }).finally(() => clearTimeout(timer));

    const reply = objectIn(line);
    if (isObject(reply.error)) throw errorOf(reply.error as unknown as Wire["Failure"]);
    const { url, key, version } = reply;
    if (typeof url !== "string" || typeof key !== "string" || typeof version !== "string") {
      throw new ConfigError(`\`${command}\` did not answer as onplan does. Check the PATH, ${NAME_ANOTHER}.`);
    }
    if (releaseOf(version).localeCompare(releaseOf(VERSION), "en", { numeric: true }) < 0)
      throw new ConfigError(tooOld);
    return { url, apiKey: key };
  }
}

/** Node throws some failures to start at once, and emits the others later. */
function started(command: string): Child {
  try {
    return spawn(command, ["private"], { stdio: ["pipe", "pipe", "inherit"], windowsHide: true }) as Child;
  } catch (error) {
    throw notStarted(command, error as Error);
  }
}

function notStarted(command: string, { code }: NodeJS.ErrnoException): ConfigError {
  return new ConfigError(
    `\`local\` mode needs onplan's Python package, and \`${command}\` cannot be started (${code}). ` +
      `Install it so that \`onplan\` is on the PATH, ${NAME_ANOTHER}. Or give the \`url\` of a gateway.`,
  );
}

function objectIn(line: string): Record<string, unknown> {
  try {
    return Object(parse(line));
  } catch {
    return {};
  }
}

/** The major and the minor number. */
function releaseOf(version: string): string {
  return version.split(".", 2).join(".");
}
