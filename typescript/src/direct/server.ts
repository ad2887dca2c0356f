/** One of the program's own servers: keeps it connected, and sends it the calls that the gateway has admitted. */

import { INTERNAL_ERROR, METHOD_NOT_FOUND, ProtocolError, SdkHttpError } from "@modelcontextprotocol/client";
import { ConfigError, Refused, UpstreamError } from "../errors.js";
import { ATTESTATION_KEY, MAX_INPUT_ROUNDS } from "../generated/constants.js";
import { isObject, type JsonObject, stringify } from "../json.js";
import type { CallRequest } from "../mode.js";
import type { Wire } from "../wire.js";
import { type ServerConfig, timeoutFor } from "./config.js";
import { Connection } from "./connection.js";
import { Deadline } from "./deadline.js";
import { errorOfRequest, isUnsent, serverError, TooLarge } from "./failures.js";
import { mirroredHeaders } from "./http.js";
import { canBeAsked, offered, type Sampled, unanswered, withinBudget, withinRoots } from "./questions.js";
import type { Masker } from "./secrets.js";

const METHODS = { tool: "tools/call", prompt: "prompts/get", resource: "resources/read" };
const MAX_QUESTIONS = 64;
const MAX_REFRESHES = 5;
const POLL_STEP_MS = 20;

/** The program's callbacks, and what only the gateway can do. */
export interface ServerHost {
  capabilities: JsonObject;
  masker: Masker;
  ask(server: string, method: string, params: JsonObject): Promise<JsonObject>;
  pinsOf(definitions: JsonObject[]): Promise<string[]>;
  screen(question: Wire["QuestionRequest"]): Promise<Wire["QuestionReply"]>;
  nextAttestation(ticket: string, previous: string): Promise<string>;
}

interface Call extends Sampled {
  request: CallRequest;
  admission: Wire["AdmissionReply"];
  /** Throws unless the gateway lets the call go on. */
  recheck: () => Promise<void>;
  deadline: Deadline;
  isSent: boolean;
}

export class Server {
  readonly #capabilities: JsonObject;
  readonly #running = new Set<Call>();
  readonly #queue = new Map<Call, () => void>();
  #connection: Connection | undefined;
  #opening: Promise<Connection> | undefined;
  #down: { error: UpstreamError; until: number; pause: number } | undefined;
  #questions = 0;
  #isClosed = false;

  constructor(
    readonly name: string,
    readonly config: ServerConfig,
    private readonly host: ServerHost,
  ) {
    this.#capabilities = offered(host.capabilities, config);
  }

  get isDown(): boolean {
    return this.#down !== undefined;
  }

  /** The connection, once its lists are current. Throws `UpstreamError`, with `sent` false. */
  async ready(): Promise<Connection> {
    for (let tries = 0; tries < MAX_REFRESHES && !this.#isClosed; tries++) {
      if (!this.#connection || this.#connection.isClosed) {
        this.#opening ??= this.#open().finally(() => {
          this.#opening = undefined;
        });
      }
      const connection = (await this.#opening) ?? (this.#connection as Connection);
      try {
        await connection.refresh();
      } catch (error) {
        if (error instanceof UpstreamError || error instanceof ConfigError) throw this.#unavailable(error.message);
        void connection.close();
        if (tries > 0 && !this.#isClosed) throw this.#failed(error, connection);
      }
      if (connection.isCurrent) {
        this.#down = undefined;
        return connection;
      }
    }
    throw this.#unavailable(this.#isClosed ? "the client is closed" : "its lists keep changing");
  }

  /** Returns the result as it came. Throws only `UpstreamError`. */
  async call(request: CallRequest, admission: Wire["AdmissionReply"], recheck: Call["recheck"]): Promise<JsonObject> {
    const seconds = timeoutFor(this.config, admission.own_name ?? "");
    const call = { request, admission, recheck, deadline: new Deadline(seconds), isSent: false, rounds: 0, tokens: 0 };
    const { deadline } = call;
    if (request.signal?.aborted) deadline.expire();
    request.signal?.addEventListener("abort", deadline.expire);
    try {
      await deadline.race(this.#turnOf(call));
      return await this.#rounds(call);
    } catch (cause) {
      if (!deadline.signal.aborted) {
        const error = errorOfRequest(this.name, METHODS[request.kind], cause);
        throw new UpstreamError(error.message, { ...error, sent: call.isSent });
      }
      if (call.isSent && !request.signal?.aborted) void this.#restartIfHung();
      const what = request.signal?.aborted ? "was told to cancel the call" : `did not answer in ${seconds} s`;
      const advice = call.isSent ? "It may have run, so check before you repeat it." : "It was not sent.";
      throw serverError(this.name, "timeout", `${what}. ${advice}`, call.isSent);
    } finally {
      deadline.pause();
      request.signal?.removeEventListener("abort", deadline.expire);
      this.#leave(call);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#connection?.close();
  }

  async #open(): Promise<Connection> {
    if (this.#down && performance.now() < this.#down.until) throw this.#down.error;
    const connection = new Connection(this.config, {
      capabilities: this.#capabilities,
      answer: (method, params) => this.#answer(method, params, [...this.#running]),
      pinsOf: this.host.pinsOf,
    });
    this.#connection = connection;
    try {
      await connection.open();
      return connection;
    } catch (error) {
      await connection.close(); // only then is all of a program's output in
      throw this.#isClosed ? this.#unavailable("the client is closed") : this.#failed(error, connection);
    }
  }

  /** Notes a failure to connect. Until the next attempt is due, calls fail at once with it. */
  #failed(cause: unknown, connection: Connection): UpstreamError {
    const lastLines = this.host.masker.text(connection.output).trim().slice(-500);
    const why =
      cause instanceof SdkHttpError
        ? `it answered with HTTP ${cause.status}${cause.status === 401 ? ". If it needs a sign-in, use `proxy` mode" : ""}`
        : (cause as Error).message;
    const error = this.#unavailable(lastLines ? `${why}. Its last output: ${lastLines}` : why);
    const pause = Math.min((this.#down?.pause ?? 250) * 2, 30_000);
    this.#down = { error, pause, until: performance.now() + pause };
    return error;
  }

  #unavailable(why: string): UpstreamError {
    return serverError(this.name, "unavailable", `is not available: ${why.replace(/\.$/, "")}.`, false);
  }

  async #turnOf(call: Call): Promise<void> {
    if (this.#running.size < this.config.maxConcurrency) this.#running.add(call);
    else if (this.#queue.size < this.config.maxQueue) await new Promise<void>((go) => this.#queue.set(call, go));
    else throw serverError(this.name, "overloaded", "has too many calls waiting. Try again later.", false);
  }

  #leave(call: Call): void {
    this.#queue.delete(call);
    const [next] = this.#queue;
    if (!this.#running.delete(call) || !next) return;
    this.#queue.delete(next[0]);
    this.#running.add(next[0]);
    next[1]();
  }

  async #rounds(call: Call): Promise<JsonObject> {
    const { request, admission, deadline } = call;
    const { own_name: name = "", ticket = "" } = admission;
    const base: JsonObject = request.kind === "resource" ? { uri: name } : { name, arguments: request.args };
    let attestation = admission.attestation;
    let answers: JsonObject = {};
    for (let round = 0; round <= MAX_INPUT_ROUNDS; round++) {
      if (round && attestation) attestation = await deadline.race(this.host.nextAttestation(ticket, attestation));
      const meta: JsonObject = attestation ? { _meta: { [ATTESTATION_KEY]: attestation } } : {};
      const result = await this.#send(call, { ...base, ...answers, ...meta });
      if (Buffer.byteLength(stringify(result)) > this.config.maxResultBytes) throw new TooLarge();
      if (result.resultType !== "input_required") return result;
      const asked = Object.entries(isObject(result.inputRequests) ? result.inputRequests : {});
      answers = result.requestState === undefined ? {} : { requestState: result.requestState };
      if (asked.length) answers.inputResponses = await deadline.race(this.#answerAll(asked, call));
      else await deadline.race(new Promise((resolve) => setTimeout(resolve, POLL_STEP_MS * round)));
    }
    const words = `still wanted input after ${MAX_INPUT_ROUNDS} rounds. Check the callbacks' answers.`;
    throw serverError(this.name, "input_failed", words, true);
  }

  /** Sends one request. It is sent again, once, only if it provably did not run. */
  async #send(call: Call, params: JsonObject, isRepeat = false): Promise<JsonObject> {
    const { request, admission, deadline, isSent: wasSent } = call;
    let connection: Connection;
    do connection = await deadline.race(this.ready());
    while (!connection.isCurrent);
    const listed = connection.listed(request.kind, admission.own_name ?? "");
    if (request.kind !== "resource" && (!listed || listed.pin !== admission.pin)) {
      const message = `'${request.name}' changed before the call was sent. Review it with \`onplan tools diff\`.`;
      throw new UpstreamError(message, { server: this.name, kind: "tool_changed", sent: false });
    }
    deadline.signal.throwIfAborted();
    const headers = connection.isModern ? mirroredHeaders(listed?.definition.inputSchema, request.args) : {};
    const options = { headers, signal: deadline.signal, allowInputRequired: true };
    call.isSent = true;
    try {
      return await connection.request(METHODS[request.kind], params, options);
    } catch (error) {
      const hasExpired = error instanceof SdkHttpError && error.status === 404 && connection.hasSession;
      if (!hasExpired && !isUnsent(error)) throw error;
      call.isSent = wasSent;
      void connection.close();
      if (isRepeat) throw this.#unavailable("it ends each new connection");
      return this.#send(call, params, true);
    }
  }

  async #answerAll(asked: [string, unknown][], call: Call): Promise<JsonObject> {
    const answers: [string, JsonObject][] = [];
    try {
      if (asked.length > MAX_QUESTIONS) throw unanswered("it asked too many questions at once");
      for (const [key, question] of asked) {
        const { method, params } = isObject(question) ? question : ({} as JsonObject);
        answers.push([key, await this.#answer(`${method}`, isObject(params) ? params : {}, [call])]);
      }
    } catch (error) {
      const words = `needs input, but ${(error as Error).message}. Check the callback and the server's settings.`;
      throw serverError(this.name, "input_failed", words, true);
    }
    return Object.fromEntries(answers);
  }

  /** A legacy server does not say which of the `calls` its question is part of. */
  async #answer(method: string, params: JsonObject, calls: Call[]): Promise<JsonObject> {
    if (!canBeAsked(this.#capabilities, method, params))
      throw unanswered("the client cannot be asked that", METHOD_NOT_FOUND);
    if (this.#questions >= MAX_QUESTIONS) throw unanswered("too many questions are waiting", INTERNAL_ERROR);
    this.#questions++;
    for (const call of calls) call.deadline.pause();
    try {
      if (method === "roots/list") return withinRoots(await this.#ask(method, {}, calls), this.config);
      const [likeliest] = calls.toSorted((one, other) => one.rounds - other.rounds);
      if (!likeliest) throw unanswered("a question is allowed only during a call");
      const limited = method === "sampling/createMessage" ? withinBudget(params, likeliest, this.config) : params;
      const question = { method, params: this.host.masker.value(limited) };
      // Each call's run gets the labels of what the question holds.
      const [screened] = await Promise.all(
        calls.map(({ admission }) => this.host.screen({ ...question, ticket: admission.ticket ?? "" })),
      );
      if (!screened?.params) throw unanswered(screened?.refusal ?? "the gateway refused the question");
      return await this.#ask(method, screened.params as JsonObject, calls);
    } catch (error) {
      // What a callback or the gateway throws is not for the server to read.
      throw error instanceof ProtocolError ? error : unanswered("the question could not be answered", INTERNAL_ERROR);
    } finally {
      this.#questions--;
      for (const call of calls) call.deadline.resume();
    }
  }

  /** An answer starts another round, so it is withheld unless each of the `calls` may go on. One that is refused ends. */
  async #ask(method: string, params: JsonObject, calls: Call[]): Promise<JsonObject> {
    const answer = await this.host.ask(this.name, method, params);
    const rechecks = calls.map(({ recheck, deadline }) =>
      recheck().catch((error) => {
        if (error instanceof Refused) deadline.expire();
        throw error;
      }),
    );
    await Promise.all(rechecks);
    return answer;
  }

  /** Ends a process that answers nothing after a time-out, unless it is at work on another call. */
  async #restartIfHung(): Promise<void> {
    const connection = this.#connection;
    if (!this.config.command || !connection) return;
    await connection.request("tools/list", {}, { timeout: 10_000 }).catch((error) => {
      if (!(error instanceof ProtocolError) && !this.#running.size) return connection.close();
    });
  }
}
