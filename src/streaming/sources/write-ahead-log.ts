// Rows that have been received, in segments of the checkpoint folder. A batch's input is some segments, each of which is
// frames as in `log-frames.ts`, of rows as `codec/value-writer.ts` encodes them, with names for their classes.
//
// A local segment is added to as rows come, under a name that ends in `.open`. A crash may cut that one short. When it
// is sealed, its name ends in its size instead, so that any loss shows. Other stores cannot append, so there it is
// written only then. The names of version 1 have neither ending.
import { randomBytes } from 'node:crypto';
import { closeSync, openSync, renameSync } from 'node:fs';
import { SLACK } from '../../codec/bytes.js';
import { describeType, Refusal } from '../../codec/refusal.js';
import { ValueReader } from '../../codec/value-reader.js';
import { ValueWriter } from '../../codec/value-writer.js';
import { FiresteelError } from '../../common/errors.js';
import { writeFully } from '../../common/files.js';
import { childOf, isRemote, nameOf } from '../../stores/paths.js';
import { type Entry, joined, removeFile, type Store, writeWhole } from '../../stores/store.js';
import { damagedFile, flush } from '../checkpoint/data-folder.js';
import type { Class } from '../graph.js';
import { type Frames, framesIn, HEADER_BYTES, versionOneFramesIn, writeHeader } from './log-frames.js';

const OPEN = '.open';

export class WriteAheadLog {
  private readonly values: ValueWriter;
  /** The segments that this run has sealed, until they are removed. */
  private readonly sealed: Map<string, Uint8Array> = new Map();
  private open: { stem: string; size: number; fd?: number } | undefined;
  private nextNumber = 0;

  /** Without a `folder`, it keeps rows only in memory. */
  constructor(
    private readonly store: Store,
    private readonly folder: string | undefined,
    private readonly classes: Class[],
  ) {
    const nameOfInstance = (instance: object, prototype: object): string => {
      const type = classes.find((known) => known.prototype === prototype);
      if (type !== undefined) return type.name;
      throw new Refusal(
        describeType(instance),
        "Map it to plain data, or name its class in the StreamingContext's `classes`.",
      );
    };
    this.values = new ValueWriter({ nameOf: nameOfInstance });
  }

  /** The size of the open segment. */
  get sizeBytes(): number {
    return this.values.out.length;
  }

  private pathOf(name: string): string {
    return childOf(this.folder as string, name);
  }

  /** The segments that earlier runs have left, in order. */
  async recover(): Promise<string[]> {
    if (this.folder === undefined) return [];
    if (this.store.kind === 'folders') await this.store.mkdir(this.folder);
    const entries: Entry[] = await this.store.list(this.folder, (name) => /^\d{15}-/.test(name));
    const names = entries.map(({ path }) => nameOf(path)).sort();
    this.nextNumber = Number.parseInt(names.at(-1) ?? '-1', 10) + 1;
    for (const [i, name] of names.entries()) if (name.endsWith(OPEN)) names[i] = await this.sealTorn(name);
    return names;
  }

  /** Seals a segment that a crash left open, at the end of its last whole frame. */
  private async sealTorn(name: string): Promise<string> {
    const frames = framesIn(await this.bytesOf(name));
    if (frames === undefined) throw damagedFile(this.pathOf(name));
    const sealed = `${name.slice(0, -OPEN.length)}.${frames.at(-1)?.[1] ?? 0}`;
    if (this.store.kind === 'folders') await this.store.rename(this.pathOf(name), this.pathOf(sealed));
    for (const path of [this.pathOf(sealed), this.folder as string]) flush(path);
    return sealed;
  }

  append(rows: unknown[]): void {
    const { out } = this.values;
    const start = out.skip(HEADER_BYTES);
    try {
      for (const row of rows) this.values.write(row);
    } catch (error) {
      out.length = start;
      throw error;
    }
    const frame = out.bytes.subarray(start, out.length);
    writeHeader(frame);
    this.open ??= { stem: `${String(this.nextNumber++).padStart(15, '0')}-${randomBytes(4).toString('hex')}`, size: 0 };
    if (this.folder !== undefined && !isRemote(this.folder)) {
      this.open.fd ??= openSync(this.pathOf(this.open.stem + OPEN), 'wx');
      writeFully(this.open.fd, frame);
    }
    this.open.size += frame.length;
  }

  /** Ends the open segment, if there is one, and gives its name. */
  async seal(): Promise<string[]> {
    const { open, folder, store } = this;
    if (open === undefined) return [];
    const [name, bytes] = [`${open.stem}.${open.size}`, this.values.out.take()];
    this.open = undefined;
    this.sealed.set(name, bytes);
    if (open.fd !== undefined) {
      closeSync(open.fd);
      // The name may promise the size only once the bytes are on the disk.
      flush(this.pathOf(open.stem + OPEN));
      renameSync(this.pathOf(open.stem + OPEN), this.pathOf(name));
      flush(folder as string);
    } else if (folder !== undefined) await writeWhole(store, this.pathOf(name), bytes);
    return [name];
  }

  private async bytesOf(name: string): Promise<Buffer> {
    const entry = await this.store.stat(this.pathOf(name));
    if (entry === undefined) throw damagedFile(this.pathOf(name), 'is missing');
    return joined(this.store.read(entry, 0, entry.size));
  }

  private framesOf(name: string, bytes: Buffer): Frames {
    const [, size] = name.split('.');
    const frames = size === undefined ? versionOneFramesIn(bytes) : framesIn(bytes.subarray(0, Number(size)));
    if (frames !== undefined && (size === undefined || (frames.at(-1)?.[1] ?? 0) === Number(size))) return frames;
    throw damagedFile(this.pathOf(name), bytes.length < Number(size) ? 'has been cut short' : 'is damaged');
  }

  async rowsOf(name: string): Promise<unknown[]> {
    const stored = this.sealed.get(name) ?? (await this.bytesOf(name));
    const bytes = Buffer.concat([stored], stored.length + SLACK);
    const find = (wanted: unknown): object => {
      const type = this.classes.find((known) => known.name === wanted);
      if (type !== undefined) return type;
      throw new FiresteelError(
        'BAD_INPUT',
        `Received rows have the class ${wanted}. Give the StreamingContext { classes: [${wanted}] }.`,
      );
    };
    const [values, rows] = [new ValueReader({ find }), [] as unknown[]];
    const input = values.input.reset(bytes, stored.length);
    for (const [start, end] of this.framesOf(name, bytes.subarray(0, stored.length)))
      for (input.position = start; input.position < end; ) rows.push(values.read());
    return rows;
  }

  async remove(names: string[]): Promise<void> {
    const { store } = this;
    for (const name of names) this.sealed.delete(name);
    for (const path of this.folder === undefined ? [] : names.map((name) => this.pathOf(name)))
      await removeFile(store, path);
    if (this.folder !== undefined && names.length > 0) flush(this.folder);
  }
}
