import type { Callbacks } from "./callbacks.js";
import { GatewayApi } from "./gateway-api.js";
import type { PrivateProcess } from "./private-process.js";
import { ProxyMode } from "./proxy-mode.js";

/** `local` mode: as `proxy` mode, with a private process in the gateway's place. */
export class LocalMode extends ProxyMode {
  readonly #process: PrivateProcess;

  constructor(privateProcess: PrivateProcess, callbacks: Callbacks) {
    super(new GatewayApi(privateProcess), callbacks);
    this.#process = privateProcess;
  }

  override async close(): Promise<void> {
    await super.close();
    await this.#process.close();
  }
}
