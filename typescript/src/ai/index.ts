/** onplan for the Vercel AI SDK. */

export { type CallOptions, Guard, type GuardOptions, type Sessions } from "./guard.js";
export { type PlannedTask, Planner, type PlannerFunction, type PlannerMessage } from "./planner.js";
export type { Hold } from "./replies.js";
