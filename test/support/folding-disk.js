// A stand-in for a disk that ignores case and how accents are encoded, and keeps the spelling that came first, as APFS does.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, sep } from 'node:path';
import { onTestFinished, vi } from 'vitest';

const CALLS = ['statSync', 'lstatSync', 'mkdirSync', 'readdirSync', 'openSync', 'renameSync', 'rmdirSync'];
const fold = (name) => name.normalize('NFD').toLowerCase();

/** For the running test, this process sees what is under `dir` in that way. The driver does all of a commit. */
export function foldNamesUnder(dir) {
  const { existsSync, readdirSync, statSync } = fs;
  const step = (parent, name) => {
    const names = existsSync(parent) && statSync(parent).isDirectory() ? readdirSync(parent) : [];
    return join(parent, names.find((own) => fold(own) === fold(name)) ?? name);
  };
  const stored = (path) =>
    typeof path === 'string' && path.startsWith(dir + sep)
      ? path
          .slice(dir.length + 1)
          .split(sep)
          .reduce(step, dir)
      : path;
  const spies = CALLS.map((name) => {
    const original = fs[name];
    return vi.spyOn(fs, name).mockImplementation((...args) => original(...args.map(stored)));
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  });
}
