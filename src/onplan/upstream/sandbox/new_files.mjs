// Watches the granted folders for protected files that were not there at the start, and sets such a file aside.
// A path here is a latin1 string of its bytes, so that a name which is not UTF-8 is watched too.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";

// Node.js does not tell when the kernel's queue of 16,384 events overflows. So after a burst all is searched again.
const BURST = 4000;
const MAX_READ_ONLY_FOLDERS = 10_000;
const bytes = (file) => Buffer.from(file, "latin1");
const fromText = (text) => Buffer.from(text).toString("latin1");
export const toText = (file) => bytes(file).toString();
// Two turns of the event loop have a whole poll between them, which reads every event that the kernel has queued.
export const queuedEvents = () => nextTurn().then(nextTurn);
const isGone = (error) => error.code === "ENOENT" || error.code === "ENOTDIR";

function statusOf(file) {
  try {
    return fs.lstatSync(bytes(file), { bigint: true });
  } catch (error) {
    if (isGone(error)) return null;
    throw error;
  }
}

// A mount keeps a file's number from being used again. A link has no mount, so its time of change counts too.
function identity(file) {
  try {
    const status = statusOf(file);
    return status && `${status.dev}:${status.ino}:${status.isSymbolicLink() ? status.ctimeNs : ""}`;
  } catch {
    return null;
  }
}

function isAnotherUsers(file) {
  try {
    return fs.lstatSync(bytes(file)).uid !== process.getuid();
  } catch {
    return false;
  }
}

export class NewFiles {
  steering = new Set();
  secrets = new Set();
  // Why a writable folder has no watch, if one has none.
  failure = null;
  #names;
  #write;
  #read;
  #mounted;
  #links;
  #absent;
  #known = new Map();
  #watchers = new Map();
  #readOnlyFolders = 0;
  #pending = new Set();
  #events = 0;
  #onEvent;

  // `job` is made by `watch_job.py`. After `onEvent` is called, `update` has something to look at.
  constructor(job, onEvent) {
    this.#onEvent = onEvent;
    this.#names = Object.fromEntries(Object.entries(job.names).map(([kind, text]) => [kind, new RegExp(text, "is")]));
    [this.#write, this.#read] = [job.write.map(fromText), job.read.map(fromText)];
    const mounted = job.mounted.map(fromText).map((file) => [file, identity(file)]);
    this.#mounted = new Map(mounted.filter(([, id]) => id));
    this.#absent = new Set(mounted.filter(([, id]) => !id).map(([file]) => file));
    this.#links = new Set(job.links.map(fromText));
    this.suffix = job.suffix;
    for (const folder of new Set([...this.#mounted.keys()].map(path.dirname))) {
      if (!this.#isWritable(folder)) fs.watch(bytes(folder), onEvent).on("error", () => {});
    }
    this.#search([...this.#write, ...this.#read]);
    for (const file of [...this.steering, ...this.secrets]) this.#known.set(file, identity(file));
    this.steering.clear();
    this.secrets.clear();
  }

  get hasWritableFolder() {
    return this.#write.length > 0;
  }

  // The protected names that no longer mean the file which is mounted. Only a program outside can bring that about.
  replaced() {
    return [...this.#mounted].filter(([file, id]) => identity(file) !== id).map(([file]) => file);
  }

  // Looks at what the events named, and adds to `steering` and `secrets`.
  update() {
    const [files, isBurst] = [this.#pending, this.#events >= BURST];
    [this.#pending, this.#events] = [new Set(), 0];
    this.#search(isBurst ? [...this.#write, ...this.#read] : [...files].filter((file) => this.#look(file)));
  }

  // The last update, once the server has ended. A granted folder that it made unreadable is opened and searched.
  async finish() {
    await queuedEvents();
    this.update();
    const closed = this.#write.filter((root) => this.steering.delete(root));
    for (const root of closed) this.#open(root);
    this.#search(closed);
  }

  // Whether the server could have put the file there. One that was set aside is mounted, so only the user moves it back.
  couldBeTheServers(file) {
    return this.#isWritable(file) && ![...this.#mounted.values()].includes(identity(file));
  }

  // Renames each of the files that is still there. Gives its path, and its new path or the error's code.
  *setAside(files) {
    for (let file of files) {
      const suffix = this.suffix + randomBytes(4).toString("hex");
      try {
        while (this.#is("steering", file + suffix) && !this.#write.includes(path.dirname(file))) file = path.dirname(file);
        const folder = path.dirname(file);
        this.#open(folder);
        // A link on the way could lead out of the writable folders.
        if (fs.realpathSync.native(bytes(folder), "latin1") !== folder) continue;
        const to = path.join(folder, path.basename(file).slice(0, 200) + suffix);
        fs.renameSync(bytes(file), bytes(to));
        yield { path: toText(file), to: toText(to) };
      } catch (error) {
        if (!isGone(error)) yield { path: toText(file), error: error.code };
      }
    }
  }

  // Gives back the owner's permissions on the way to a folder, which the server may have taken away.
  #open(folder) {
    if (!this.#write.includes(folder)) this.#open(path.dirname(folder));
    const status = fs.lstatSync(bytes(folder));
    const isClosed = status.isDirectory() && status.uid === process.getuid() && (status.mode & 0o700) !== 0o700;
    if (isClosed) fs.chmodSync(bytes(folder), status.mode | 0o700);
  }

  #is(kind, file) {
    return this.#names[kind].test(toText(file));
  }

  #isWritable(file) {
    return this.#write.some((root) => file === root || file.startsWith(`${root}/`));
  }

  // Notes the file if it is new and protected. True if it is a folder to search.
  #look(file, entry) {
    if (this.#mounted.has(file)) return false;
    try {
      entry ??= statusOf(file);
    } catch {
      return this.#cannotSee(file);
    }
    if (!entry?.isDirectory()) this.#forget(file);
    if (!entry) return false;
    const kind = this.#kindOf(file, entry);
    if (!kind) return entry.isDirectory() && !this.#is("skipped", file);
    if (this.#known.get(file) !== identity(file)) this[kind].add(file);
    return false;
  }

  #kindOf(file, entry) {
    const isWritable = this.#isWritable(file);
    const isFolder = entry.isDirectory();
    const leadsToSteering = entry.isSymbolicLink() && this.#is("above", file);
    const isSteering = this.#is("steering", file) || (!isFolder && this.#is("steeringFile", file)) || leadsToSteering;
    const isSecret = !isFolder && this.#is("secret", file) && !this.#is("notSecret", file);
    const isNamed = this.#absent.has(file) || this.#links.has(file);
    if (!(isSteering || isSecret || isNamed) || this.#is("exempt", file)) return null;
    return isWritable && (isSteering || isNamed) ? "steering" : isSecret ? "secrets" : null;
  }

  // What cannot be looked into may hold a steering file, unless another user owns it.
  #cannotSee(file) {
    if (this.#isWritable(file) && !this.#known.has(file) && !isAnotherUsers(file)) this.steering.add(file);
    return false;
  }

  // Ends the watches of a folder that has gone, and of those that were in it.
  #forget(folder) {
    const watched = this.#watchers.get(folder);
    if (!watched) return;
    this.#watchers.delete(folder);
    this.#watchers.get(path.dirname(folder))?.inner.delete(folder);
    for (const each of watched.inner) this.#forget(each);
    this.#close(watched.watcher);
  }

  // Its queued events must still count towards a burst, and so must the one that closing it queues.
  async #close(watcher) {
    await queuedEvents();
    watcher.close();
    this.#events++;
    this.#onEvent();
  }

  // Each folder is watched before it is listed, so that no file falls between the two.
  #search(folders) {
    for (const folder of folders) {
      const isWritable = this.#isWritable(folder);
      if (!isWritable && !this.#watchers.has(folder) && ++this.#readOnlyFolders > MAX_READ_ONLY_FOLDERS) continue;
      try {
        this.#watch(folder, isWritable);
        for (const entry of fs.readdirSync(bytes(folder), { withFileTypes: true, encoding: "latin1" })) {
          const file = `${folder}/${entry.name}`;
          if (this.#look(file, entry)) folders.push(file);
        }
      } catch (error) {
        if (!isGone(error)) this.#cannotSee(folder);
      }
    }
  }

  #watch(folder, isWritable) {
    const before = this.#watchers.get(folder);
    try {
      const watcher = fs.watch(bytes(folder), { encoding: "latin1" }, (kind, name) => {
        this.#events++;
        if (kind === "rename" && this.#events < BURST) this.#pending.add(`${folder}/${name}`);
        this.#onEvent();
      });
      const id = identity(folder);
      this.#watchers.set(folder, { watcher: watcher.on("error", () => {}), id, inner: before?.inner ?? new Set() });
      this.#watchers.get(path.dirname(folder))?.inner.add(folder);
      // Two watchers of one folder share the kernel's watch, so no event is lost or queued here.
      if (before?.id === id) before.watcher.close();
      else if (before) this.#close(before.watcher);
    } catch (error) {
      if (error.code !== "ENOSPC" && error.code !== "EMFILE") throw error;
      if (isWritable) this.failure ??= toText(folder);
    }
  }
}
