import { createRequire } from 'node:module';

type Lz4 = typeof import('lz4-napi');

const require = createRequire(import.meta.url);

/** A native addon, which is loaded on first use. */
export function lz4(): Lz4 {
  return require('lz4-napi');
}
