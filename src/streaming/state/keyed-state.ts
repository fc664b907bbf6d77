// The driver's half of the operators that keep state: it knows only the names of each partition's files.
import type { StateOptions } from '../../api/streaming.js';
import { type Call, showCall } from '../../closure/capture.js';
import type { Shipment } from '../../closure/parcel.js';
import { FiresteelError } from '../../common/errors.js';
import type { OperatorKernel } from '../../kernels/task-env.js';
import { checkPartitions } from '../../rdd/arguments.js';
import { collectRows } from '../../rdd/jobs.js';
import { hashPlacement } from '../../rdd/placements.js';
import { RDD } from '../../rdd/rdd.js';
import { type Keyed, keyed, operator } from '../../rdd/recipes.js';
import type { Class, Graph, Memory, RunningBatch } from '../graph.js';
import { classesOf, kernels, load } from '../stored-rows.js';
import { descriptions, type Template, templateOf } from '../template.js';
import type { Given, Result, Stored } from './kernels.js';

interface Kept {
  partitions: Stored[];
  /** The time up to which timers have fired, or windows have closed. */
  nowMs: number;
}

/** Before any time that a row can have. */
export const DAWN_MS: number = -Number.MAX_SAFE_INTEGER;

export interface Work {
  kernel: OperatorKernel<never>;
  /** The user's functions come first. */
  args: unknown[];
  read: Keyed['read'];
  reduce?: Shipment;
  fit?: unknown;
}

export class KeyedState implements Memory<Kept> {
  readonly name: string | undefined;
  readonly fit: unknown;
  readonly code: string;
  state: Kept = { partitions: [], nowMs: DAWN_MS };
  private readonly wanted: number | undefined;
  private readonly template: Template;
  private classes: Class[] = [];

  constructor(
    graph: Graph,
    private readonly call: Call,
    { name, partitions }: StateOptions,
    private readonly work: Work,
  ) {
    this.name = name;
    this.fit = work.fit ?? {};
    this.code = String(work.args[0]);
    this.wanted = checkPartitions(call, partitions);
    const args = [...work.args, graph.classes] as never;
    this.template = templateOf(
      graph.sc,
      2,
      (given, rows) => new RDD(operator([given.lineage, rows.lineage], call, work.kernel, args)),
    );
  }

  files(): string[] {
    return this.state.partitions.flatMap(({ runs, timers = [] }) => [...runs, ...timers].map(({ name }) => name));
  }

  private described({ sc, data }: RunningBatch, nowMs: number, isRewound = false): RDD<never> {
    const { partitions, nowMs: beforeMs } = this.state;
    const rows = partitions.map((stored): Given => ({ ...stored, place: data.place, nowMs, beforeMs, isRewound }));
    return descriptions(sc, this.call, rows);
  }

  /** Takes a batch's pairs into the state, and gives the rows that came out. */
  async advance(pairs: RDD<unknown>, batch: RunningBatch, nowMs: number, isRewound = false): Promise<RDD<unknown>> {
    const { call, wanted, work } = this;
    const count = this.state.partitions.length || (wanted ?? batch.sc.defaultParallelism);
    if (count !== (wanted ?? count)) {
      const problem = `The state of ${showCall(call)} has ${count} partitions, and cannot be given ${wanted}.`;
      throw new FiresteelError(
        'BAD_ARGUMENT',
        `${problem} Leave it as it was, or start afresh with another checkpointDir.`,
      );
    }
    if (this.state.partitions.length === 0) this.state.partitions = Array.from({ length: count }, () => ({ runs: [] }));
    const combine: Keyed['combine'] = work.reduce && ['reduce', work.reduce];
    const sorted = keyed([pairs.lineage], call, {
      read: work.read,
      order: 'ascending',
      placement: hashPlacement(count),
      combine,
    });
    const job = this.template([this.described(batch, nowMs, isRewound), new RDD(sorted)]);
    const results = await collectRows<Result>(job.lineage, call);
    this.state = { partitions: results.map(({ rows: _, ...stored }) => stored), nowMs };
    this.classes = await classesOf(job, batch);
    return load(
      results.flatMap(({ rows }) => rows),
      call,
      batch,
      this.classes,
    );
  }

  /** Every key with its state, as `advance` has left them. */
  snapshot(batch: RunningBatch, hasTimes: boolean): RDD<unknown> {
    const { lineage } = this.described(batch, this.state.nowMs);
    return new RDD(operator([lineage], this.call, kernels.readState, [hasTimes, this.classes] as never, 'source'));
  }
}
