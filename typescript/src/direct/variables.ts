/** `${VAR}` in config values, and the variables that a server's process inherits. */

import { homedir } from "node:os";
import { basename, dirname } from "node:path";
import { INHERITED_ADDRESSES, INHERITED_VARIABLES } from "../generated/constants.js";
import { isObject, type Json } from "../json.js";
import { Problem } from "./config-file.js";
import { isSecretName } from "./secrets.js";

const REFERENCE = /\$(\$?)\{(?:(env|input):)?([A-Za-z_][\w-]*)(?::-([^{}]*))?\}/g;

export class Variables {
  /** The values of secret variables that have been used. */
  readonly secrets = new Set<string>();
  readonly known: ReadonlyMap<string, string | undefined>;

  /** `fallbacks` count where the environment does not set a variable. */
  constructor(folder: string, fallbacks: Record<string, string>) {
    const workspaceFolder = [".vscode", ".cursor"].includes(basename(folder)) ? dirname(folder) : folder;
    const builtIn = { userHome: homedir(), workspaceFolder, hostFolder: process.cwd() };
    this.known = new Map(Object.entries({ ...builtIn, ...fallbacks, ...process.env }));
  }

  /** A reference to a variable that only the server's `own` environment sets is left for the server to fill in. */
  expand(value: Json, key: string, own: Record<string, string> = {}): Json {
    if (Array.isArray(value)) return value.map((item) => this.expand(item, key, own));
    if (isObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, item]) => [name, this.expand(item, `${key}.${name}`)]),
      );
    }
    if (typeof value !== "string") return value;
    return value.replace(REFERENCE, (whole, escaped: string, scope: string, name: string, fallback?: string) => {
      if (escaped) return whole.slice(1);
      if (scope === "input") throw new Problem(key, `only VS Code knows ${whole}. Use a variable, as \${NAME}.`);
      const found = this.known.get(name);
      if (!found && !scope && !fallback && Object.hasOwn(own, name) && own[name]) return whole;
      if (!found && fallback !== undefined) return fallback;
      if (found === undefined) {
        throw new Problem(key, `the variable ${name} is not set. Set it, or write \${${name}:-default}.`);
      }
      // A value that was kept out of the file and is put into a URL is taken for a secret.
      if (isSecretName(name) || (key.endsWith(".url") && /^[^.]{16,}$/.test(found))) this.secrets.add(found);
      return found;
    });
  }
}

export function inheritedEnvironment(): Record<string, string> {
  const names: readonly string[] = INHERITED_VARIABLES;
  const addresses: readonly string[] = INHERITED_ADDRESSES;
  const kept = Object.entries(process.env).filter(([name, value = ""]) =>
    addresses.includes(name.toUpperCase())
      ? !/[@?]/.test(value.replace(/^ssh:\/\/[\w.-]+@/, "")) // a user or a query may hold a credential
      : names.includes(name) || name.startsWith("LC_"),
  );
  // With a fixed seed, a Python server's definitions are the same at each start.
  return { ...(Object.fromEntries(kept) as Record<string, string>), PYTHONHASHSEED: "0" };
}
