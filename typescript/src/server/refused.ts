import { type InvalidToken, invalidToken } from "../errors.js";

const ADVICE = "Call this server through onplan, with `attest: true` in its entry and no observe mode.";

export function refused(why: string, advice = ADVICE): InvalidToken {
  return invalidToken(why, advice);
}
