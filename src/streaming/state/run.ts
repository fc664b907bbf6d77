// A run is a file of entries in the order of their keys. Both are bytes, held as Latin-1 strings. An empty value is a removal.
//
//   file    "FSSTATE1", blocks, index, i32 length of the index, i32 CRC-32 of it
//   block   key, value, key, value… each a string as `codec/bytes.ts` writes it
//   index   the last key, then for each block its first key, its length and its i32 CRC-32
import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { ByteReader, ByteWriter } from '../../codec/bytes.js';
import { KB, MB } from '../../common/text.js';
import { type NewFile, newFile } from '../../io/new-file.js';
import { OpenFile } from '../../io/open-file.js';
import type { TaskEnv } from '../../kernels/task-env.js';
import { childOf } from '../../stores/paths.js';
import { type DataFile, type DataPlace, damagedFile, inputOf, newDataName } from '../checkpoint/data-folder.js';

const MAGIC = Buffer.from('FSSTATE1');
const TAIL_BYTES = 8;
/** Finding one key reads and scans one block of each run. */
const BLOCK_BYTES = 4 * KB;
const WRITE_BYTES = 256 * KB;
/** A remote run is fetched in pieces of this size. */
const PAGE_BYTES = MB;

export interface RunFile extends DataFile {
  entries: number;
}

interface Index {
  lastKey: string;
  firstKeys: string[];
  /** Where each block starts, and the last ends. */
  offsets: number[];
  checksums: number[];
}

// Runs never change, so each thread keeps these from task to task.
const indexes: LRUCache<string, Index> = new LRUCache({ max: 1000, maxSize: 16 * MB });
const pages: LRUCache<string, Buffer> = new LRUCache({ maxSize: 32 * MB, sizeCalculation: (page) => page.length + KB });

export class RunWriter {
  private readonly name: string = newDataName('state');
  private readonly out: ByteWriter = new ByteWriter(2 * BLOCK_BYTES);
  private readonly index: ByteWriter = new ByteWriter();
  private file: NewFile | undefined;
  private blockStart: number = MAGIC.length;
  private size = 0;
  private entries = 0;
  private lastKey = '';

  constructor(
    private readonly task: TaskEnv,
    private readonly place: DataPlace,
  ) {
    this.out.raw(MAGIC);
  }

  add(key: string, value: string): void {
    const { out } = this;
    if (out.length === this.blockStart) this.index.string(key);
    out.string(key);
    out.string(value);
    this.entries++;
    this.lastKey = key;
    if (out.length - this.blockStart >= BLOCK_BYTES) this.endBlock();
  }

  private endBlock(): void {
    const { out, index } = this;
    index.count(out.length - this.blockStart);
    index.int32(crc32(out.bytes.subarray(this.blockStart, out.length)));
    if (out.length >= WRITE_BYTES) this.write();
    this.blockStart = out.length;
  }

  private write(): NewFile {
    if (this.file === undefined) {
      this.file = newFile(childOf(this.place.path, this.name), this.task.streams, { ...this.place, isPublished: true });
      this.task.onEnd(this.file.close);
    }
    this.file.write(this.out.written());
    this.size += this.out.length;
    this.out.length = 0;
    return this.file;
  }

  /** An empty run has no file. */
  finish(): RunFile[] {
    const { out, name, entries } = this;
    if (entries === 0) return [];
    if (out.length > this.blockStart) this.endBlock();
    const start = out.length;
    out.string(this.lastKey);
    out.raw(this.index.written());
    const index = out.bytes.subarray(start, out.length);
    const [length, checksum] = [index.length, crc32(index)];
    out.int32(length);
    out.int32(checksum);
    this.write().finish();
    return [{ name, size: this.size, entries }];
  }
}

/** Entries in order. `key` is undefined at the end. */
export interface Cursor {
  key: string | undefined;
  value: string;
  next(): void;
}

export class RunCursor implements Cursor {
  key: string | undefined = '';
  value = '';
  private readonly file: OpenFile;
  private readonly index: Index;
  private readonly input: ByteReader = new ByteReader();
  private buffer: Buffer = Buffer.allocUnsafe(2 * BLOCK_BYTES);
  private block = -1;

  /** It is before the first entry. */
  constructor(task: TaskEnv, place: DataPlace, run: RunFile) {
    this.file = new OpenFile(inputOf(place, run), task.streams);
    task.onEnd(() => this.close());
    this.index = indexes.get(this.file.path) ?? this.readIndex();
  }

  get lastKey(): string {
    return this.index.lastKey;
  }

  private bytesAt(start: number, end: number): Buffer {
    const { file } = this;
    if (end - start > this.buffer.length) this.buffer = Buffer.allocUnsafe(end - start);
    if (!file.isRemote) return file.read(start, end, this.buffer);
    for (let at = start; at < end; ) {
      const pageStart = at - (at % PAGE_BYTES);
      const name = `${pageStart} ${file.path}`;
      const page = pages.get(name) ?? file.read(pageStart, pageStart + PAGE_BYTES);
      pages.set(name, page);
      at += page.copy(this.buffer, at - start, at - pageStart, end - pageStart);
    }
    return this.buffer.subarray(0, end - start);
  }

  private checked(start: number, end: number, checksum: number): Buffer {
    // Nothing is stored empty. A tail of zeros would describe an empty index, with the right checksum.
    const bytes = start >= 0 && start < end ? this.bytesAt(start, end) : undefined;
    if (bytes !== undefined && (crc32(bytes) | 0) === checksum) return bytes;
    throw damagedFile(this.file.path);
  }

  private readIndex(): Index {
    const end = this.file.size - TAIL_BYTES;
    const tail = this.bytesAt(end, this.file.size);
    const [length, checksum] = [tail.readInt32LE(0), tail.readInt32LE(4)];
    const input = new ByteReader().reset(this.checked(end - length, end, checksum));
    const index: Index = { lastKey: input.string(), firstKeys: [], offsets: [MAGIC.length], checksums: [] };
    for (let offset = MAGIC.length; input.position < input.end; ) {
      index.firstKeys.push(input.string());
      offset += input.count();
      index.offsets.push(offset);
      index.checksums.push(input.int32());
    }
    indexes.set(this.file.path, index, { size: length + 50 * index.offsets.length });
    return index;
  }

  private load(block: number): void {
    const { offsets, checksums } = this.index;
    this.block = block;
    this.input.reset(this.checked(offsets[block], offsets[block + 1], checksums[block]));
  }

  next(): void {
    const { input } = this;
    if (input.position >= input.end) {
      if (this.block + 1 >= this.index.firstKeys.length) {
        this.key = undefined;
        return;
      }
      this.load(this.block + 1);
    }
    this.key = input.string();
    this.value = input.string();
  }

  /** Moves on to the first entry that is not before `key`, and reads none of the blocks between. */
  seek(key: string): void {
    const { firstKeys, lastKey } = this.index;
    if (key > lastKey) this.key = undefined;
    if (this.key === undefined || (this.block >= 0 && this.key >= key)) return;
    let [low, high] = [this.block, firstKeys.length];
    if (low + 1 < high && firstKeys[low + 1] > key) high = low + 1;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (firstKeys[middle] <= key) low = middle;
      else high = middle;
    }
    if (low > this.block) this.load(low);
    do this.next();
    while (this.key !== undefined && this.key < key);
  }

  close(): void {
    this.file.close();
  }
}
