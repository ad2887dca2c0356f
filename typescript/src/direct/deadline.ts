/** A call's time limit. It is for the server's work, so it stands still while a callback answers a question. */

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** For the SDK's own timer, which cannot be paused. */
export const NO_TIMEOUT = { timeout: LONGEST_TIMER_MS };

export class Deadline {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #left: number;
  #since = 0;
  #pauses = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(seconds: number) {
    this.#left = Math.min(seconds * 1000, LONGEST_TIMER_MS);
    this.#run();
  }

  pause(): void {
    if (this.#pauses++) return;
    clearTimeout(this.#timer);
    this.#left -= performance.now() - this.#since;
  }

  resume(): void {
    if (!--this.#pauses) this.#run();
  }

  /** Ends the time now. */
  readonly expire = (): void => this.#controller.abort();

  /** Settles as the promise does, or rejects once the time is up. */
  race<Value>(promise: Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const stop = () => reject(this.signal.reason);
      if (this.signal.aborted) stop();
      this.signal.addEventListener("abort", stop, { once: true });
      promise.then(resolve, reject).finally(() => this.signal.removeEventListener("abort", stop));
    });
  }

  #run(): void {
    this.#since = performance.now();
    this.#timer = setTimeout(this.expire, Math.max(this.#left, 0));
  }
}
