/** One run under a guard: what the guard has seen of it, when it is exposed, and the program's plan. */

import { InvalidPlan, Refused, UpstreamError } from "../errors.js";
import { internalsOf, type Session, type SessionInternals } from "../session.js";
import type { IntentToken } from "../tokens.js";
import { warn } from "../warn.js";
import type { Wire } from "../wire.js";
import { type AnyMessage, hasAttachment, partsOf } from "./messages.js";
import type { Planner } from "./planner.js";

export const PLAN_TOOL = "declare_plan";

/** What all of a guard's conversations share. */
export interface Settings {
  plan: { steps: unknown; goal: string | undefined } | undefined;
  planner: Planner | undefined;
  group: string;
}

/** What a guard has seen of one run. None of it gives authority, so it can be dropped as in a restart. */
export class RunMemory {
  /** The definitions of the program's functions, by the name that the model sees. */
  readonly functions = new Map<string, Wire["FunctionDefinition"]>();
  /** The ids of the calls whose results come through the guard. They matter only until the run is exposed. */
  readonly ownCalls = new Set<string | undefined>();
  /** The calls for which the model has been told to run the step that their `from` names. */
  readonly givenBack = new Set<string>();
  isExposed = false;
  beginning: Promise<void> | undefined;
}

export class Run {
  readonly inner: SessionInternals;

  constructor(
    readonly session: Session,
    readonly settings: Settings,
    readonly memory: RunMemory,
  ) {
    this.inner = internalsOf(session);
  }

  /** The fields by which `/v1/guard` knows the program's functions. */
  get functions(): { functions: Wire["FunctionDefinition"][]; group: string } {
    return { functions: [...this.memory.functions.values()], group: this.settings.group };
  }

  realName(name: string): string {
    return this.memory.functions.has(name) ? `${this.settings.group}__${name}` : name;
  }

  /** Exposes the run if the messages hold anything that did not come through the guard. */
  async watch(messages: readonly AnyMessage[]): Promise<void> {
    const { beginning, ownCalls } = this.memory;
    const results = messages.flatMap(partsOf).filter((part) => part.type === "tool-result");
    // Even with its tool results cut out, an earlier reply can repeat what they said.
    const hasUnseenReplies = !beginning && messages.some((message) => message.role === "assistant");
    if (hasUnseenReplies || results.some((part) => !ownCalls.has(part.toolCallId))) await this.expose();
    await this.#begin();
    // The program wrote its plan without the attachment, so that plan is declared first.
    if (messages.some(hasAttachment)) await this.expose();
  }

  /** Notes that these calls' results come through the guard, so each decision says whether it exposes the run. */
  expectResults(callIds: string[]): void {
    if (!this.memory.isExposed) for (const id of callIds) this.memory.ownCalls.add(id);
  }

  /** Exposes the run if the call is from a turn that this guard did not see. */
  async beforeCall(callId: string): Promise<void> {
    if (!this.memory.ownCalls.has(callId)) await this.expose();
    await this.#begin();
  }

  async expose(): Promise<void> {
    if (this.memory.isExposed) return;
    await this.inner.exposeRun();
    this.memory.isExposed = true;
    this.memory.ownCalls.clear();
  }

  /** Whether the run has a plan. Another session or process may declare one, so a no is always looked up. */
  async hasPlan(): Promise<boolean> {
    if (!this.session.token) await this.inner.join();
    return this.session.token !== null;
  }

  /** Converts and checks the steps that name the program's functions, and declares the plan. */
  async declare(steps: unknown, goal?: string): Promise<IntentToken> {
    const written = steps as Wire["GuardPlanRequest"]["steps"]; // the gateway says what is wrong with it
    const checked = await this.inner.post("/v1/guard/plans", { ...this.functions, steps: written, goal });
    return this.inner.adopt(await this.inner.post("/v1/plans", checked), false);
  }

  /** Records a refusal that the guard makes by itself. Returns whether it stands, which it does not in observe mode. */
  async refuse(name: string, args: unknown, reason: Wire["RefusalRequest"]["reason"], message: string) {
    try {
      return !(await this.inner.refuse(this.realName(name), args, reason, message)).allowed;
    } catch (error) {
      if (error instanceof Refused || error instanceof UpstreamError) return true;
      throw error;
    }
  }

  #begin(): Promise<void> {
    this.memory.beginning ??= this.#declareProgramsPlan().catch((error) => {
      this.memory.beginning = undefined;
      throw error;
    });
    return this.memory.beginning;
  }

  async #declareProgramsPlan(): Promise<void> {
    const { plan } = this.settings;
    if (!plan || (await this.hasPlan())) return;
    try {
      await this.declare(plan.steps, plan.goal);
    } catch (error) {
      if (!(error instanceof InvalidPlan) || (await this.refuse(PLAN_TOOL, plan, "invalid_arguments", error.message))) {
        throw error;
      }
      warn(`The guard's plan is not declared, and observe mode goes on without it. ${error.message}`);
    }
  }
}
