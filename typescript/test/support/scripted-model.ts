/** A language model that follows a script, through the AI SDK's own mock. A turn knows only the prompt that it is sent. */

import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { stringify } from "../../src/json.js";

type Generated = Awaited<ReturnType<MockLanguageModelV3["doGenerate"]>>;
type Part = Generated["content"][number];
type Streamed =
  Awaited<ReturnType<MockLanguageModelV3["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;
type Prompt = MockLanguageModelV3["doGenerateCalls"][number]["prompt"];
/** A reply, the parts of one, or a function from the texts of the last tool results to those parts. */
export type Turn = string | Part[] | ((results: string[]) => Part[]);

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};
let callsMade = 0;

export function call(toolName: string, input: unknown): Extract<Part, { type: "tool-call" }> {
  return { type: "tool-call", toolCallId: `call-${++callsMade}`, toolName, input: stringify(input) };
}

function resultsIn(prompt: Prompt): string[] {
  const last = prompt.at(-1);
  if (last?.role !== "tool") return [];
  return last.content.flatMap((part) => {
    if (part.type !== "tool-result") return [];
    const value = "value" in part.output ? part.output.value : part.output.type;
    return [typeof value === "string" ? value : JSON.stringify(value)];
  });
}

export function scripted(...turns: Turn[]) {
  const prompts: Prompt[] = [];
  /** For each turn, the texts of the tool results that the model had just been given. */
  const told: string[][] = [];

  function next(prompt: Prompt): Generated {
    prompts.push(prompt);
    told.push(resultsIn(prompt));
    const turn = turns.shift() ?? "Done.";
    const content: Part[] =
      typeof turn === "string" ? [{ type: "text", text: turn }] : Array.isArray(turn) ? turn : turn(resultsIn(prompt));
    const unified = content.some((part) => part.type === "tool-call") ? "tool-calls" : "stop";
    return { content, finishReason: { unified, raw: undefined }, usage, warnings: [] };
  }

  const model = new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => next(prompt),
    async doStream({ prompt }) {
      const { content, finishReason } = next(prompt);
      const parts = content.flatMap((part): Streamed[] =>
        part.type === "text"
          ? [
              { type: "text-start", id: "text" },
              { type: "text-delta", id: "text", delta: part.text },
              { type: "text-end", id: "text" },
            ]
          : [part as Streamed],
      );
      return { stream: convertArrayToReadableStream<Streamed>([...parts, { type: "finish", finishReason, usage }]) };
    },
  });
  return Object.assign(model, { prompts, told });
}
