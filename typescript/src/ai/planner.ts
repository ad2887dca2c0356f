/** `Planner`: a separate model call that turns each message of the user into a vouched task. */

import { generateText, type JSONSchema7, jsonSchema, type LanguageModel, type ToolSet, tool } from "ai";
import { ConfigError } from "../errors.js";
import { type JsonObject, stringify } from "../json.js";
import { internalsOf, type Session } from "../session.js";
import type { IntentToken } from "../tokens.js";
import type { Wire } from "../wire.js";
import { withExactIntegers } from "./model.js";
import { definitionsOf } from "./tools.js";

export interface PlannerMessage {
  role: "system" | "user";
  content: string;
}

/** Returns the arguments of `declare_plan`, as an object or as JSON text. */
export type PlannerFunction = (
  messages: PlannerMessage[],
  tools: JsonObject[],
  options: { signal: AbortSignal },
) => unknown;

/** The task that a `Planner` started for a message. */
export interface PlannedTask {
  /** Null if the session may not start a task: it is a sub-agent's, or its run is revoked or stopped. */
  token: IntentToken | null;
  /** What to show the acting model, for example after its instructions. */
  text: string;
  /** Why nothing was vouched for, or null if the planner's plan was. */
  problem: string | null;
}

interface PlanOptions {
  /** The program's functions, as the AI SDK takes them or as a list of definitions. MCP tools are added for you. */
  tools?: ToolSet | Wire["FunctionDefinition"][];
  /** The functions' entry under `local_tools`. */
  group?: string;
  /** Pass on an earlier message only if a task of this run was started for that very text. */
  onlyKnown?: boolean;
  signal?: AbortSignal | undefined;
}

const LONGEST_TIMEOUT_SECONDS = 2_000_000;

/** Plans from the user's own words. onplan writes the prompt and checks the answers, so this only calls the model. */
export class Planner {
  readonly #writer: LanguageModel | PlannerFunction;
  readonly #timeout: number;

  /** Each call of the model or function has `timeout` seconds. */
  constructor(writer: LanguageModel | PlannerFunction, { timeout = 60 }: { timeout?: number } = {}) {
    if (typeof writer !== "function" && typeof writer !== "string" && typeof writer?.doGenerate !== "function") {
      throw new ConfigError("`planner` takes a language model, a function of (messages, tools) or a Planner.");
    }
    if (typeof timeout !== "number" || !(timeout > 0 && timeout <= LONGEST_TIMEOUT_SECONDS)) {
      throw new ConfigError("`timeout` takes a number of seconds above 0.");
    }
    this.#writer = writer;
    this.#timeout = timeout;
  }

  /**
   * Starts the task for the user's newest message. If the planner fails, the task is empty.
   *
   * `messages` is that message, or the user's messages with the newest last. Pass nothing that a tool or a model wrote.
   */
  async plan(session: Session, messages: string | readonly string[], options: PlanOptions = {}): Promise<PlannedTask> {
    const given: unknown = typeof messages === "string" ? [messages] : messages;
    if (!Array.isArray(given) || given.length === 0 || given.some((text) => typeof text !== "string")) {
      throw new ConfigError("`messages` takes the user's own words: a text, or a list of texts with the newest last.");
    }
    const { tools = [], group, onlyKnown = false, signal, ...unknown } = options;
    if (Object.keys(unknown).length > 0) {
      throw new ConfigError("`plan` takes your functions in its options, as in plan(session, messages, { tools }).");
    }
    const functions = Array.isArray(tools) ? tools : await definitionsOf(tools);
    const inner = internalsOf(session);
    const earlier = given.map(wellFormed);
    const question = { text: earlier.pop() ?? "", earlier, only_known: onlyKnown, functions, group };
    let answer = {};
    for (let asked = 0; ; asked += 1) {
      const fields = { ...question, ...answer, trusts_user: !inner.start.stated.exposed && !inner.live.messageExposed };
      const { ask, plan, text = "", problem = null } = await inner.post("/v1/guard/tasks", fields, { signal });
      if (!ask) return { token: plan ? await inner.adopt(plan, true) : null, text, problem };
      answer = { ...(await this.#answer(ask, signal)), attempts: asked };
    }
  }

  async #answer(
    prompt: Wire["PlannerPrompt"],
    cancel: AbortSignal | undefined,
  ): Promise<{ answer: string } | { failure: string }> {
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), this.#timeout * 1000);
    const signal = cancel ? AbortSignal.any([cancel, limit.signal]) : limit.signal;
    try {
      signal.throwIfAborted();
      const ended = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
      const written = await Promise.race([ended, this.#write(prompt, signal)]);
      return { answer: wellFormed(typeof written === "string" ? written : stringify(written)) };
    } catch (error) {
      if (limit.signal.aborted) return { failure: `The planner did not answer within ${this.#timeout} seconds.` };
      cancel?.throwIfAborted();
      return { failure: wellFormed(`The planner threw ${error}`) };
    } finally {
      clearTimeout(timer);
    }
  }

  async #write(prompt: Wire["PlannerPrompt"], signal: AbortSignal): Promise<unknown> {
    const messages = prompt.messages as unknown as PlannerMessage[];
    if (typeof this.#writer === "function") return this.#writer(messages, prompt.tools as JsonObject[], { signal });
    const [system, ...said] = messages;
    const { name, description, parameters } = prompt.plan_tool as {
      name: string;
      description: string;
      parameters: JSONSchema7;
    };
    const reply = await generateText({
      model: this.#writer,
      prepareStep: ({ model }) => ({ model: withExactIntegers(model) }),
      system: system?.content,
      messages: said,
      tools: { [name]: tool({ description, inputSchema: jsonSchema(parameters), strict: false }) },
      abortSignal: signal,
    });
    return reply.toolCalls.find((call) => call.toolName === name)?.input ?? reply.text;
  }
}

/** Replaces half a surrogate pair, as a cut emoji leaves one. JSON with it is refused. */
function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
