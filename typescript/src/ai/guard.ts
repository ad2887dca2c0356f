/** `Guard`: keeps `generateText`, `streamText` and agents on plan. */

import type { LanguageModel, ModelMessage, PrepareStepFunction, streamText, ToolSet } from "ai";
import { ConfigError, InvalidPlan } from "../errors.js";
import { MAX_PLAN_BYTES } from "../generated/constants.js";
import { PLAN_TOOLS } from "../generated/plan-tools.js";
import { BadJson, snapshot, stringify } from "../json.js";
import { internalsOf, Session } from "../session.js";
import { Dispatcher } from "./dispatcher.js";
import { watched } from "./model.js";
import { Planner, type PlannerFunction } from "./planner.js";
import type { Hold } from "./replies.js";
import { PLAN_TOOL, Run, RunMemory, type Settings } from "./run.js";
import { withGuardApproval } from "./tool-approval.js";
import { guardedTools, type Offered } from "./tools.js";

const RUNS_KEPT = 1000;

/** The options of `generateText`, `streamText` or an agent. A guard reads these, and passes the others on. */
export interface CallOptions {
  tools?: ToolSet | undefined;
  abortSignal?: AbortSignal | undefined;
}

/** Any options. Those that the AI SDK knows give their types to the callbacks that are written in them. */
type Typed<Tools extends ToolSet> = Partial<Parameters<typeof streamText<Tools>>[0]> | object;

/** One conversation's session, or a function from a call's options to its conversation's session. */
export type Sessions<Call> = Session | ((call: Call) => Session | PromiseLike<Session>);

export interface GuardOptions {
  /** The steps of the run's one task. The model cannot add to them. */
  plan?: unknown;
  goal?: string;
  /** In place of `plan`: what plans each user message. */
  planner?: LanguageModel | PlannerFunction | Planner;
  /** The entry under `local_tools` for the program's own tools. */
  group?: string;
}

/** The settings that a guard replaces. `toolApproval` and `initialMessages` are those of AI SDK 7. */
interface Replaced {
  prepareStep?: PrepareStepFunction<ToolSet>;
  experimental_prepareStep?: PrepareStepFunction<ToolSet>;
  activeTools?: string[];
  toolApproval?: unknown;
}

/**
 * Offers a model the config's MCP tools, and sends their calls and those of the program's own tools through onplan.
 *
 * The plan is `plan`, or what `planner` writes for each user message, or else the model's own.
 */
export class Guard<Call = unknown> {
  readonly #sessions: Sessions<Call>;
  readonly #settings: Settings;
  /** The runs that were used last, the newest last. */
  readonly #runs = new Map<string, RunMemory>();

  constructor(session: Sessions<Call>, options: GuardOptions = {}) {
    const { plan, goal, planner, group = "local", ...unknown } = options;
    if (Object.keys(unknown).length > 0) {
      throw new ConfigError("A guard's options are `plan`, `goal`, `planner` and `group`. Pass steps as { plan }.");
    }
    if (plan !== undefined && planner !== undefined) {
      throw new ConfigError("A planner writes each task's plan. Pass `plan` or `planner`, not both.");
    }
    this.#sessions = typeof session === "function" ? session : checkedSession(session);
    this.#settings = {
      plan: plan === undefined ? undefined : { steps: copyOf(plan), goal },
      planner: planner === undefined || planner instanceof Planner ? planner : new Planner(planner),
      group,
    };
  }

  /** Returns the options with guarded `tools` and a `prepareStep`. Change neither afterwards. */
  async prepare<Options extends Typed<NoInfer<Tools>>, Tools extends ToolSet = ToolSet>(
    options: Options & { tools?: Tools | undefined } & Call,
  ): Promise<NoInfer<Options>> {
    const given = options as CallOptions & Replaced;
    const dispatcher = await this.#dispatcher(options);
    const offered = await this.#offered(dispatcher.run);
    const tools = await guardedTools(dispatcher, offered, given.tools ?? {});
    // A model that may call any tool must be able to declare its plan.
    const withPlanTool = (names: readonly string[] | undefined) =>
      names?.length && !this.#settings.plan ? { activeTools: [...new Set([...names, PLAN_TOOL])] } : {};

    const prepareStep: PrepareStepFunction<ToolSet> = async (step) => {
      const { initialMessages = step.messages } = step as { initialMessages?: ModelMessage[] };
      if (step.stepNumber === 0) await dispatcher.start(initialMessages, given.abortSignal);
      const own = await (given.prepareStep ?? given.experimental_prepareStep)?.(step);
      return { ...own, ...withPlanTool(own?.activeTools), model: watched(own?.model ?? step.model, dispatcher) };
    };
    const approval = given.toolApproval ? { toolApproval: withGuardApproval(given.toolApproval, dispatcher) } : {};
    return { ...options, ...withPlanTool(given.activeTools), ...approval, tools, prepareStep };
  }

  /**
   * Asks onplan for the hold behind an approval request. It is null once the hold is answered, and for a pause that
   * is not onplan's. Pass the call's options too if the guard has a function for its sessions, or has not prepared them.
   */
  async hold(
    request: { toolCall: { toolCallId: string; toolName: string; input: unknown } },
    options?: CallOptions & Call,
  ): Promise<Hold | null> {
    if (options === undefined && typeof this.#sessions === "function") {
      throw new ConfigError("This guard has many conversations. Pass the call's options too: hold(request, options).");
    }
    const dispatcher = await this.#dispatcher(options as Call);
    await guardedTools(dispatcher, [], options?.tools ?? {});
    const { toolCallId: id, toolName: name, input } = request.toolCall;
    return dispatcher.holdOn({ id, name, input, hasPaused: true });
  }

  async #dispatcher(call: Call): Promise<Dispatcher> {
    const session = typeof this.#sessions === "function" ? checkedSession(await this.#sessions(call)) : this.#sessions;
    const { stated, caller } = internalsOf(session).start;
    const key = stringify([stated.run, caller.agent, caller.user, caller.tenant]);
    const memory = this.#runs.get(key) ?? new RunMemory();
    this.#runs.delete(key);
    this.#runs.set(key, memory);
    if (this.#runs.size > RUNS_KEPT) this.#runs.delete(this.#runs.keys().next().value ?? key);
    return new Dispatcher(new Run(session, this.#settings, memory));
  }

  async #offered({ session }: Run): Promise<Offered[]> {
    const tools = await session.tools({ format: "portable" });
    return (this.#settings.plan ? tools : [PLAN_TOOLS.portable.plain, ...tools]) as unknown as Offered[];
  }
}

function checkedSession(session: unknown): Session {
  if (session instanceof Session) return session;
  throw new ConfigError("A guard takes a session. Pass it `await client.session()`, or a function that returns one.");
}

/** A copy of the program's plan, so that a later edit changes nothing. */
function copyOf(plan: unknown): unknown {
  try {
    return snapshot(plan, MAX_PLAN_BYTES);
  } catch (error) {
    throw error instanceof BadJson ? new InvalidPlan(`The plan is refused: ${error.message}.`) : error;
  }
}
