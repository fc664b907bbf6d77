// Kafka. The driver chooses a range of offsets in each partition, and tasks read them.
import type { KafkaReadOptions } from '../../api/kafka.js';
import type { Call } from '../../closure/capture.js';
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import type { Context } from '../../context.js';
import { kafkaError } from '../../kafka/client.js';
import { byTopic, Cluster } from '../../kafka/cluster.js';
import { type OffsetRange, remade } from '../../kafka/ranges.js';
import { type Held, KafkaReader } from '../../kafka/reader.js';
import { RDD } from '../../rdd/rdd.js';
import { operator } from '../../rdd/recipes.js';
import type { Intake, Memory, RunningBatch, Source, SourceInput } from '../graph.js';
import { kernels } from '../stored-rows.js';
import { descriptions, type Template, templateOf } from '../template.js';

/** By topic, the next offset of each partition. A checkpoint of version 1 has no id and no epochs. */
type Offsets = [topic: string, next: number[], topicId?: string, epochs?: number[]][];

const inputNameOf = (topic: string, partition: number): string => `${topic}/${partition}`;

export class KafkaSource implements Source<OffsetRange[]>, Memory<Offsets> {
  readonly unit = 'rows';
  /** Topics may be added and taken away. */
  readonly fit: object = {};
  readonly code: string;
  state: Offsets = [];
  private readonly template: Template;
  private cluster: Cluster | undefined;
  private reader: KafkaReader | undefined;
  private isAway = false;

  constructor(
    sc: Context,
    private readonly call: Call,
    private readonly options: KafkaReadOptions & { topics: string[] },
    readonly name: string | undefined,
    readonly most: number,
  ) {
    this.code = options.topics.join();
    this.template = templateOf(
      sc,
      1,
      ({ lineage }) => new RDD(operator([lineage], call, kernels.readKafka, [options], 'source')),
    );
  }

  files(): string[] {
    return [];
  }

  private savedOf(topic: string): Offsets[number] | undefined {
    return this.state.find(([name]) => name === topic);
  }

  /** Notes that each partition is to be read on from the end of its range. A topic that is there has all its partitions there. */
  private moveTo(ranges: OffsetRange[]): void {
    const moved = byTopic(ranges, (range) => range).map(({ name, partitions }): Offsets[number] => {
      const [{ topicId }] = partitions;
      const next = partitions.map(({ until }) => until);
      return topicId === undefined ? [name, next] : [name, next, topicId, partitions.map(({ epoch = -1 }) => epoch)];
    });
    this.state = [...this.state.filter(([topic]) => moved.every(([name]) => name !== topic)), ...moved];
  }

  async open(): Promise<void> {
    const { options } = this;
    this.cluster = await Cluster.open(options);
    this.reader = new KafkaReader(this.cluster, options);
    const added = (await this.reader.find(options.topics)).filter(({ topic }) => this.savedOf(topic) === undefined);
    this.moveTo(options.startFrom === 'latest' ? added : added.map((range) => ({ ...range, until: range.from })));
  }

  /** What has yet to be read of each partition of a topic, given what they hold. One that has been added is read from offset 0. */
  private async unreadOf(topic: string, partitions: Held[]): Promise<Held[]> {
    const reader = this.reader as KafkaReader;
    const [, offsets = [], topicId, epochs] = this.savedOf(topic) ?? [];
    if (partitions.length < offsets.length) {
      if (topicId === partitions[0].topicId) throw new Error(`a broker does not know all the partitions of ${topic}`);
      reader.reportLoss(remade(topic));
      return partitions;
    }
    return Promise.all(
      partitions.map(async (held) => {
        const next = offsets[held.partition] ?? 0;
        const position = { ...held, from: next, until: next, topicId, epoch: epochs?.[held.partition] };
        const { from } = (await reader.remainderOf(position, held)) ?? held;
        return { ...held, from, until: Math.max(from, held.until) };
      }),
    );
  }

  private async unread(): Promise<Held[]> {
    const topics = byTopic(await (this.reader as KafkaReader).ranges(this.options.topics), (range) => range);
    return (await Promise.all(topics.map(({ name, partitions }) => this.unreadOf(name, partitions)))).flat();
  }

  async plan(limit: number): Promise<Intake<OffsetRange[]>> {
    const { options } = this;
    const unread = await this.unread().catch((error): Held[] => {
      if (error instanceof FiresteelError) throw error;
      const { message } = kafkaError(options, `find ${options.topics.join(', ')}`, error);
      if (!this.isAway) notify(`${message} The stream waits for it.`);
      return [];
    });
    this.isAway = unread.length === 0;
    if (this.isAway) return { range: [], taken: 0, lag: 0, inputs: this.unreachableInputs() };
    const total = unread.reduce((sum, { from, until }) => sum + until - from, 0);
    const taken = Math.min(total, limit);
    // Each partition gives the same share of its lag, so that they stay level in time.
    let [passed, given] = [0, 0];
    const inputs: SourceInput[] = [];
    const range = unread.map(({ hasOpenTransaction, ...own }, i) => {
      const lag = own.until - own.from;
      passed += lag;
      const count = Math.min(lag, Math.round(taken * (passed / Math.max(1, total))) - given);
      given += count;
      // A partition that is held up by an open transaction is not idle, though it has nothing to give yet.
      const hasBacklog = count < lag || (count === 0 && hasOpenTransaction);
      inputs.push({ name: inputNameOf(own.topic, own.partition), partitions: count > 0 ? [i] : [], hasBacklog });
      return { ...own, until: own.from + count };
    });
    return { range, taken: given, lag: total - given, inputs };
  }

  /** While Kafka is away any partition may have a backlog, so none may be taken for idle. */
  private unreachableInputs(): SourceInput[] {
    return this.options.topics.flatMap((topic) =>
      (this.savedOf(topic)?.[1] ?? []).map((_, partition) => ({
        name: inputNameOf(topic, partition),
        partitions: [],
        hasBacklog: true,
      })),
    );
  }

  async read(ranges: OffsetRange[], { sc }: RunningBatch): Promise<RDD<unknown>> {
    this.moveTo(ranges);
    return ranges.some(({ from, until }) => from < until)
      ? this.template([descriptions(sc, this.call, ranges)])
      : sc.emptyRDD();
  }

  async close(): Promise<void> {
    await this.cluster?.close();
  }
}
