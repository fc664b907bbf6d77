import { createRequire } from 'node:module';

type Lz4 = typeof import('lz4-napi');

const require = createRequire(import.meta.url);

/** A native addon, which is loaded on first use. */
export function lz4(): Lz4 {
  return require('lz4-napi');
}

/** A bare block, which expands to at most `maxLength`. lz4-napi wants that length before it. */
export function expandLz4Block(bytes: Uint8Array, maxLength: number): Buffer {
  return lz4().uncompressSync(Buffer.concat([new Uint8Array(Uint32Array.of(maxLength).buffer), bytes]));
}

let isLoadable: boolean | undefined;

/** An engine that was sent by a driver on another platform has the wrong build of it. */
export function hasLz4(): boolean {
  try {
    isLoadable ??= lz4() !== undefined;
  } catch {
    isLoadable = false;
  }
  return isLoadable;
}
