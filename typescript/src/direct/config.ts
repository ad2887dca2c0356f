/** Reads the servers of a config, for `sdk` mode. The rest of the file is the gateway's to read. */

import { dirname } from "node:path";
import { ConfigError } from "../errors.js";
import { MAX_CONFIG_BYTES, MAX_MESSAGE_BYTES } from "../generated/constants.js";
import { BadJson, isObject, type Json, type JsonObject, snapshot } from "../json.js";
import { Problem, pathFrom, readConfigFile, readEnvFile, syntaxOf } from "./config-file.js";
import { Masker, secretsOf } from "./secrets.js";
import { Variables } from "./variables.js";

export interface ServerConfig {
  command: string | undefined;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  url: string | undefined;
  headers: Record<string, string>;
  transport: string;
  protocol: string;
  /** Seconds for a call, by the tool's name or a glob. */
  timeouts: Map<string, number>;
  connectTimeout: number;
  maxConcurrency: number;
  maxQueue: number;
  maxResultBytes: number;
  sampling: false | { maxTokens: number; maxRounds: number };
  roots: boolean | string[];
  redact: string[];
}

export interface Config {
  servers: Map<string, ServerConfig>;
  /** For each server that is never started, the setting that `sdk` mode cannot honour. */
  refused: Map<string, string>;
  masker: Masker;
}

const SERVER_KEYS = ["mcp_servers", "mcpServers", "servers"];
const HONOURED = [
  ...["command", "args", "env", "env_file", "env_vars", "cwd", "url", "headers", "transport", "type", "protocol"],
  ...["enabled", "disabled", "timeout", "connect_timeout", "max_concurrency", "max_queue", "max_result_bytes"],
  ...["sampling", "roots", "redact"],
];
// The gateway's config decides these in every language, or they only concern a host.
const NOT_THE_PROGRAMS = [
  ...["trust", "risk", "targets", "tools", "labels", "environment", "shared", "tenants", "attest"],
  ...["hosts", "folders", "except_projects", "description", "alwaysAllow", "autoApprove"],
];
const TRANSPORTS = ["auto", "stdio", "http", "sse"];
const PROTOCOLS = ["auto", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
const DEFAULT_TIMEOUT = 60;

/** `source` is a path or an object. Throws `ConfigError`. */
export function loadConfig(source: string | object): Config {
  const file = typeof source === "string" ? pathFrom(".", source) : undefined;
  try {
    const document = file ? readConfigFile(file) : snapshot(source, MAX_CONFIG_BYTES);
    if (!isObject(document)) throw new Problem("", "it is empty, or not a map. List the servers under `mcp_servers`.");
    return readServers(document, file);
  } catch (error) {
    if (!(error instanceof Problem || error instanceof BadJson)) throw error;
    throw new ConfigError(`${file ?? "The config"}: ${error.message}`);
  }
}

/** The tool's own name wins, and then the longest glob that matches. */
export function timeoutFor({ timeouts }: ServerConfig, tool: string): number {
  const [glob] = [...timeouts.keys()].filter((each) => matches(tool, each)).sort((a, b) => b.length - a.length);
  return timeouts.get(tool) ?? timeouts.get(glob ?? tool) ?? DEFAULT_TIMEOUT;
}

function readServers(document: JsonObject, file: string | undefined): Config {
  const [key = "mcp_servers", second] = SERVER_KEYS.filter((each) => each in document);
  if (second) throw new Problem("", `\`${key}\` and \`${second}\` both list servers. Move them under one key.`);
  const folder = file ? dirname(file) : process.cwd();
  const fromFiles = envFiles(document.env_file, "env_file", folder);
  const variables = new Variables(folder, Object.assign({}, ...fromFiles));
  const inMilliseconds = key === "mcpServers" && file !== undefined && syntaxOf(file).startsWith("json");
  const servers = new Map<string, ServerConfig>();
  const refused = new Map<string, string>();
  for (const [name, entry] of Object.entries(mapAt(document[key], key))) {
    const place = `${key}.${name}`;
    const written = mapAt(entry, place);
    const enabled = variables.expand(written.enabled ?? true, `${place}.enabled`);
    if (/^(false|no|off|0)$/i.test(`${enabled}`.trim()) || /^true$/i.test(`${written.disabled}`)) continue;
    const setting = unsupportedSetting(written);
    if (setting) refused.set(name, setting);
    else servers.set(name, readServer(written, place, folder, variables, inMilliseconds));
  }
  const secrets = [...variables.secrets, ...[...servers.values()].flatMap(secretsOf)];
  return { servers, refused, masker: new Masker(secrets) };
}

/** A key that is not known here may be a protection, so it counts too. */
function unsupportedSetting(written: JsonObject): string | undefined {
  if (process.platform === "win32" && written.command) return "command";
  const { review = false, max_tokens, max_rounds, ...rest } = isObject(written.sampling) ? written.sampling : {};
  const [ofSampling] = review === false ? Object.keys(rest) : ["review"];
  if (ofSampling) return `sampling.${ofSampling}`;
  const isOff = (key: string) => ["sandbox", "oauth", "per"].includes(key) && written[key] === false;
  return Object.keys(written).find((key) => !(HONOURED.includes(key) || NOT_THE_PROGRAMS.includes(key) || isOff(key)));
}

function readServer(
  written: JsonObject,
  key: string,
  folder: string,
  variables: Variables,
  inMilliseconds: boolean,
): ServerConfig {
  const at = (name: string) => [variables.expand(written[name] ?? null, `${key}.${name}`), `${key}.${name}`] as const;
  const globs = textsAt(...at("env_vars"));
  const passed = [...variables.known].filter(([name]) => globs.some((glob) => matches(name, glob)));
  const fromFiles = envFiles(...at("env_file"), folder).reverse(); // the first file to set a variable wins
  const own: Record<string, string> = Object.assign({}, ...fromFiles, textMapAt(...at("env")));
  const [command, url, cwd] = ["command", "url", "cwd"].map((name) => textAt(...at(name)) || undefined);
  const transport = textAt(...at("transport" in written ? "transport" : "type")) || "auto";
  const server: ServerConfig = {
    command: command && /^[^ /]*\//.test(command) ? pathFrom(folder, command) : command,
    args: textsAt(variables.expand(written.args ?? null, `${key}.args`, own), `${key}.args`),
    env: { ...(Object.fromEntries(passed) as Record<string, string>), ...own },
    cwd: pathFrom(folder, cwd ?? "."),
    url,
    headers: textMapAt(...at("headers")),
    transport: choiceAt(transport.replace(/^streamable[-_]?http$/i, "http"), `${key}.transport`, TRANSPORTS),
    protocol: choiceAt(textAt(...at("protocol")) || "auto", `${key}.protocol`, PROTOCOLS),
    timeouts: timeoutsAt(...at("timeout"), inMilliseconds),
    connectTimeout: numberAt(...at("connect_timeout"), 30),
    maxConcurrency: numberAt(...at("max_concurrency"), 64),
    maxQueue: numberAt(...at("max_queue"), 1024, 0),
    maxResultBytes: Math.min(numberAt(...at("max_result_bytes"), MAX_MESSAGE_BYTES), MAX_MESSAGE_BYTES),
    sampling: samplingAt(...at("sampling")),
    roots: rootsAt(...at("roots"), folder),
    redact: textsAt(...at("redact")),
  };
  requireOneWayIn(server, key);
  return server;
}

function requireOneWayIn({ command, url, args, env, headers, transport }: ServerConfig, key: string): void {
  if (!command === !url) {
    throw new Problem(key, "give either `command`, for a program that onplan starts, or `url`, for a running server.");
  }
  if (command && (Object.keys(headers).length || !["auto", "stdio"].includes(transport))) {
    throw new Problem(key, "`headers` and the http and sse transports need `url`. Remove them, or `command`.");
  }
  if (url && (args.length || Object.keys(env).length || transport === "stdio")) {
    throw new Problem(key, "`args`, `env` and the stdio transport need `command`. Remove them, or `url`.");
  }
  if (url && !(/^https?:\/\/\S+$/i.test(url) && URL.canParse(url))) {
    throw new Problem(`${key}.url`, "expected a URL that starts with http:// or https:// and has no spaces.");
  }
  for (const [name, value] of Object.entries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[\r\n]/.test(value)) {
      throw new Problem(`${key}.headers.${name}`, "a header has a one-word name and a one-line value. Fix it.");
    }
  }
}

function envFiles(value: Json | undefined, key: string, folder: string): Record<string, string>[] {
  return textsAt(value, key).map((name) => readEnvFile(pathFrom(folder, name), key));
}

function timeoutsAt(value: Json, key: string, inMilliseconds: boolean): Map<string, number> {
  if (isObject(value)) {
    return new Map(Object.entries(value).map(([glob, each]) => [glob, numberAt(each, key, DEFAULT_TIMEOUT)]));
  }
  const isHosts = inMilliseconds && value !== null;
  return new Map([["*", isHosts ? numberAt(value, key, 0, 1000) / 1000 : numberAt(value, key, DEFAULT_TIMEOUT)]]);
}

function samplingAt(value: Json, key: string): ServerConfig["sampling"] {
  if (!isObject(value) && !flagAt(value, key)) return false;
  const { max_tokens = null, max_rounds = null } = isObject(value) ? value : {};
  return {
    maxTokens: numberAt(max_tokens, `${key}.max_tokens`, 32_000, 1),
    maxRounds: numberAt(max_rounds, `${key}.max_rounds`, 8, 1),
  };
}

function rootsAt(value: Json, key: string, folder: string): ServerConfig["roots"] {
  return Array.isArray(value) ? textsAt(value, key).map((root) => pathFrom(folder, root)) : flagAt(value, key);
}

function flagAt(value: Json, key: string): boolean {
  return choiceAt(`${value ?? true}`.toLowerCase(), key, ["true", "false"]) === "true";
}

function choiceAt(value: string, key: string, choices: string[]): string {
  if (choices.includes(value)) return value;
  throw new Problem(key, `expected one of ${choices.join(", ")}.`);
}

function numberAt(value: Json, key: string, fallback: number, least = Number.MIN_VALUE): number {
  if (value === null) return fallback;
  const number = typeof value === "string" && value.trim() ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number) && number >= least) return number;
  throw new Problem(key, `expected a number ${least === Number.MIN_VALUE ? "above 0" : `from ${least} up`}.`);
}

function mapAt(value: Json | undefined, key: string): JsonObject {
  const map = value ?? {};
  if (isObject(map)) return map;
  throw new Problem(key, "expected a map of keys and values.");
}

function textAt(value: Json, key: string): string {
  const text = `${value ?? ""}`;
  if ((value === null || typeof value !== "object") && !text.includes("\0")) return text;
  throw new Problem(key, "expected text. Put the value in quotes.");
}

/** One text may be written without the brackets. */
function textsAt(value: Json | undefined, key: string): string[] {
  return (Array.isArray(value) ? value : [value ?? []].flat()).map((item) => textAt(item, key));
}

function textMapAt(value: Json, key: string): Record<string, string> {
  const given = Object.entries(mapAt(value, key)).filter(([, item]) => item !== null);
  return Object.fromEntries(given.map(([name, item]) => [name, textAt(item, `${key}.${name}`)]));
}

/** Whether the name matches a glob with `*`, `?` and `[...]`. */
function matches(name: string, glob: string): boolean {
  const pattern = glob.replace(/\[(!?)([\w.-]+)\]|\W/g, (found, not: string, set?: string) => {
    if (set) return `[${not && "^"}${set}]`;
    return { "*": ".*", "?": "." }[found] ?? `\\${found}`;
  });
  return new RegExp(`^${pattern}$`, "s").test(name);
}
