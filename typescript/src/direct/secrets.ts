/** The secrets in the program's own config. The gateway may not know them, so they are masked before it sees a result. */

import { unescape as percentDecoded } from "node:querystring";
import { MASK, PLAIN_HEADER_PATTERN, SECRET_NAME_PATTERN } from "../generated/constants.js";
import { isObject, type Json } from "../json.js";
import type { ServerConfig } from "./config.js";

// Shorter values would mask ordinary words wherever they appear.
const MIN_CHARS = 6;
const SECRET_NAME = new RegExp(SECRET_NAME_PATTERN);
const PLAIN_HEADER = new RegExp(`^(?:${PLAIN_HEADER_PATTERN})$`, "i");
// A name and its value within a longer text, such as JSON, a connection string or a shell's command.
const SETTING =
  /(?<![\w.-])([\w.-]+)["']?\s*[:=]\s*(?="([^"]*)"|'([^']*)'|((?:(?:bearer|basic|token) )?[^\s;,&"'}]+))/gi;
const HEADER_LINE = /^([\w-]+)\s*[:=](?!\/\/|[0-9]{1,5}$)\s*(.+)$/s;
const LOOKS_RANDOM = /(?<![\w-])(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z])[\w-]{24,}/;

export function isSecretName(name: string): boolean {
  const words = name.replace(/(?<=[a-z0-9])(?=[A-Z])|[-. ]/g, "_").toLowerCase();
  return (
    name !== "PWD" && (SECRET_NAME.test(words) || /(key|_dsn|webhook_url|auth(orization)?_header|bearer)$/.test(words))
  );
}

export function secretsOf({ args, env, headers, url }: ServerConfig): string[] {
  const found = Object.entries(headers).flatMap(([name, value]) => ofHeader(name, value));
  for (const [name, value] of Object.entries(env)) {
    if (isSecretName(name)) found.push(value);
    if (/headers?$/i.test(name)) found.push(...ofHeaderLine(value));
    found.push(...ofText(value, false));
  }
  found.push(...ofWords(args), ...[url ?? "", ...args].flatMap((text) => ofText(text, true)));
  for (const command of args.filter((argument) => argument.includes(" "))) {
    const words = [...command.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((word) => word.slice(1).join(""));
    found.push(...ofWords(words, true));
  }
  // A server such as mcp-remote fills in a header from its own variables.
  found.push(...[...found.join(" ").matchAll(/\$\{(\w+)\}/g)].map(([, name = ""]) => String(env[name] ?? "")));
  return found.flatMap((secret) => [secret, secret.replace(/^\s*(bearer|basic|token) +/i, "")]);
}

function ofHeader(name: string, value: string): string[] {
  return PLAIN_HEADER.test(name) ? [] : [value, value.slice(value.lastIndexOf(" ") + 1)];
}

function ofHeaderLine(line: string): string[] {
  const [, name = "", value = ""] = HEADER_LINE.exec(line) ?? [];
  return ofHeader(name, value);
}

function ofWords(written: string[], flagsOnly = false): string[] {
  const words = written.flatMap((word) => /^([\w.-]+)=(.*)$/s.exec(word)?.slice(1) ?? [word]);
  return words.flatMap((flag, place) => {
    const [value = "", next = ""] = words.slice(place + 1, place + 3);
    if (value.startsWith("--") || flag.startsWith("--no-") || (flagsOnly && !flag.startsWith("-"))) return [];
    if (isSecretName(flag)) return [value];
    if (flag === "-u" || flag === "--user") return /^[\w.@-]+:(?!\/\/)(.{8,})$/.exec(value)?.slice(1) ?? [];
    if (!/^(-H|--([a-z]+-)?headers?)$/i.test(flag)) return [];
    const isAName = /^[\w-]+$/.test(value) && (flag !== "-H" || value.includes("-") || isSecretName(value));
    return isAName && !next.startsWith("-") ? ofHeader(value, next) : ofHeaderLine(value);
  });
}

function ofText(text: string, isServer: boolean): string[] {
  const found = [...text.matchAll(SETTING)]
    // A bare `key` more often names an entry, and `auth://` starts a URL.
    .filter(([, name = "", , , bare]) => isSecretName(name) && name.toLowerCase() !== "key" && !bare?.startsWith("//"))
    .map((setting) => setting.slice(2).join(""));
  if (!URL.canParse(text)) return found;
  const { password, searchParams, protocol, pathname, search } = new URL(text);
  found.push(password, percentDecoded(password));
  found.push(...[...searchParams].filter(([name]) => isSecretName(name)).map(([, value]) => value));
  // Some services give each account an address with its key in it.
  if (isServer && /^https?:$/.test(protocol) && LOOKS_RANDOM.test(pathname + search)) found.push(pathname + search);
  return found;
}

export class Masker {
  readonly #spellings: string[];

  constructor(secrets: Iterable<string>) {
    const spellings = [...secrets]
      .filter((secret) => secret.length >= MIN_CHARS && !/^bearer$/i.test(secret))
      .flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)]);
    this.#spellings = [...new Set(spellings)].sort((one, other) => other.length - one.length);
  }

  text(text: string): string {
    return this.#spellings.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
  }

  value<Value extends Json>(value: Value): Value;
  value(value: Json): Json {
    if (!this.#spellings.length) return value;
    if (typeof value === "string") return this.text(value);
    if (Array.isArray(value)) return value.map((item) => this.value(item));
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [this.text(name), this.value(item)]));
  }
}
