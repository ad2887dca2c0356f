/** `guard.prepare` keeps the types of tools, callbacks and outputs. `tsc` checks this file, and nothing runs it. */

import { generateText, type LanguageModel, streamText, ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import type { Guard } from "../src/ai/index.js";

declare const guard: Guard;
declare const model: LanguageModel;
const pay = tool({ inputSchema: z.object({ to: z.string() }), execute: ({ to }) => to });
const r = await generateText(
  await guard.prepare({
    model,
    tools: { pay },
    prompt: "x",
    onStepFinish: ({ text }) => void text.length,
    prepareStep: ({ stepNumber }) => (stepNumber ? {} : undefined),
  }),
);
export const t: string | undefined = r.staticToolCalls[0]?.input.to;
streamText(
  await guard.prepare({ model, tools: { pay }, messages: [{ role: "user", content: "x" }], toolChoice: "auto" }),
);
new ToolLoopAgent({ model, tools: { pay }, prepareCall: (call) => guard.prepare(call) });

import { Output, stepCountIs } from "ai";

streamText(
  await guard.prepare({
    model,
    tools: { pay },
    prompt: "x",
    stopWhen: stepCountIs(3),
    onFinish: ({ text }) => void text.length,
    onError: ({ error }) => void error,
  }),
);
export const n: number = (
  await generateText(
    await guard.prepare({
      model,
      prompt: "x",
      output: Output.object({ schema: z.object({ n: z.number() }) }),
      onFinish: ({ text }) => void text.length,
    }),
  )
).output.n;
new ToolLoopAgent(await guard.prepare({ model, tools: { pay }, instructions: "x" }));
