import type { Wire } from "./wire.js";

export type Action = Wire["Decision"]["action"];
export type Reason = Wire["Decision"]["reason"];

/** What onplan decided about one call. Test `allowed`: the object itself is always truthy. */
export interface Decision {
  readonly action: Action;
  /** Whether the call may run. */
  readonly allowed: boolean;
  readonly reason: Reason;
  /** Safe to show to the model: it holds no argument value and no way around the refusal. */
  readonly message: string;
  readonly rule: string | null;
  readonly holdId: string | null;
  /** False in observe mode, where `action` is what would have happened and the call runs anyway. */
  readonly enforced: boolean;
}

export function decisionOf(wire: Wire["Decision"]): Decision {
  const { action, reason, message, rule = null, hold_id: holdId = null, enforced = true } = wire;
  return Object.freeze({ action, allowed: action === "allow" || !enforced, reason, message, rule, holdId, enforced });
}

/** A block that is found in this process. `why` is the middle of a sentence, and `advice` a whole one. */
export function blocked(reason: Reason, why: string, advice: string): Decision {
  return decisionOf({ action: "block", reason, message: `Blocked, not run: ${why}. ${advice}` });
}
