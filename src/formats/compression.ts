// The compressors that Parquet and Arrow share.
import { bufferOf } from '../codec/bytes.js';

export type Compress = (bytes: Uint8Array) => Uint8Array;

let zstd: Promise<Compress> | undefined;

/** Node 20 has no Zstandard of its own. */
export function loadZstd(): Promise<Compress> {
  zstd ??= import('@bokuweb/zstd-wasm').then(async ({ init, compress }) => {
    await init();
    return (bytes) => compress(bufferOf(bytes));
  });
  return zstd;
}
