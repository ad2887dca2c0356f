/** RFC 9162 Merkle trees over SHA-256. Hashes are lower-case hex. */

import { createHash } from "node:crypto";

export function leafHash(leaf: string): string {
  return createHash("sha256").update("\x00").update(leaf).digest("hex");
}

function nodeHash(left: string, right: string): string {
  return createHash("sha256").update(`01${left}${right}`, "hex").digest("hex");
}

export class Tree {
  readonly root: string;
  readonly #levels: string[][] = [];

  constructor(leaves: readonly string[]) {
    let level = leaves.map(leafHash);
    while (level.length > 1) {
      this.#levels.push(level);
      level = level.flatMap((left, index, nodes) => {
        const right = nodes[index + 1];
        return index % 2 ? [] : right ? nodeHash(left, right) : left;
      });
    }
    this.root = level[0] ?? createHash("sha256").digest("hex");
  }

  inclusionProof(index: number): string[] {
    return this.#levels.flatMap((level, height) => level[(index >> height) ^ 1] ?? []);
  }
}

/** RFC 9162, section 2.1.3.2. */
export function provesInclusion(leaf: string, index: number, size: number, proof: string[], root: string): boolean {
  if (!Number.isInteger(index) || index < 0 || index >= size) return false;
  let node = leafHash(leaf);
  let used = 0;
  for (let place = index, last = size - 1; last > 0; place >>= 1, last >>= 1) {
    if (place % 2 === 0 && place === last) continue; // a last node with no sibling moves up as it is
    const sibling = proof[used++];
    if (typeof sibling !== "string" || !/^[0-9a-f]{64}$/.test(sibling)) return false;
    node = place % 2 ? nodeHash(sibling, node) : nodeHash(node, sibling);
  }
  return used === proof.length && node === root;
}
