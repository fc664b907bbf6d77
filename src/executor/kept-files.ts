// The scratch files that services need whenever one of their threads or tasks starts, which can be weeks after the files
// were written. Each is held open, so it can be put back after a cleaner of temporary files has removed it.
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { copyFully } from '../common/files.js';

function copyFrom(source: number, path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Executors on one machine share the files of `addFile`, and must not see each other's half-made copies.
  const staged = `${path}.${process.pid}.part`;
  const target = openSync(staged, 'w', fstatSync(source).mode);
  try {
    copyFully(source, target);
  } finally {
    closeSync(target);
  }
  renameSync(staged, path);
}

export class KeptFiles {
  private readonly descriptors: Map<string, number> = new Map();

  /** It does nothing for a folder, or a file that has gone. */
  keep(path: string): void {
    if (!this.descriptors.has(path) && statSync(path, { throwIfNoEntry: false })?.isFile())
      this.descriptors.set(path, openSync(path, 'r'));
  }

  restore(): void {
    for (const [path, descriptor] of this.descriptors) if (!existsSync(path)) copyFrom(descriptor, path);
  }

  release(path: string): void {
    const descriptor = this.descriptors.get(path);
    if (descriptor !== undefined) closeSync(descriptor);
    this.descriptors.delete(path);
  }
}
