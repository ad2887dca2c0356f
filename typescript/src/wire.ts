/** The bodies of `/v1`, as generated from its OpenAPI description. They keep the wire's spelling. */

import type { components, paths } from "./generated/api.js";

export type Wire = components["schemas"];

type Content<Part> = Part extends { content: { "application/json": infer Body } } ? Body : never;
type PathsWith<Method extends string> = {
  [Path in keyof paths]: paths[Path] extends Record<Method, object> ? Path : never;
}[keyof paths];

export type PostPath = PathsWith<"post">;
export type BodyOf<Path extends PostPath> = Content<paths[Path]["post"]["requestBody"]>;
export type ReplyOf<Path extends PostPath> = Content<paths[Path]["post"]["responses"][200]>;

export type Hold = Wire["Hold"];
export type ServerStatus = Wire["Server"];

/** A tool's definition in each format. */
export interface ToolDefinitions {
  mcp: Wire["Tool"];
  portable: Wire["Tool"];
  openai: Wire["OpenaiTool"];
  "openai-responses": Wire["OpenaiResponsesTool"] & { strict: boolean };
  anthropic: Wire["AnthropicTool"] & { input_schema: { type: "object" } };
  gemini: Wire["GeminiTool"];
}
