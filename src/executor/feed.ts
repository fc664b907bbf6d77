// The rows of one partition of one node, not yet computed: a source, and the row steps that follow it.
import { BatchWriter } from '../codec/batch.js';
import { FiresteelError } from '../common/errors.js';
import { MB } from '../common/text.js';
import { BlockWriter, readBlock } from '../storage/block.js';
import { compileLoop, type Ending, type Step } from './loop.js';
import { BatchSource, IteratorSource, type Source } from './sources.js';
import type { Task } from './task.js';

/** V8 stops optimising, and then parsing, a function that is nested much deeper. Longer chains are cut into links. */
const MAX_FUSED_STEPS = 48;

export class Feed {
  private steps: Step[] = [];

  constructor(
    private source: Source,
    private readonly task: Task,
  ) {}

  add(step: Step): void {
    if (this.steps.length === MAX_FUSED_STEPS) {
      this.source = this.asSource();
      this.steps = [];
    }
    this.steps.push(step);
  }

  /** Pushes every row into the sink. `name` tells one kind of sink from another. */
  async drain(ending: Ending, sink: unknown, name: string): Promise<void> {
    const { source } = this;
    const loop = compileLoop(`${source.constructor.name} ${name}`, this.steps, ending, this.task);
    while (!loop(source, sink) && source.refill !== undefined && (await source.refill())) this.task.checkCancelled();
  }

  /** The rows as a source of their own, which computes each only when it is asked for. */
  asSource(): Source {
    const { source } = this;
    const ending: Ending = { kind: 'yield', functions: [], label: '' };
    const loop = compileLoop(source.constructor.name, this.steps, ending, this.task);
    const start = (): Generator<unknown> => loop(source, undefined) as Generator<unknown>;
    let batch = start();
    this.task.onEnd(() => void batch.return(undefined));
    const pulled: Source = new IteratorSource({ next: () => batch.next() }, '');
    if (source.refill !== undefined) {
      pulled.refill = async () => {
        batch = start();
        return (await source.refill?.()) === true;
      };
    }
    return pulled;
  }

  /** The rows as a user's partition function sees them. Those of an asynchronous source are stored first. */
  async asIterable(label: string): Promise<IterableIterator<unknown>> {
    if (this.source.refill === undefined) return new Rows(this.asSource(), label);
    const { task } = this;
    const block = new BlockWriter(MB, () => task.newFile());
    task.onEnd(() => block.close());
    const writer = new BatchWriter(task.classes, (batch) => block.add(batch));
    await this.drain({ kind: 'add', functions: [], label }, writer, 'buffer');
    writer.flush();
    return new Rows(new BatchSource(readBlock(block.finish()), task), label);
  }
}

/** It has no `return`, so that after `const [header] = rows` or a `break`, the rest of the rows are still there. */
class Rows implements IterableIterator<unknown> {
  private hasStarted = false;
  private hasEnded = false;

  constructor(
    private readonly source: Source,
    private readonly label: string,
  ) {}

  next(): IteratorResult<unknown> {
    if (this.hasEnded || !this.source.next()) {
      this.hasEnded = true;
      return { done: true, value: undefined };
    }
    this.hasStarted = true;
    return { done: false, value: this.source.row() };
  }

  [Symbol.iterator](): this {
    if (!this.hasStarted || !this.hasEnded) return this;
    throw new FiresteelError(
      'BAD_ROW',
      `The function passed to ${this.label} goes through its rows twice, but they stream past only once. ` +
        'Keep them first, with `const all = [...rows]`.',
    );
  }
}
