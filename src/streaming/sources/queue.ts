// A queue of RDDs. With a checkpoint, each is stored before its batch runs, since the next program will not have it.
import type { Call } from '../../closure/capture.js';
import { lineageOf } from '../../rdd/base.js';
import { RDD } from '../../rdd/rdd.js';
import { type DataFile, flush } from '../checkpoint/data-folder.js';
import type { Class, Intake, Memory, RunningBatch, Source, Surroundings } from '../graph.js';
import { classesOf, load, store } from '../stored-rows.js';

export class QueueSource implements Source<DataFile[]>, Memory<null> {
  readonly unit = 'rows';
  readonly most: number = Infinity;
  readonly fit: object = {};
  state: null = null;
  private taken: { rdd: RDD<unknown>; classes: Class[] } | undefined;

  constructor(
    private readonly call: Call,
    private readonly queue: (RDD<unknown> | readonly unknown[])[],
    readonly name: string | undefined,
  ) {}

  files(): string[] {
    return [];
  }

  async plan(_: number, surroundings: Surroundings): Promise<Intake<DataFile[]>> {
    const { sc, data } = surroundings;
    const next = this.queue.shift() ?? sc.emptyRDD();
    const rdd = Array.isArray(next)
      ? sc.parallelize(next)
      : new RDD(lineageOf(this.call, next as RDD<unknown>, sc.driver));
    this.taken = { rdd, classes: await classesOf(rdd, surroundings) };
    const range = data.place.isDurable ? await store(rdd, this.call, surroundings) : [];
    if (range.length > 0) flush(data.place.path);
    const isEmpty = Array.isArray(next) ? next.length === 0 : (await rdd.getNumPartitions()) === 0;
    const inputs = [{ name: '', partitions: isEmpty ? [] : undefined, hasBacklog: false }];
    return { range, taken: Array.isArray(next) ? next.length : 0, lag: 0, inputs };
  }

  async read(range: DataFile[], batch: RunningBatch): Promise<RDD<unknown>> {
    const { rdd, classes = batch.classes } = this.taken ?? {};
    return rdd !== undefined && !batch.data.place.isDurable ? rdd : load(range, this.call, batch, classes);
  }
}
