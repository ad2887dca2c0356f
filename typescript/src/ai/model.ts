/** Middleware that shows a guard all that the acting model is sent, and each turn's calls before any of them runs. */

import { gateway, type LanguageModel, type LanguageModelMiddleware, wrapLanguageModel } from "ai";
import { ConfigError } from "../errors.js";
import { BadJson, isObject, type Json, parse, stringify } from "../json.js";
import type { AnyMessage } from "./messages.js";

type Model = ReturnType<typeof wrapLanguageModel>;
type StreamPart = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;
type Part = StreamPart | Awaited<ReturnType<Model["doGenerate"]>>["content"][number];
export type ModelCall = Extract<Part, { type: "tool-call" }>;

export interface ModelWatcher {
  /** Returns text to add to the model's instructions. `tools` are the names of the tools that it is offered. */
  beforeModel(prompt: readonly AnyMessage[], tools: string[]): Promise<string>;
  /** `readOutside` says that the provider ran a tool or a search itself. */
  afterModel(calls: ModelCall[], readOutside: boolean): Promise<void>;
}

export function watched(model: LanguageModel, watcher: ModelWatcher): Model {
  return wrapped(withExactIntegers(model), {
    async transformParams({ params }) {
      const tools = (params.tools ?? []).map((tool) => tool.name);
      const content = await watcher.beforeModel(params.prompt, tools);
      if (!content) return params;
      // Some providers take system messages only at the start.
      const at = params.prompt.findIndex((message) => message.role !== "system");
      return { ...params, prompt: params.prompt.toSpliced(Math.max(at, 0), 0, { role: "system", content }) };
    },

    async wrapGenerate({ doGenerate }) {
      const result = await doGenerate();
      await watcher.afterModel(result.content.filter(isOwnCall), result.content.some(isFromOutside));
      return result;
    },

    async wrapStream({ doStream }) {
      const result = await doStream();
      // Text streams on. The calls wait for the turn's end, since its plan may come last and is declared first.
      const calls: ModelCall[] = [];
      const stream = result.stream.pipeThrough(
        new TransformStream<StreamPart, StreamPart>({
          async transform(part, next) {
            if (isOwnCall(part)) return void calls.push(part);
            if (isFromOutside(part)) await watcher.afterModel([], true);
            if (part.type === "finish") {
              await watcher.afterModel(calls, false);
              for (const call of calls.splice(0)) next.enqueue(call);
            }
            next.enqueue(part);
          },
        }),
      );
      return { ...result, stream };
    },
  });
}

/** The AI SDK would round a call's integers beyond 2^53. They become text, which onplan converts back by the schema. */
export function withExactIntegers(model: LanguageModel): Model {
  const exact = <Given extends Part>(part: Given) => (isOwnCall(part) ? { ...part, input: quoted(part.input) } : part);
  return wrapped(model, {
    async wrapGenerate({ doGenerate }) {
      const result = await doGenerate();
      return { ...result, content: result.content.map(exact) };
    },
    async wrapStream({ doStream }) {
      const result = await doStream();
      const each = new TransformStream<StreamPart, StreamPart>({
        transform: (part, next) => next.enqueue(exact(part)),
      });
      return { ...result, stream: result.stream.pipeThrough(each) };
    },
  });
}

function wrapped(given: LanguageModel, middleware: Omit<LanguageModelMiddleware, "specificationVersion">): Model {
  const model =
    typeof given === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(given) : given;
  if (model.specificationVersion === "v2") {
    throw new ConfigError("`prepareStep` returned a model that is made for AI SDK 5. Update its provider's package.");
  }
  return wrapLanguageModel({ model, middleware: { specificationVersion: "v3", ...middleware } });
}

function isOwnCall(part: Part): part is ModelCall {
  return part.type === "tool-call" && !part.providerExecuted;
}

function isFromOutside(part: Part): boolean {
  return part.type === "tool-result" || part.type === "source" || (part.type === "tool-call" && !isOwnCall(part));
}

function quoted(input: string): string {
  if (!/\d{16}/.test(input)) return input;
  const quote = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(quote);
    if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, quote(item)]));
    return typeof value === "bigint" ? String(value) : value;
  };
  try {
    return stringify(quote(parse(input)));
  } catch (error) {
    if (error instanceof BadJson) return input; // the AI SDK or the decision refuses it
    throw error;
  }
}
