/** Where the middleware remembers the attestations that it has accepted. */

import { refused } from "./refused.js";

const MOST_KEYS = 200_000;
const SWEEP_SECONDS = 10;

/** A set of keys that expire, which a server's replicas share. Each operation must be atomic. */
export interface SeenStore {
  /** Keeps the key until the Unix time `expires`, in seconds. False if it was there already. */
  add(key: string, expires: number): Promise<boolean>;
  /** False if the key was not there. */
  remove(key: string): Promise<boolean>;
}

/** The keys of one process. When it is full it refuses calls, since to forget a key would allow a replay. */
export class MemoryStore implements SeenStore {
  readonly #keys = new Map<string, number>();
  #swept = 0;

  async add(key: string, expires: number): Promise<boolean> {
    const now = Date.now() / 1000;
    if (Math.abs(now - this.#swept) >= SWEEP_SECONDS) {
      for (const [each, ends] of this.#keys) if (ends <= now) this.#keys.delete(each);
      this.#swept = now;
    }
    if (this.#keys.has(key)) return false;
    if (this.#keys.size >= MOST_KEYS) {
      throw refused("the server has had more calls than it can remember", "Wait a minute, or give it a `store`.");
    }
    this.#keys.set(key, expires);
    return true;
  }

  async remove(key: string): Promise<boolean> {
    return this.#keys.delete(key);
  }
}
