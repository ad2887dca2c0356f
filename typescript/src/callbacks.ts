/** The program's answers to what servers ask during its calls. */

import { pathToFileURL } from "node:url";
import { ConfigError } from "./errors.js";
import { MAX_MESSAGE_BYTES } from "./generated/constants.js";
import { BadJson, isObject, type JsonObject, snapshot } from "./json.js";

/** Gets the server's name and the MCP request's parameters, and returns the MCP result. */
export type Callback = (server: string, params: JsonObject) => object | Promise<object>;

export interface CallbackOptions {
  sampling?: Callback | undefined;
  elicitation?: Callback | undefined;
  /** Folders, or a callback. */
  roots?: readonly (string | URL)[] | Callback | undefined;
}

export class Callbacks {
  /** The MCP client capabilities: one for each callback that is given. */
  readonly capabilities: Record<string, JsonObject> = {};
  /** The URIs of the roots, if they are a fixed list. */
  readonly roots: string[] | undefined;
  readonly #byMethod = new Map<string, Callback>();

  constructor({ sampling, elicitation, roots }: CallbackOptions) {
    const uris = roots == null || typeof roots === "function" ? undefined : urisOf(roots);
    this.roots = uris;
    this.#add("sampling", "sampling/createMessage", sampling);
    this.#add("elicitation", "elicitation/create", elicitation);
    this.#add("roots", "roots/list", uris ? () => ({ roots: uris.map((uri) => ({ uri })) }) : roots);
  }

  async ask(server: string, method: string, params: JsonObject): Promise<JsonObject> {
    const callback = this.#byMethod.get(method);
    if (!callback) throw new ConfigError(`This client has no callback for ${method}.`);
    const answer = snapshot(await callback(server, params), MAX_MESSAGE_BYTES);
    if (!isObject(answer)) throw new BadJson("a callback must return an object");
    return answer;
  }

  #add(name: string, method: string, callback: unknown): void {
    if (callback == null) return;
    if (typeof callback !== "function") {
      throw new ConfigError(`\`${name}\` takes a function of (server, params) that returns the result.`);
    }
    this.capabilities[name] = {};
    this.#byMethod.set(method, callback as Callback);
  }
}

function urisOf(folders: unknown): string[] {
  if (!Array.isArray(folders) || !folders.every((folder) => typeof folder === "string" || folder instanceof URL)) {
    throw new ConfigError("`roots` takes an array of folders, or a function of (server, params).");
  }
  return folders.map(String).map((folder) => (folder.includes("://") ? folder : pathToFileURL(folder).href));
}
