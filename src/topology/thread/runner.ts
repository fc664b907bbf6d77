// What the threads of spouts and of bolts share.
import { resourceLimits } from 'node:worker_threads';
import type { Task } from '../../api/topology.js';
import { MB } from '../../common/text.js';
import type { ServiceHost } from '../../executor/service-worker.js';
import type { ComponentPlan, Counts, Letter, Plan } from '../protocol.js';
import type { Emitter } from './emitter.js';

export interface Surroundings {
  host: ServiceHost;
  plan: Plan;
  component: ComponentPlan;
  emitter: Emitter;
  counts: Counts;
}

export interface Hosted<Hooks> {
  hooks: Hooks;
  task: Task<unknown, unknown>;
  closing: AbortController;
}

/** What a spout's task has emitted since it was drained, which goes with it if it is moved. */
export type Unsent = [stream: string, tuple: unknown, id: unknown, direct: number | undefined];

/** A busy thread sends what it has emitted, and reads its mail, this often. */
export const SLICE_MS = 2;

/** What the tuples that a thread has under way may take of its heap. A spout's message ids can take as much again. */
export const MAX_HELD_BYTES: number = ((resourceLimits.maxOldGenerationSizeMb ?? Infinity) * MB) / 6;

export interface Runner<Hooks = never> {
  /** By their indexes. */
  readonly tasks: Map<number, Hosted<Hooks>>;
  /** A task has been opened. */
  begin(hosted: Hosted<Hooks>, hasEnded: boolean, unsent: Unsent[]): void;
  unsentBy?(index: number): Unsent[];
  close(hosted: Hosted<Hooks>, why: 'stop' | 'move'): Promise<void>;
  /** Something has changed that it may have been waiting for. */
  wake(): void;
  resume(): void;
  /** Stops taking on work of its own. Gives what it is still busy with, if anything. */
  pause(): string | undefined | Promise<string | undefined>;
  failAll?(reason: string): void;
  onMail(letter: Letter): void;
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
