import { createRequire } from 'node:module';

type Lz4 = typeof import('lz4-napi');

const require = createRequire(import.meta.url);

/** Loaded on first use, because executors on one machine never need it. */
export function lz4(): Lz4 {
  return require('lz4-napi');
}
