// What `checkpoint.json` holds, and whether it fits the program that is running. It has data and no code.
import { hash } from 'node:crypto';
import { showCall } from '../../closure/capture.js';
import { FiresteelError } from '../../common/errors.js';
import type { Arrival, Memory, Node } from '../graph.js';

const FORMAT = 'firesteel-stream';
/** It covers this record, the files that it names, the write-ahead log, and the hash that puts keys in partitions. */
const VERSION = 2;

interface Part {
  kind: string;
  fit: unknown;
  /** The keys of the nearest parts that its rows come from. */
  inputs: string[];
  /** A digest of its function. */
  code?: string;
  state: unknown;
}

export interface CheckpointRecord {
  streamId: string;
  /** The last batch that was committed. */
  last?: { id: number; timeMs: number };
  /** The sources and the operators that remember something, as that batch left them. */
  parts: Record<string, Part>;
  /** The batch after it, once its input has been chosen. */
  next?: {
    id: number;
    timeMs: number;
    ranges: Record<string, unknown>;
    clockMs?: number;
    arrivals?: Record<string, Arrival>;
  };
}

export function textOf(record: CheckpointRecord): string {
  const digest = hash('sha1', JSON.stringify(record));
  return JSON.stringify({ format: FORMAT, version: VERSION, digest, record });
}

export function damagedCheckpoint(path: string): FiresteelError {
  const remedy = 'Restore the whole folder from a copy, or choose another checkpointDir.';
  return new FiresteelError(
    'BAD_INPUT',
    `${path} is damaged, has been edited, or is not a stream's checkpoint. ${remedy}`,
  );
}

export function recordIn(text: string, path: string): CheckpointRecord {
  let file: { format?: unknown; version?: unknown; digest?: unknown; record?: CheckpointRecord } = {};
  try {
    file = JSON.parse(text) ?? {};
  } catch {
    // It is refused below.
  }
  const { format, version, digest, record } = file;
  if (format === FORMAT && Number(version) > VERSION)
    throw new FiresteelError(
      'BAD_INPUT',
      `${path} is a checkpoint of version ${version}. Upgrade firesteel to read it.`,
    );
  if (format === FORMAT && record && digest === hash('sha1', JSON.stringify(record))) return record;
  throw damagedCheckpoint(path);
}

/** The nodes that remember something. Steps between them may change freely. */
export class Parts {
  readonly keys: Map<Node & { memory: Memory }, string> = new Map();
  private readonly shapes: Map<string, Omit<Part, 'state'>> = new Map();

  constructor(nodes: Node[]) {
    const nearest: Map<Node, string[]> = new Map();
    const counts: Map<string, number> = new Map();
    for (const node of nodes) {
      const { call, memory } = node;
      const inputs = [...new Set(node.parents.flatMap((parent) => nearest.get(parent) ?? []))].sort();
      nearest.set(node, inputs);
      if (memory === undefined) continue;
      if (memory.name === undefined) counts.set(call.name, (counts.get(call.name) ?? 0) + 1);
      const key = memory.name ?? `${call.name}.${counts.get(call.name)}`;
      nearest.set(node, [key]);
      this.keys.set(node as Node & { memory: Memory }, key);
      this.shapes.set(key, {
        kind: call.name,
        fit: memory.fit,
        inputs,
        code: memory.code && hash('sha1', memory.code).slice(0, 8),
      });
    }
  }

  /** A copy of their states as they are now. */
  snapshot(): CheckpointRecord['parts'] {
    const parts = Array.from(this.keys, ([{ memory }, key]) => [key, { ...this.shapes.get(key), state: memory.state }]);
    return JSON.parse(JSON.stringify(Object.fromEntries(parts)));
  }

  files(): Set<string> {
    return new Set([...this.keys.keys()].flatMap(({ memory }) => memory.files()));
  }

  private misfitOf(key: string, stored: Map<string, Part>, isNamed: boolean): string | undefined {
    const [own, old] = [this.shapes.get(key) as Part, stored.get(key)];
    if (old === undefined) return isNamed ? undefined : 'is new. Give it a `name` to add it, with no state';
    if (own.kind !== old.kind) return `was a ${old.kind}`;
    const [now, before] = [own, old].map(({ fit }) => JSON.stringify(fit));
    if (now !== before) return `had ${before}, and now has ${now}`;
    if (`${own.inputs.filter((input) => stored.has(input))}` !== `${old.inputs}` && !isNamed)
      return `read ${old.inputs.join(' and ')}, and now reads ${own.inputs.join(' and ')}`;
    const twin = [...stored].find(([other, { code }]) => code === own.code && this.shapes.get(other)?.code !== code);
    return !isNamed && own.code !== old.code && twin !== undefined ? `has changed places with ${twin[0]}` : undefined;
  }

  /** Gives each its state, or refuses. */
  restore(parts: CheckpointRecord['parts'], root: string): void {
    const stored = new Map(Object.entries(parts));
    const misfits = [...this.keys].flatMap(([{ call, memory }, key]) => {
      const misfit = this.misfitOf(key, stored, memory.name !== undefined);
      return misfit === undefined ? [] : `${showCall(call)} ${misfit}`;
    });
    for (const key of stored.keys()) if (!this.shapes.has(key)) misfits.push(`${key} is gone, or no output reads it`);
    if (misfits.length > 0) {
      const remedy = 'Undo the change, or start afresh with another checkpointDir.';
      throw new FiresteelError(
        'BAD_INPUT',
        `The checkpoint ${root} does not fit this program: ${misfits.join('; ')}. ${remedy}`,
      );
    }
    this.reset(parts);
  }

  /** Gives each a copy of its state in a snapshot. */
  reset(parts: CheckpointRecord['parts']): void {
    for (const [{ memory }, key] of this.keys)
      if (Object.hasOwn(parts, key)) memory.state = structuredClone(parts[key].state);
  }
}
