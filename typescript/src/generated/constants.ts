// Generated from the Python package by `make typescript-types`. Do not edit.

export const VERSION = "0.1.0";
export const TOKEN_TYPE = "onplan-intent-v1+jwt";
export const ATTESTATION_TYPE = "onplan-call-v1+jwt";
export const ATTESTATION_KEY = "onplan/attestation";
export const LONGEST_TTL = 315360000;
export const MAX_NOTE_CHARS = 2000;
export const ATTESTATION_SKEW_SECONDS = 30;
export const ATTESTED_ROUND_SECONDS = 3600;
export const MAX_ATTESTATION_CHARS = 65536;
export const MAX_ARGUMENT_BYTES = 33554432;
export const MAX_DEPTH = 100;
export const MAX_INPUT_ROUNDS = 16;
export const MAX_INTEGER_DIGITS = 4300;
export const MAX_MESSAGE_BYTES = 67108864;
export const MAX_NAME_CHARS = 256;
export const MAX_PLAN_BYTES = 33554432;
export const MAX_REQUEST_BYTES = 35651584;
export const MAX_TOKEN_CHARS = 8192;
export const MAX_CLOCK_SKEW_SECONDS = 900;
export const TOOL_FORMATS = [
  "mcp",
  "openai",
  "openai-responses",
  "anthropic",
  "gemini",
  "portable"
] as const;
export const UNRECORDED = "The call ran, but its result is withheld, since onplan could not record what it holds. Do not repeat the call. Tell the user to run `onplan status`.";
