/** `sdk` mode: the gateway admits each call, this process sends it, and the gateway screens the outcome. */

import type { Callbacks } from "../callbacks.js";
import { errorOf, failureOf, Refused, type UpstreamError } from "../errors.js";
import { type GatewayApi, unlessAborted } from "../gateway-api.js";
import type { JsonObject } from "../json.js";
import type { CallRequest, SessionView } from "../mode.js";
import { ProxyMode } from "../proxy-mode.js";
import { warn } from "../warn.js";
import type { Wire } from "../wire.js";
import { type Config, loadConfig } from "./config.js";
import { serverError } from "./failures.js";
import { Server, type ServerHost } from "./server.js";

export class SdkMode extends ProxyMode {
  readonly #config: Config;
  readonly #servers = new Map<string, Server>();
  readonly #running = new Set<Promise<unknown>>();

  /** Starts the servers in the background. */
  constructor(gateway: GatewayApi, callbacks: Callbacks, config: string | JsonObject) {
    super(gateway, callbacks);
    this.#config = loadConfig(config);
    const host: ServerHost = {
      capabilities: callbacks.capabilities,
      masker: this.#config.masker,
      ask: (server, method, params) => callbacks.ask(server, method, params),
      pinsOf: async (definitions) => (await gateway.post("/v1/pins", { definitions })).pins,
      screen: (question) => gateway.post("/v1/questions", { ...question, capabilities: this.capabilities }),
      nextAttestation: async (ticket, previous) =>
        (await gateway.post("/v1/attestations", { ticket, previous })).attestation,
    };
    for (const [name, settings] of this.#config.servers) {
      const server = new Server(name, settings, host);
      this.#servers.set(name, server);
      server.ready().catch((error) => server.isDown && warn(this.#config.masker.text(error.message)));
    }
  }

  /** Calls that are under way fail, and the gateway hears of that first. */
  override async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
    await Promise.allSettled(this.#running);
    await super.close();
  }

  override async call(view: SessionView, request: CallRequest): Promise<JsonObject> {
    const body = await this.body(view, request);
    const admission = await this.gateway.post("/v1/admissions", body, { signal: request.signal, noTimeout: true });
    if (admission.first_result) return admission.first_result as JsonObject;
    const args = (admission.args as JsonObject | null) ?? request.args;
    const running = this.#run({ ...request, args }, admission, { ...body, ticket: admission.ticket ?? "" });
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }

  /** Adds the pin of this program's copy of the definition. An alias has none until the admission resolves it. */
  protected override async body(view: SessionView, request: CallRequest): Promise<Wire["CallRequest"]> {
    const servers = [...this.#servers.values()];
    const named = servers.filter(({ name }) => request.name.startsWith(`${name}__`) || request.server === name);
    // A server takes only attestations that were issued after its start, so one that an alias may name is awaited too.
    const awaited = named.length || request.name.includes("__") ? named : servers.filter((server) => !server.isDown);
    const pins = awaited.map(async (server) => {
      const connection = await server.ready().catch(() => undefined);
      const ownName = request.name.slice(server.name.length + 2);
      return named.includes(server) ? connection?.listed(request.kind, ownName)?.pin : undefined;
    });
    const pin = (await unlessAborted(Promise.all(pins), request.signal)).find(Boolean);
    return { ...(await super.body(view, request)), pin };
  }

  async #run(
    request: CallRequest,
    admission: Wire["AdmissionReply"],
    round: Wire["RoundRequest"],
  ): Promise<JsonObject> {
    const { masker } = this.#config;
    let refusal: Refused | undefined;
    const recheck = async () => {
      await this.gateway.post("/v1/rounds", round).catch((thrown) => {
        if (thrown instanceof Refused) refusal = thrown;
        throw thrown;
      });
    };
    const began = performance.now();
    let result: JsonObject | undefined;
    let error: Wire["Failure"] | undefined;
    try {
      result = masker.value(await this.#serverFor(admission).call(request, admission, recheck));
    } catch (thrown) {
      const failure = failureOf(thrown as UpstreamError);
      error = { ...failure, message: masker.text(failure.message), data: masker.value(failure.data as JsonObject) };
    }
    const status = !error ? "ok" : !error.sent ? "not_sent" : error.kind === "rpc_error" ? "error" : "unknown";
    const seconds = (performance.now() - began) / 1000;
    const reply = await this.report(admission, { raw: "server", status, seconds, result, error });
    if (refusal) throw refusal;
    if (error) request.signal?.throwIfAborted();
    const shown = Object.keys(reply).length ? reply : { result, error };
    if (shown.error) throw errorOf(shown.error);
    return (shown.result ?? {}) as JsonObject;
  }

  #serverFor({ server: name = "", redact = [] }: Wire["AdmissionReply"]): Server {
    const server = this.#servers.get(name);
    const refuse = (words: string) => serverError(name, "unavailable", words, false);
    const setting = this.#config.refused.get(name);
    if (setting) throw refuse(`has \`${setting}\`, which \`sdk\` mode cannot honour here. Use \`proxy\` mode.`);
    if (!server) throw refuse("is not in this program's config. Add it, or use `proxy` mode.");
    if (server.config.redact.some((kind) => !redact.includes(kind))) {
      throw refuse("has more under `redact` than in the gateway's config. The gateway masks results, so add it there.");
    }
    return server;
  }
}
