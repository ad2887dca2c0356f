const given = new Set<string>();

/** Emits a process warning of the type `OnplanWarning`, once for each text. */
export function warn(text: string): void {
  if (given.has(text)) return;
  if (given.size >= 1000) given.clear();
  given.add(text);
  process.emitWarning(text, "OnplanWarning");
}
