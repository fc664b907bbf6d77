// Where the user's program lives. That is the engine's own global scope and module registry, except under jest, which
// runs each test file in a `node:vm` context with a registry of its own, while the engine stays outside.
import { createRequire } from 'node:module';

export interface Realm {
  global: typeof globalThis;
  createRequire: (path: string) => NodeJS.Require;
}

export const realm: Realm = { global: globalThis, createRequire };
