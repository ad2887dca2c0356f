/** Runs the guard's tests against AI SDK 7, which needs Node 22. The other tests have version 6. */

import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const built = (file: string) => fileURLToPath(new URL(`node_modules/ai/dist/${file}`, import.meta.url));

export default defineConfig({
  resolve: { alias: { "ai/test": built("test/index.js"), ai: built("index.js") } },
  test: { include: ["test/ai.test.ts"], testTimeout: 60_000, hookTimeout: 60_000 },
});
