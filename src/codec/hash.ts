// Hashing and comparing ranges of bytes, a word at a time. Every range needs `SLACK` readable bytes after it.

export type Hash = (view: DataView, start: number, end: number) => number;

/** A signed 32-bit hash. It has no seed, so it is the same in every process. */
export function hashBytes(view: DataView, start: number, end: number): number {
  let hash = end - start;
  for (let at = start; at < end; at += 4) {
    hash = Math.imul(hash ^ wordAt(view, at, end), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  hash = Math.imul(hash, 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/** The four bytes at `at`, most significant first, with zeros in place of those at or past `end`. */
export function wordAt(view: DataView, at: number, end: number): number {
  const left = end - at;
  if (left >= 4) return view.getInt32(at);
  return left > 0 ? view.getInt32(at) & ~(-1 >>> (left * 8)) : 0;
}

/** Orders two encoded keys. No key is a prefix of another, so only equal keys compare as 0. */
export function compareBytes(
  a: DataView,
  aStart: number,
  aEnd: number,
  b: DataView,
  bStart: number,
  bEnd: number,
): number {
  const size = Math.min(aEnd - aStart, bEnd - bStart);
  for (let i = 0; i < size; i += 4) {
    const left = wordAt(a, aStart + i, aStart + size);
    const right = wordAt(b, bStart + i, bStart + size);
    if (left !== right) return left >>> 0 < right >>> 0 ? -1 : 1;
  }
  return 0;
}
