// Reads ranges of offsets, outside any consumer group. Only committed transactions are seen.
import type { Connection } from '@platformatic/kafka';
import type { KafkaReadOptions } from '../api/kafka.js';
import { notify } from '../common/text.js';
import type { Address } from '../net/address.js';
import { BatchDecoder, type Fetched } from './batches.js';
import { kafkaError } from './client.js';
import { byTopic, type Cluster } from './cluster.js';
import { deleted, type Loss, lossError, type OffsetRange, remade, shorter, truncated } from './ranges.js';
import { CONSUMER, fetchBytes, fetchEndOfEpoch, READ_COMMITTED } from './requests.js';

const READ_UNCOMMITTED = 0;
const [EARLIEST, LATEST] = [-2n, -1n];

/** What a partition holds. `until` is before the first transaction that is still open. */
export interface Held extends OffsetRange {
  hasOpenTransaction: boolean;
}

export class KafkaReader {
  private readonly decoder: BatchDecoder;
  private lastLoss: string | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: KafkaReadOptions,
  ) {
    this.decoder = new BatchDecoder(cluster.kafka, options.encoding !== 'bytes', (loss) => this.reportLoss(loss));
  }

  /** Throws, unless the user has chosen to skip what is lost. */
  reportLoss(loss: Loss): void {
    if (this.options.onDataLoss !== 'skip') throw lossError(loss);
    if (loss.cause !== this.lastLoss) notify(`${loss.cause}.`);
    this.lastLoss = loss.cause;
  }

  /** What each partition of the topics holds now, or each of those that are wanted. */
  async ranges(topics: string[], isWanted?: (range: OffsetRange) => boolean): Promise<Held[]> {
    const ranges: Held[] = [];
    const byLeader: Map<Address | undefined, Held[]> = new Map();
    for (const [i, { id, leaders }] of (await this.cluster.describe(topics)).entries()) {
      for (const [partition, { address, epoch }] of leaders.entries()) {
        const range = { topic: topics[i], partition, from: 0, until: 0, topicId: id, epoch, hasOpenTransaction: false };
        if (isWanted?.(range) === false) continue;
        ranges.push(range);
        if (byLeader.get(address)?.push(range) === undefined) byLeader.set(address, [range]);
      }
    }
    await Promise.all(Array.from(byLeader, ([leader, own]) => this.setOffsets(leader, own)));
    return ranges;
  }

  /** The same, with a failure put in words. */
  find(topics: string[]): Promise<OffsetRange[]> {
    return this.ranges(topics).catch((error) =>
      Promise.reject(kafkaError(this.options, `find ${topics.join(', ')}`, error)),
    );
  }

  private async setOffsets(leader: Address | undefined, ranges: Held[]): Promise<void> {
    const { cluster } = this;
    const list = async (timestamp: bigint, isolation = READ_COMMITTED): Promise<Map<string, number>> => {
      const wanted = byTopic(ranges, ({ partition, epoch = -1 }) => ({
        partitionIndex: partition,
        currentLeaderEpoch: epoch,
        timestamp,
      }));
      const { topics } = await cluster.ask(leader, (connection) =>
        cluster.kafka.listOffsetsV7.api.async(connection, CONSUMER, isolation, wanted),
      );
      return new Map(
        topics.flatMap(({ name, partitions }) =>
          partitions.map(({ partitionIndex, offset }) => [`${partitionIndex} ${name}`, Number(offset)]),
        ),
      );
    };
    const [starts, ends, written] = await Promise.all([list(EARLIEST), list(LATEST), list(LATEST, READ_UNCOMMITTED)]);
    for (const range of ranges) {
      const key = `${range.partition} ${range.topic}`;
      range.from = starts.get(key) as number;
      range.until = Math.max(range.from, ends.get(key) as number);
      range.hasOpenTransaction = (written.get(key) as number) > range.until;
    }
  }

  private async askLeader<T>(
    { topic, partition }: OffsetRange,
    request: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    return this.cluster.ask((await this.cluster.topic(topic)).leaders[partition]?.address, request);
  }

  /** Where the messages that were written up to `epoch` end, in the log of the leader that gave `held`. */
  private async endOfEpoch(held: OffsetRange, epoch: number): Promise<number> {
    // A service that only speaks Kafka's protocol may have no epochs.
    if (epoch < 0) return held.until;
    const end = await this.askLeader(held, (connection) =>
      fetchEndOfEpoch(this.cluster.kafka, connection, held, epoch),
    );
    if (end < 0) throw new Error(`the leader of partition ${held.partition} is older than one that has been read from`);
    return end;
  }

  /**
   * The part of `range` that the partition still has, with today's epoch, given what it holds now. It is undefined if the
   * offsets were those of another topic of that name. Whatever is missing is reported as a loss.
   */
  async remainderOf(range: OffsetRange, held: OffsetRange): Promise<OffsetRange | undefined> {
    const { topicId = held.topicId, epoch = held.epoch ?? -1 } = range;
    if (topicId !== held.topicId) return void this.reportLoss(remade(range.topic));
    let { from, until } = range;
    if (until > held.from && (epoch !== held.epoch || until > held.until)) {
      const end = await this.endOfEpoch(held, epoch);
      if (end < until && epoch === held.epoch) return void this.reportLoss(shorter(range, end));
      if (end < until) this.reportLoss(truncated(range, end));
      [from, until] = [Math.min(from, end), Math.min(until, end)];
    }
    if (from < held.from) this.reportLoss(deleted({ ...range, from }, held.from));
    const known = { topicId: held.topicId, epoch: held.epoch };
    return { ...range, ...known, from: Math.max(from, held.from), until: Math.max(until, held.from) };
  }

  /** The same for a range that has failed to be fetched. It asks what the partition holds. */
  async recheck(range: OffsetRange): Promise<OffsetRange | undefined> {
    const [held] = await this.ranges([range.topic], ({ partition }) => partition === range.partition);
    if (held !== undefined) return this.remainderOf(range, held);
    // A broker may not have heard of a new partition yet, but only a new topic can have fewer.
    if ((await this.cluster.topic(range.topic)).id === range.topicId)
      throw new Error(`partition ${range.partition} is not known`);
    return void this.reportLoss(remade(range.topic));
  }

  /** The first messages of the range. The broker refuses if the topic's id or the leader's epoch is no longer that of the range. */
  async fetch(range: OffsetRange): Promise<Fetched> {
    const { topicId } = range;
    if (topicId === undefined) throw new Error("the range has yet to be checked against the topic's id");
    const bytes = await this.askLeader(range, (connection) =>
      fetchBytes(this.cluster.kafka, connection, range, topicId),
    );
    return this.decoder.decode(bytes, range);
  }
}
