// Brings the inputs of one task to its executor: into memory while they fit, and then into scratch files.
// A task has all of its input before it reads any, so its loop never waits for the network, and an executor that
// dies later costs it nothing.
import { appendFileSync } from 'node:fs';
import type { Place } from '../common/files.js';
import type { Address } from '../net/address.js';
import type { StagePlan } from '../plan/messages.js';
import type { MapOutput } from '../shuffle/format.js';
import { type Segment, segmentsOf } from '../shuffle/segment-reader.js';
import type { Block } from '../storage/block.js';
import type { FetchClient, Receiver } from './client.js';
import type { Extent, Request } from './protocol.js';

/** A task fetches from this many executors at a time. With a chunk and a socket's buffer for each, that caps the bytes in flight. */
const MAX_FETCHES = 4;

/** What fetching needs from the task that it is for. */
export interface FetchingTask {
  /** How much more it may keep in memory. */
  fetchBytes: number;
  newFile(): string;
  signal(): AbortSignal;
}

class Copy implements Receiver {
  extents: Extent[] = [];
  place: Place = {};
  private filled = 0;

  constructor(private readonly task: FetchingTask) {}

  begin(extents: Extent[]): void {
    const { task } = this;
    const sizeBytes = extents.reduce((sum, { length }) => sum + length, 0);
    const isHeld = sizeBytes <= task.fetchBytes;
    if (isHeld) task.fetchBytes -= sizeBytes;
    this.place = isHeld ? { bytes: Buffer.allocUnsafe(sizeBytes) } : { file: task.newFile() };
    this.extents = extents;
    this.filled = 0;
  }

  add(bytes: Uint8Array): void {
    if (this.place.file !== undefined) appendFileSync(this.place.file, bytes);
    else this.place.bytes?.set(bytes, this.filled);
    this.filled += bytes.length;
  }
}

export class Inputs {
  constructor(
    private readonly plan: Pick<StagePlan, 'executorId' | 'peers'>,
    private readonly client: FetchClient | undefined,
    private readonly task: FetchingTask,
  ) {}

  private isElsewhere({ executorId }: { executorId?: number }): boolean {
    return executorId !== undefined && executorId !== this.plan.executorId;
  }

  private async copy(executorId: number, request: Request): Promise<Copy> {
    const peer: Address | undefined = this.plan.peers.find(([id]) => id === executorId)?.[1];
    const copy = new Copy(this.task);
    await (this.client as FetchClient).fetch(executorId, peer, request, copy, this.task.signal());
    return copy;
  }

  async block(block: Block): Promise<Block & Place> {
    if (!this.isElsewhere(block)) return block;
    const { file, executorId, sizeBytes, digest } = block as Required<Block>;
    const { place } = await this.copy(executorId, { type: 'block', file, sizeBytes });
    return { ...place, origin: file, sizeBytes, digest };
  }

  /** The segments of one partition of a shuffle, in the order of its map tasks. */
  async segments(outputs: MapOutput[], partition: number): Promise<Segment[]> {
    const byExecutor: Map<number, MapOutput[]> = new Map();
    for (const output of outputs.filter((candidate) => this.isElsewhere(candidate))) {
      const executorId = output.executorId as number;
      if (!byExecutor.has(executorId)) byExecutor.set(executorId, []);
      byExecutor.get(executorId)?.push(output);
    }
    if (byExecutor.size === 0) return segmentsOf(outputs, partition);
    const own = outputs.filter((output) => !this.isElsewhere(output));
    const segments = segmentsOf(own, partition);

    // Each reducer starts with a different executor, so that they do not all ask the same one at once.
    const waiting = [...byExecutor];
    waiting.push(...waiting.splice(0, partition % waiting.length));
    const fetchInTurn = async (): Promise<void> => {
      for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
        const wanted = next[1].map(({ file, runs, sizeBytes }) => ({ file, runs, sizeBytes }));
        const { extents, place } = await this.copy(next[0], { type: 'segments', partition, outputs: wanted });
        let start = 0;
        for (const { file, length, largestBlock } of extents) {
          segments.push({ place: { ...place, origin: file }, start, length, largestBlock });
          start += length;
        }
      }
    };
    await Promise.all(Array.from({ length: MAX_FETCHES }, fetchInTurn));

    const ranks = new Map(outputs.map((output, rank) => [output.file ?? output, rank]));
    const rankOf = ({ place }: Segment): number =>
      ranks.get(place.origin ?? place.file ?? (place as MapOutput)) as number;
    return segments.sort((a, b) => rankOf(a) - rankOf(b));
  }
}
