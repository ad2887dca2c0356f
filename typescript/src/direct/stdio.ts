/** The stdio transport. The MCP SDK's own rounds big integers, and leaves a server's children running. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type JSONRPCMessage, parseJSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import { textForSdk, textFromSdk } from "./big-integers.js";
import type { ServerConfig } from "./config.js";
import { failedReply, NotSent } from "./failures.js";
import { inheritedEnvironment } from "./variables.js";

const GRACE_MS = 2000;
const KEPT_OUTPUT_CHARS = 65_536;
// Ends the server's process group once its input closes, which also happens if this process is killed.
const WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"';

export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the server has written that is no message. */
  output = "";
  #child: ChildProcessWithoutNullStreams | undefined;
  #ended: Promise<unknown> = Promise.resolve();
  #line: Buffer[] = [];
  #lineBytes = 0;
  #isClosed = false;

  constructor(
    private readonly server: ServerConfig,
    private readonly maxMessageBytes: number,
  ) {}

  // By `pid` and `stderr` the SDK knows a stdio transport, whose server may stay silent when asked for its revision.
  get pid() {
    return this.#child?.pid;
  }

  get stderr() {
    return this.#child?.stderr;
  }

  async start(): Promise<void> {
    if (this.#isClosed) throw new NotSent("it was closed");
    const { command = "", args, cwd, env } = this.server;
    const child = spawn(command, args, { cwd, env: { ...inheritedEnvironment(), ...env }, detached: true });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    this.#child = child;
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, `${child.pid}`], {
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: `/bin:/usr/bin:${process.env.PATH}` },
      detached: true,
    });
    watchdog.on("error", () => this.#signal("SIGKILL"));
    child.stdin.on("error", () => {}); // `send` hears of it
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#note(text));
    const closed = new Promise((resolve) => child.once("close", resolve));
    this.#ended = new Promise((resolve) => child.once("exit", resolve)).then(async () => {
      this.#signal("SIGKILL");
      watchdog.kill("SIGKILL");
      // A descendant that has left the group may keep the pipes open.
      await Promise.race([closed, sleep(GRACE_MS, undefined, { ref: false })]);
      this.onclose?.();
    });
    // An idle server does not keep the program alive.
    for (const each of [child, watchdog, child.stdin, child.stdout, child.stderr, watchdog.stdin]) {
      (each as Socket).unref();
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const input = this.#child?.stdin;
    if (!input?.writable) throw new NotSent("the process has ended");
    const line = `${textFromSdk(JSON.stringify(message))}\n`;
    const failure = await new Promise<Error | null | undefined>((resolve) => input.write(line, resolve));
    if (failure)
      throw (failure as NodeJS.ErrnoException).code === "EPIPE" ? new NotSent("the process has ended") : failure;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#child?.stdin.end();
    const timers = [
      setTimeout(() => this.#signal("SIGTERM"), GRACE_MS),
      setTimeout(() => this.#signal("SIGKILL"), 2 * GRACE_MS),
    ];
    await this.#ended;
    timers.forEach(clearTimeout);
  }

  #signal(name: NodeJS.Signals): void {
    try {
      if (this.pid) process.kill(-this.pid, name);
    } catch {} // the group has ended
  }

  #read(chunk: Buffer): void {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf("\n", start) + 1 || chunk.length;
      this.#lineBytes += end - start;
      if (this.#lineBytes > this.maxMessageBytes) {
        this.#line = [];
        this.#signal("SIGKILL");
        return;
      }
      this.#line.push(chunk.subarray(start, end));
      start = end;
      if (chunk[end - 1] === 10) {
        this.#lineBytes = 0;
        this.#receive(Buffer.concat(this.#line.splice(0)).toString());
      }
    }
  }

  #receive(line: string): void {
    let value: { id?: number; method?: string } | undefined;
    let message: JSONRPCMessage;
    try {
      value = JSON.parse(textForSdk(line));
      message = parseJSONRPCMessage(value);
    } catch {
      this.#note(line);
      if (typeof value?.id !== "number" || value.method || !("jsonrpc" in value)) return;
      message = failedReply(value.id, "malformed_reply");
    }
    this.onmessage?.(message);
  }

  #note(text: string): void {
    this.output = (this.output + text).slice(-KEPT_OUTPUT_CHARS);
  }
}
