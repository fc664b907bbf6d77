// Keeps the state of a stream that has no checkpoint from cleaners of temporary files. The driver holds each file open,
// so its contents outlast its name, and writes it again if the name has gone.
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FiresteelError } from '../../common/errors.js';
import { copyFully, withFile } from '../../common/files.js';

/** The rest of the program needs descriptors too. */
const MAX_OPEN_FILES = 2000;
/** An empty file that is older than the rest. While it is there, no cleaner has been. */
const MARKER = 'marker';

export class KeptFiles {
  /** The descriptor of each file that the state needs, as far as there is room. */
  private readonly files: Map<string, number | undefined> = new Map();
  private openCount = 0;

  constructor(private readonly folder: string) {
    this.mend();
  }

  /** Holds the files that are `live`, and lets the others go. If one of them has gone already, it throws and lets none go. */
  keep(live: Set<string>): void {
    for (const name of live) if (this.files.get(name) === undefined) this.hold(name);
    for (const name of this.files.keys()) if (!live.has(name)) this.release(name);
  }

  private hold(name: string): void {
    const fd = this.openCount < MAX_OPEN_FILES ? openSync(join(this.folder, name), 'r') : undefined;
    this.files.set(name, fd);
    if (fd !== undefined) this.openCount++;
  }

  private release(name: string): void {
    const fd = this.files.get(name);
    this.files.delete(name);
    if (fd === undefined) return;
    closeSync(fd);
    this.openCount--;
  }

  /** Puts back the folder and its files. Returns whether anything had been removed. */
  mend(): boolean {
    if (!existsSync(this.folder)) mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const present = new Set(readdirSync(this.folder));
    const missing = [...this.files.keys()].filter((name) => !present.has(name));
    if (!present.has(MARKER)) writeFileSync(join(this.folder, MARKER), '');
    for (const name of missing) this.restore(name);
    return missing.length > 0 || !present.has(MARKER);
  }

  private restore(name: string): void {
    const [path, kept] = [join(this.folder, name), this.files.get(name)];
    if (kept === undefined) {
      const remedy = 'Give the StreamingContext a checkpointDir, or the Context a localDir that nothing cleans.';
      throw new FiresteelError('BAD_INPUT', `Something has removed ${path}, which had state of the stream. ${remedy}`);
    }
    withFile(path, 'wx', (fd) => copyFully(kept, fd));
    this.release(name);
    this.hold(name);
  }

  close(): void {
    this.keep(new Set());
  }
}
