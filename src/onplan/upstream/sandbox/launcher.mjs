// Runs one server in sandbox-runtime. The engine's own command does not tell of refused connections, so this calls its
// library. It starts in a folder of its own, reads its job from the socket there, and sends events back as JSON lines.
// Each later line asks for a check, which is answered once all that the server did before it has been dealt with.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import readline from "node:readline";
import { pathToFileURL } from "node:url";
import { NewFiles, queuedEvents, toText } from "./new_files.mjs";
import { Processes } from "./processes.mjs";

const MAX_UNSENT_BYTES = 64 * 1024;
const MAX_FILES_TOLD = 20;
const SAMPLE_MS = 250;
const folder = process.cwd();
const onplan = net.connect("control").on("error", () => {});
const lines = readline.createInterface({ input: onplan }).on("error", () => {});
const processes = new Processes();
let engine, server, files;
let isEnding = false;
let hasEvents = false;
// The server's processes as they rested at a moment up to which every change in its folders has been looked at.
let resting = null;

function tell(event, detail = {}) {
  const mayDrop = event === "refused" || event === "direct";
  if (!mayDrop || onplan.writableLength < MAX_UNSENT_BYTES) onplan.write(`${JSON.stringify([event, detail])}\n`);
}

function onFileEvent() {
  if (!hasEvents) setImmediate(checkFiles);
  hasEvents = true;
}

// A mount protects one file, and not its name. So the server is stopped when a protected name comes to mean another
// file, and its next start protects that one. Linux does not tell who made a file, but a server that rested did not.
function checkFiles() {
  if (isEnding || !server || !hasEvents) return;
  hasEvents = false;
  files.update();
  const replaced = files.replaced();
  if (!(replaced.length || files.steering.size || files.secrets.size || files.failure)) return;
  const hasRested = resting !== null && resting === processes.restingState();
  // A secret that the server may have made is hidden from its next start.
  for (const file of files.secrets) if (!hasRested && files.couldBeTheServers(file)) files.secrets.delete(file);
  if (replaced.length || files.steering.size || files.secrets.size || files.failure) end(1, hasRested);
}

function checkConnections() {
  const failures = processes.newFailures();
  if (failures) tell("direct", failures);
}

async function sample() {
  const state = files.hasWritableFolder ? processes.restingState() : null;
  await queuedEvents();
  checkFiles();
  checkConnections();
  resting = state;
}

async function answerCheck() {
  await queuedEvents();
  if (files) checkFiles();
  checkConnections();
  if (!isEnding) tell("checked");
}

// Runs when no process of the server is left to move a file.
async function settleFiles(hasRested) {
  await files.finish();
  const suspects = new Set([...files.steering].filter((file) => !hasRested && files.couldBeTheServers(file)));
  const moved = [...files.setAside(suspects)];
  for (const each of moved.slice(0, MAX_FILES_TOLD)) tell(each.to ? "set_aside" : "stuck", each);
  if (moved.length > MAX_FILES_TOLD) tell("more_set_aside", { count: moved.length - MAX_FILES_TOLD });
  const added = [...files.steering, ...files.secrets].filter((file) => !suspects.has(file));
  for (const file of added.slice(0, MAX_FILES_TOLD)) tell("added", { path: toText(file) });
  for (const file of files.replaced().slice(0, MAX_FILES_TOLD)) tell("replaced", { path: toText(file) });
  if (files.failure) tell("unwatched", { path: files.failure });
}

async function run() {
  const job = JSON.parse((await once(lines, "line"))[0]);
  lines.on("line", answerCheck);
  engine = (await import(pathToFileURL(path.join(job.package, "dist/index.js")))).SandboxManager;
  // On macOS the engine reads Seatbelt's refusals from the system's log.
  await engine.initialize(job.settings, undefined, process.platform === "darwin");
  // The engine only warns if it cannot block unix sockets.
  const { warnings } = engine.checkDependencies();
  if (warnings.length) throw new Error(warnings.join("; "));
  const refusals = engine.getSandboxViolationStore();
  let told = 0;
  refusals.subscribe((all) => {
    const count = refusals.getTotalCount() - told;
    told += count;
    for (const { line } of count ? all.slice(-count) : []) {
      if (line.startsWith("deny network-outbound")) tell("refused", { line: line.slice(0, 1000) });
      else if (/ network-outbound [^/"]/.test(line)) tell("direct", { unrouted: 1 });
    }
  });
  const { filesystem } = job.settings;
  const sockets = [engine.getLinuxHttpSocketPath(), engine.getLinuxSocksSocketPath()].filter(Boolean);
  files = job.watch && new NewFiles(job.watch, onFileEvent);
  if (files?.failure) return 1;
  const command = await engine.wrapWithSandbox('eval "$ONPLAN_START"', "bash", {
    filesystem: { ...filesystem, allowRead: [...filesystem.allowRead, ...new Set(sockets)] },
  });
  if (isEnding) return 1;
  const env = { PATH: process.env.PATH, ONPLAN_START: job.start, ONPLAN_BUBBLEWRAP: job.bubblewrap };
  server = spawn("/bin/sh", ["-c", `exec ${command}`], { stdio: "inherit", env });
  const exit = once(server, "exit");
  if (files) {
    await processes.find(server.pid);
    checkFiles();
    setInterval(sample, SAMPLE_MS);
  }
  return (await exit)[0] ?? 1;
}

async function end(status, hasRested = !server) {
  if (isEnding) return;
  isEnding = true;
  processes.kill();
  server?.kill("SIGKILL");
  await processes.ended();
  if (files) await settleFiles(hasRested);
  checkConnections();
  setTimeout(() => process.exit(status), 500);
  await engine?.reset().catch(() => {});
  onplan.write("", () => process.exit(status));
}

process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
process.on("SIGTERM", () => end(1));
run().then(end, (error) => {
  console.error(`The sandbox could not be applied: ${error.message}`);
  end(1);
});
