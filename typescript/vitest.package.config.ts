import { defineConfig } from "vitest/config";

export default defineConfig({ test: { include: ["test/packed.slow.ts"], testTimeout: 120_000 } });
