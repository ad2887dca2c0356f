// What Linux tells of a sandbox from outside: whether its processes have run, and how many connections failed in it.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const MAX_THREADS = 1000;
const read = (file) => fs.readFileSync(file, "latin1");
const childrenOf = (pid, thread = pid) => read(`/proc/${pid}/task/${thread}/children`).split(" ").filter(Boolean);

function statusOf(pid) {
  try {
    return read(`/proc/${pid}/status`);
  } catch {
    return "State:\tX";
  }
}

const hasEnded = (pid) => /^State:\t[XZ]/m.test(statusOf(pid));

export class Processes {
  #first;
  #counters = [];
  #buffer = Buffer.alloc(16 * 1024);
  #told = { unrouted: 0, local: 0, datagrams: 0 };

  // Waits for the first process in bubblewrap's namespaces. An open file of counters outlasts the processes.
  async find(bubblewrap) {
    while (!this.#first && !hasEnded(bubblewrap)) {
      this.#first = childrenOf(bubblewrap).find((pid) => /^NSpid:\t\d+\t/m.test(statusOf(pid)));
      if (!this.#first) await sleep(2);
    }
    const files = ["snmp", "snmp6"].map((name) => `/proc/${this.#first}/net/${name}`);
    this.#counters = files.filter(fs.existsSync).map((file) => fs.openSync(file));
  }

  // A text that stays the same only while no thread runs. Null if one is running, or if that cannot be told.
  restingState() {
    const states = [];
    const pids = [this.#first];
    try {
      for (const pid of pids) {
        for (const thread of fs.readdirSync(`/proc/${pid}/task`)) {
          const status = read(`/proc/${pid}/task/${thread}/status`);
          if (!/^State:\t[SZ]/m.test(status) || states.length >= MAX_THREADS) return null;
          states.push([thread, status.match(/^\w+_ctxt_switches:.*/gm).join()]);
          pids.push(...childrenOf(pid, thread));
        }
      }
    } catch {
      return null;
    }
    return states.join();
  }

  kill() {
    try {
      if (this.#first && !hasEnded(this.#first)) process.kill(Number(this.#first), "SIGKILL");
    } catch {
      // It has just ended.
    }
  }

  // The first process ends only after all others in its namespace.
  async ended() {
    while (this.#first && !hasEnded(this.#first)) await sleep(2);
  }

  // The connections that failed since the last call, by kind. Null if there were none.
  newFailures() {
    const [v4 = "", v6 = ""] = this.#counters.map((file) =>
      this.#buffer.toString("latin1", 0, fs.readSync(file, this.#buffer, { position: 0 })),
    );
    const ofV4 = (group, name) => {
      const [names = [], values = []] = v4.split("\n").filter((row) => row.startsWith(group)).map((row) => row.split(" "));
      return Number(values[names.indexOf(name)] ?? 0);
    };
    const ofV6 = (name) => Number(v6.match(`${name}\\s+(\\d+)`)?.[1] ?? 0);
    const before = this.#told;
    this.#told = {
      unrouted: ofV4("Ip:", "OutNoRoutes") + ofV6("Ip6OutNoRoutes"),
      local: ofV4("Tcp:", "AttemptFails"),
      datagrams: ofV4("Udp:", "NoPorts") + ofV6("Udp6NoPorts"),
    };
    const added = Object.entries(this.#told).map(([kind, count]) => [kind, count - before[kind]]);
    return added.some(([, count]) => count > 0) ? Object.fromEntries(added) : null;
  }
}
