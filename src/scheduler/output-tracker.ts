// Where the map outputs of each shuffle are, and what has been computed from them.
import type { Shuffle } from '../plan/graph.js';
import type { Output } from '../shuffle/format.js';

export interface StoredFile {
  executorId: number;
  file: string;
}

interface Slot {
  output: Output;
  executorId: number;
}

interface Store {
  slots: (Slot | undefined)[];
  missing: number;
  /** The digest of each output that others may have read. It is kept when the output is lost. */
  digests: (string | undefined)[];
  /** The shuffles that are computed from this one. */
  readers: Set<number>;
  /** The shuffles that this one is computed from. */
  inputs: Set<number>;
  /** Goes up whenever what was read from this shuffle stops being true. */
  revision: number;
}

/** It knows shuffles only by id, so that it keeps no lineage alive. */
export class OutputTracker {
  private readonly stores: Map<number, Store> = new Map();
  /** Files that nothing needs any more. The owner takes them from here. */
  discarded: StoredFile[] = [];

  private storeOf({ id, root }: Shuffle): Store {
    let store = this.stores.get(id);
    if (store === undefined) {
      const slots = new Array(root.numPartitions).fill(undefined);
      store = { slots, missing: slots.length, digests: [...slots], readers: new Set(), inputs: new Set(), revision: 0 };
      this.stores.set(id, store);
    }
    return store;
  }

  get size(): number {
    return this.stores.size;
  }

  missing(shuffle: Shuffle): number[] {
    const { slots, missing } = this.storeOf(shuffle);
    return missing === 0 ? [] : slots.flatMap((slot, partition) => (slot === undefined ? [partition] : []));
  }

  outputs(shuffle: Shuffle): Output[] {
    return this.storeOf(shuffle).slots.map((slot) => (slot as Slot).output);
  }

  revision(shuffle: Shuffle): number {
    return this.storeOf(shuffle).revision;
  }

  noteReader(shuffle: Shuffle, reader: Shuffle): void {
    this.storeOf(shuffle).readers.add(reader.id);
    this.storeOf(reader).inputs.add(shuffle.id);
  }

  /**
   * Records an output. If it differs from the one that it replaces, everything that was computed from the shuffle
   * is dropped, and the ids of all the shuffles that have changed are returned.
   */
  add(shuffle: Shuffle, partition: number, output: Output, executorId: number): Set<number> {
    const store = this.storeOf(shuffle);
    const before = store.digests[partition];
    store.slots[partition] = { output, executorId };
    store.digests[partition] = output.digest;
    store.missing--;
    const changed: Set<number> = new Set(before === undefined || before === output.digest ? [] : [shuffle.id]);
    for (const id of changed) {
      const stale = this.stores.get(id);
      if (stale === undefined) continue;
      stale.revision++;
      for (const reader of stale.readers) changed.add(reader);
      if (stale !== store) this.clear(stale);
    }
    return changed;
  }

  /** Drops an output that could not be read, unless it has been replaced since. */
  lose(shuffleId: number, partition: number, file: string): boolean {
    const store = this.stores.get(shuffleId);
    if (store?.slots[partition]?.output.file !== file) return false;
    this.drop(store, partition);
    return true;
  }

  /** Drops the executor's files, and returns the shuffles that had any. Small outputs are held here, and survive. */
  loseExecutor(executorId: number): Set<number> {
    const damaged: Set<number> = new Set();
    for (const [id, store] of this.stores) {
      for (const [partition, slot] of store.slots.entries()) {
        if (slot?.executorId !== executorId || slot.output.file === undefined) continue;
        this.drop(store, partition);
        damaged.add(id);
      }
    }
    return damaged;
  }

  /** Forgets a shuffle that the program can no longer reach. */
  release(shuffleId: number): void {
    const store = this.stores.get(shuffleId);
    if (store === undefined) return;
    this.clear(store);
    this.stores.delete(shuffleId);
    for (const id of store.inputs) this.stores.get(id)?.readers.delete(shuffleId);
  }

  private clear(store: Store): void {
    for (const partition of store.slots.keys()) this.drop(store, partition);
    store.digests.fill(undefined);
  }

  private drop(store: Store, partition: number): void {
    const slot = store.slots[partition];
    if (slot === undefined) return;
    store.slots[partition] = undefined;
    store.missing++;
    if (slot.output.file !== undefined) this.discarded.push({ executorId: slot.executorId, file: slot.output.file });
  }
}
