// The partitions of one task of a Kafka spout. It fetches from each in turn, and commits in each the first offset that is not done.
import type { KafkaMessage, KafkaReadOptions } from '../../api/kafka.js';
import type { Task } from '../../api/topology.js';
import { FiresteelError } from '../../common/errors.js';
import { RETRY_MS } from '../../kafka/client.js';
import type { Cluster } from '../../kafka/cluster.js';
import { Group } from '../../kafka/group.js';
import type { OffsetRange } from '../../kafka/ranges.js';
import { KafkaReader } from '../../kafka/reader.js';

/** How often it looks for new partitions. */
const SURVEY_MS = 5000;
/** Kafka drops an offset that has not been committed for a week, so those that stand still are committed this often. */
const RENEW_MS = 60_000;

export type MessageId = Pick<KafkaMessage, 'topic' | 'partition' | 'offset'>;

export interface Delivery {
  message: KafkaMessage<unknown>;
  id: MessageId;
}

interface Partition {
  /** An empty range, at the next offset to fetch. */
  position: OffsetRange;
  /** The messages that have been fetched and are not done, in order. They go by identity, since Kafka can use an offset again. */
  pending: Set<MessageId>;
  committed?: { offset: number; atMs: number };
  /** Set when the position has to be checked against the log, which is done from that time on. */
  checkMs?: number;
}

const keyOf = ({ topic, partition }: Omit<MessageId, 'offset'>): string => `${partition} ${topic}`;
const at = (range: OffsetRange, offset: number): OffsetRange => ({ ...range, from: offset, until: offset });

export class Assignment {
  private readonly partitions: Map<string, Partition> = new Map();
  private readonly reader: KafkaReader;
  private readonly group: Group;
  private surveyMs = 0;
  private turn = 0;
  private committing: Promise<void> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
    private readonly options: KafkaReadOptions & { topics: string[] },
    groupId: string,
    private readonly task: Task<unknown>,
    /** Hears of a request that has failed, and will be tried again. */
    private readonly onFailure: (action: string, error: unknown) => void,
  ) {
    this.reader = new KafkaReader(cluster, options);
    this.group = new Group(cluster, groupId, options.topics);
  }

  private isOwn({ topic, partition }: Omit<MessageId, 'offset'>): boolean {
    return (this.options.topics.indexOf(topic) + partition) % this.task.count === this.task.index;
  }

  /** Goes on from the group's offsets. */
  async open(): Promise<void> {
    const { reader, group, options } = this;
    const { positions, dropped } = await group.committed();
    for (const topic of dropped)
      reader.reportLoss({
        cause: `Kafka has dropped the offsets of the group ${group.id} in ${topic}, as it does when a topic is deleted and made again`,
        skipping: 'read the topic from its start',
      });
    // A topic with no offsets gets them for all its partitions at once. So a partition with none has been added later.
    const fresh = options.topics.filter((name) => positions.every(({ topic }) => topic !== name));
    const starts = (fresh.length === 0 ? [] : await reader.ranges(fresh)).map((held) =>
      at(held, options.startFrom === 'latest' && !dropped.includes(held.topic) ? held.until : held.from),
    );
    await group.commit(starts);
    for (const position of [...positions, ...starts])
      if (options.topics.includes(position.topic) && this.isOwn(position))
        this.partitions.set(keyOf(position), { position, pending: new Set(), checkMs: 0 });
    await this.survey();
    for (const partition of [...this.partitions.values()])
      await this.check(partition).catch((error) => this.tolerate(error));
    await this.commit();
  }

  /** A partition that has been added is read whole. */
  private async survey(): Promise<void> {
    const { topics } = this.options;
    this.surveyMs = performance.now() + SURVEY_MS;
    for (const [i, { id, leaders }] of (await this.cluster.describe(topics)).entries()) {
      for (const [partition, { epoch }] of leaders.entries()) {
        const position = { topic: topics[i], partition, from: 0, until: 0, topicId: id, epoch };
        if (this.isOwn(position) && !this.partitions.has(keyOf(position)))
          this.partitions.set(keyOf(position), { position, pending: new Set() });
      }
    }
  }

  /** Moves a position past whatever has been lost, or throws if that is not allowed. */
  private async check(partition: Partition): Promise<void> {
    partition.checkMs = performance.now() + RETRY_MS;
    const position = await this.reader.recheck(partition.position);
    if (position === undefined) {
      // The topic is a new one, which the next survey takes from its start.
      this.partitions.delete(keyOf(partition.position));
      this.surveyMs = 0;
      return;
    }
    for (const id of partition.pending) if (id.offset >= position.from) partition.pending.delete(id);
    Object.assign(partition, { position, checkMs: undefined });
  }

  private tolerate(error: unknown): Delivery[] {
    if (error instanceof FiresteelError) throw error;
    this.onFailure('fetch messages', error);
    return [];
  }

  private async fetchFrom(partition: Partition): Promise<Delivery[]> {
    const { position, pending } = partition;
    const { messages, next } = await this.reader.fetch({ ...position, until: Infinity });
    partition.position = at(position, next);
    return messages.map((message) => {
      const id = { topic: message.topic, partition: message.partition, offset: message.offset };
      pending.add(id);
      return { message, id };
    });
  }

  /** A fetch fails whenever a leader has moved, so that is reported only if it fails again after the check. */
  private async poll(partition: Partition): Promise<Delivery[]> {
    if (partition.checkMs === undefined) {
      try {
        return await this.fetchFrom(partition);
      } catch (error) {
        if (error instanceof FiresteelError) throw error;
      }
    } else if (performance.now() < partition.checkMs) return [];
    try {
      await this.check(partition);
      return partition.checkMs === undefined ? await this.fetchFrom(partition) : [];
    } catch (error) {
      partition.checkMs = performance.now() + RETRY_MS;
      return this.tolerate(error);
    }
  }

  /** The next messages of the first partition, in turn, that has any. */
  async fetch(): Promise<Delivery[]> {
    if (performance.now() >= this.surveyMs) await this.survey().catch((error) => this.tolerate(error));
    const all = [...this.partitions.values()];
    for (const _ of all) {
      const deliveries = await this.poll(all[this.turn++ % all.length]);
      if (deliveries.length > 0) return deliveries;
    }
    return [];
  }

  settle(id: MessageId): void {
    this.partitions.get(keyOf(id))?.pending.delete(id);
  }

  /** One at a time, so that an older offset never lands after a newer. */
  commit(): Promise<void> {
    const commit = async (): Promise<void> => {
      const atMs = performance.now();
      const due = [...this.partitions.values()].flatMap((partition) => {
        const { position, pending, committed } = partition;
        const offset = pending.values().next().value?.offset ?? position.from;
        return offset === committed?.offset && atMs - committed.atMs < RENEW_MS ? [] : { partition, offset };
      });
      await this.group.commit(due.map(({ partition, offset }) => at(partition.position, offset)));
      for (const { partition, offset } of due) partition.committed = { offset, atMs };
    };
    this.committing = this.committing.then(commit, commit);
    return this.committing;
  }
}
