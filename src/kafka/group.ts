// A consumer group, used only to keep offsets. Kafka takes commits from outside a group while the group has no members.
import { hash } from 'node:crypto';
import type { Connection } from '@platformatic/kafka';
import { FiresteelError } from '../common/errors.js';
import type { Address } from '../net/address.js';
import { byTopic, type Cluster } from './cluster.js';
import type { OffsetRange } from './ranges.js';

const GROUP_KEY = 0;
/** Each commit has a note of the topic's id, and of a digest of all the topics that its spout reads. */
const NOTE = /^firesteel 1 (\S+) (\S+)$/;

export interface Committed {
  /** Empty ranges, each at the offset that is to be read next. */
  positions: OffsetRange[];
  /** The topics for which the group has had offsets, which Kafka has dropped. It does that when a topic is deleted. */
  dropped: string[];
}

export class Group {
  private coordinator: Address | undefined;
  private readonly digest: string;

  constructor(
    private readonly cluster: Cluster,
    readonly id: string,
    private readonly topics: string[],
  ) {
    this.digest = hash('sha1', topics.toSorted().join()).slice(0, 8);
  }

  /** After any failure the coordinator is looked up again. */
  private async ask<T>(request: (connection: Connection) => Promise<T>): Promise<T> {
    const { cluster } = this;
    const find = cluster.kafka.findCoordinatorV4.api.async;
    this.coordinator ??= (await cluster.askAny((connection) => find(connection, GROUP_KEY, [this.id]))).coordinators[0];
    try {
      return await cluster.ask(this.coordinator, request);
    } catch (error) {
      this.coordinator = undefined;
      throw error;
    }
  }

  async committed(): Promise<Committed> {
    const { describeGroupsV5, offsetFetchV8 } = this.cluster.kafka;
    // In this order, a first commit by another task between the two requests is not mistaken for dropped offsets.
    const described = await this.ask((connection) => describeGroupsV5.api.async(connection, [this.id], false));
    const { groups } = await this.ask((connection) =>
      offsetFetchV8.api.async(connection, [{ groupId: this.id, memberEpoch: -1, topics: null }], false),
    );
    const positions: OffsetRange[] = [];
    let hasReadAll = false;
    for (const { name: topic, partitions } of groups[0].topics) {
      for (const { partitionIndex: partition, committedOffset, committedLeaderEpoch, metadata } of partitions) {
        const [, topicId, digest] = NOTE.exec(metadata ?? '') ?? [];
        const [next, epoch] = [Number(committedOffset), committedLeaderEpoch < 0 ? undefined : committedLeaderEpoch];
        if (next >= 0) positions.push({ topic, partition, from: next, until: next, topicId, epoch });
        hasReadAll ||= digest === this.digest;
      }
    }
    hasReadAll ||= positions.length === 0 && described.groups[0].groupState === 'Empty';
    const isMissing = (name: string): boolean => positions.every(({ topic }) => topic !== name);
    return { positions, dropped: hasReadAll ? this.topics.filter(isMissing) : [] };
  }

  /** Commits the start of each range, all at once. */
  async commit(ranges: OffsetRange[]): Promise<void> {
    if (ranges.length === 0) return;
    const topics = byTopic(ranges, ({ partition, from, topicId, epoch = -1 }) => ({
      partitionIndex: partition,
      committedOffset: BigInt(from),
      committedLeaderEpoch: epoch,
      committedMetadata: topicId === undefined ? '' : `firesteel 1 ${topicId} ${this.digest}`,
    }));
    const { api } = this.cluster.kafka.offsetCommitV8;
    await this.ask((connection) => api.async(connection, this.id, -1, '', null, topics)).catch((error) => {
      if (!error.findBy?.('apiId', 'UNKNOWN_MEMBER_ID')) throw error;
      const remedy = 'Stop them, or give the spout a groupId of its own.';
      throw new FiresteelError(
        'BAD_INPUT',
        `The group ${this.id} has other consumers, so its offsets cannot be committed. ${remedy}`,
      );
    });
  }
}
