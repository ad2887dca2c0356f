/** `sdk` mode reads a config's servers as the Python package does. */

import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { loadConfig, timeoutFor } from "../src/direct/config.js";
import { PYTHON } from "./support/installation.js";

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: these are the config's variables
const YAML = [
  "\uFEFFenv_file: top.env",
  "mcp_servers:",
  "  git: &git",
  "    command: ./bin/git-server",
  "    args: [007, 9007199254740993, 2026-01-01, no, true, '${FROM_FILE}', '$${KEPT}', '${UNSET:-fallback}', '${OWN}']",
  "    env: {OWN: own-value, PORT: 8080, GONE: null, GIT_TOKEN: '${env:SOME_TOKEN}'}",
  "    env_file: [first.env, second.env]",
  "    cwd: work",
  "    timeout: {'export_*': 600, 'export_[a-c]*': 5, act: 1.5}",
  "  copy: {<<: *git, env_vars: ['SOME_*'], cwd: '~/work', timeout: '${UNSET:-7}'}",
  "  off: {command: x, enabled: false, args: ['${UNSET}']}",
  "  web: {url: 'https://ada:secret-1@mcp.example/a?api_key=secret-2', headers: {X-Auth: Bearer secret-3, Accept: text/plain}}",
  "  flags:",
  "    command: npx",
  "    args: [--api-key, secret-4, --token=secret-5, --header, 'X-Key: secret-6', 'run --password secret-7', --name, public]",
  "    env: {DB: 'postgres://u:secret-8@db.example/x', SETTINGS: '{\"apiKey\": \"secret-9\"}', MAX_TOKENS: '1000000'}",
].join("\r\n");
const JSONC = `{ // a host's file
  "mcpServers": {"a": {"type": "streamable-http", "url": "https://mcp.example/\${SOME_TOKEN}", "timeout": 5000,},},
}`;
const BAD: [string, string][] = [
  ["", "it is empty"],
  ["mcp_servers:\n  a: {command: x}\n  a: {command: secret-0}", "line 3"],
  ["mcp_servers: {a: {command: '${UNSET}'}}", "mcp_servers.a.command: the variable UNSET is not set"],
  ["mcp_servers: {a: {command: x, url: 'http://127.0.0.1'}}", "either `command`"],
  ["mcp_servers: {a: {command: x, timeout: 0}}", "mcp_servers.a.timeout: expected a number above 0"],
  ["mcp_servers: {a: {command: x, sampling: never}}", "mcp_servers.a.sampling: expected one of"],
  ["mcp_servers: {a: {command: x, env_file: none.env}}", "none.env cannot be read"],
];
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: these are the config's variables

const PROBE = `${[..."123456789"].map((n) => `secret-${n}`).join(" ")} made-up-token public text/plain 1000000`;
const TOOLS = ["act", "export_all", "export_x", "other"];
const IN_PYTHON = `
import json, sys
from onplan.config import load_config
def read(config):
    fields = ("command", "args", "env", "url", "headers", "transport")
    servers = {
        name: {**{field: getattr(server, field) for field in fields}, "cwd": server.cwd,
               "timeouts": [server.timeout_for(tool) for tool in ${JSON.stringify(TOOLS)}]}
        for name, server in config.servers.items()
    }
    return {"servers": servers, "masked": config.masker.mask_configured("${PROBE}")}
print(json.dumps([read(load_config(file)) for file in sys.argv[1:]]))
`;

const folder = realpathSync(mkdtempSync(join(tmpdir(), "onplan-ts-")));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name: string, text: string): string {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

test("both languages read the same servers and secrets from a file", () => {
  const env = { HOME: folder, SOME_TOKEN: "made-up-token" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  saved("top.env", "export FROM_FILE='from a file' # a comment\r\n");
  saved("first.env", "BOTH=first\nOWN=overridden\n");
  saved("second.env", 'BOTH=second\nLINES="a\\nb"\n');
  const files = [saved("onplan.yaml", YAML), saved("host.json", JSONC)];

  const read = files.map(loadConfig).map(({ servers, masker }) => {
    const entries = [...servers].map(([name, server]) => {
      const { command = null, args, env, url = null, headers, transport, cwd } = server;
      const timeouts = TOOLS.map((tool) => timeoutFor(server, tool));
      return [name, { command, args, env, url, headers, transport, cwd: command && cwd, timeouts }];
    });
    return { servers: Object.fromEntries(entries), masked: masker.text(PROBE) };
  });
  expect(read).toEqual(JSON.parse(execFileSync(PYTHON, ["-c", IN_PYTHON, ...files], { env, encoding: "utf8" })));
  expect(read[0]?.masked).toBe(`${"[redacted] ".repeat(10)}public text/plain 1000000`);
});

test.each(BAD)("a bad file is refused with its cause, and with none of its values: %j", (text, words) => {
  const load = () => loadConfig(saved("bad.yaml", text));
  expect(load).toThrow(expect.objectContaining({ name: "ConfigError", message: expect.stringContaining(words) }));
  expect(load).not.toThrow("secret-0");
});
