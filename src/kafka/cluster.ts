// Connections to the brokers of one cluster, and which broker leads each partition. The client's Consumer is not used,
// because it forgets the brokers that it has found whenever a leader moves, and never looks for a new coordinator.
import type { BaseOptions, Connection, ConnectionPool } from '@platformatic/kafka';
import type { KafkaOptions } from '../api/kafka.js';
import { FiresteelError } from '../common/errors.js';
import { type Address, parseAddress, showAddress } from '../net/address.js';
import { type Kafka, loadKafka } from './client.js';

const CLIENT_ID = 'firesteel';
/** Short enough that a task has time to turn to another broker when one is frozen. */
const REQUEST_MS = 10_000;
/** The first version of Fetch that names a topic by its id. It came with Kafka 3.1. */
const FETCH_VERSION = 13;

export interface Topic {
  /** Kafka gives a topic a new id when it is deleted and made again. */
  id: string;
  /** By partition. The epoch rises with each election, and there is no address while a partition has no leader. */
  leaders: { address: Address | undefined; epoch: number }[];
}

export class Cluster {
  /** Those that the user named and those that they have told of. One that fails to answer goes to the end. */
  private readonly brokers: Map<string, Address> = new Map();
  private readonly topics: Map<string, Topic> = new Map();
  private readonly pool: ConnectionPool;
  private isVersionChecked = false;

  private constructor(
    readonly kafka: Kafka,
    private readonly options: KafkaOptions,
  ) {
    const { brokers } = options;
    for (const text of typeof brokers === 'string' ? brokers.split(',') : brokers)
      this.addBroker(parseAddress(text.trim()) as Address);
    this.pool = new kafka.ConnectionPool(CLIENT_ID, this.clientOptions());
  }

  static async open(options: KafkaOptions): Promise<Cluster> {
    return new Cluster(await loadKafka(), options);
  }

  private addBroker({ host, port }: Address): void {
    this.brokers.set(showAddress({ host, port }), { host, port });
  }

  /** For a client that starts from all the brokers that are known. */
  clientOptions(): BaseOptions {
    const { tls, sasl } = this.options;
    const security = { ...(tls && { tls: tls === true ? {} : tls, tlsServerName: true }), ...(sasl && { sasl }) };
    return {
      clientId: CLIENT_ID,
      bootstrapBrokers: [...this.brokers.values()],
      requestTimeout: REQUEST_MS,
      ...security,
    };
  }

  /** Whether a broker has answered with an error code, as opposed to not answering. */
  private isAnswer(error: unknown): boolean {
    return error instanceof this.kafka.ResponseError || error instanceof FiresteelError;
  }

  /** After any failure the leaders are looked up again. */
  async ask<T>(broker: Address | undefined, request: (connection: Connection) => Promise<T>): Promise<T> {
    try {
      if (broker === undefined) throw new Error('a partition has no leader');
      return await request(await this.pool.get(broker));
    } catch (error) {
      this.topics.clear();
      if (broker !== undefined && !this.isAnswer(error)) {
        // The client cannot go on with a connection on which a request has timed out.
        this.pool.getEstablishedConnection(broker)?.socket.destroy();
        this.brokers.delete(showAddress(broker));
        this.addBroker(broker);
      }
      throw error;
    }
  }

  /** Asks one broker after another until one answers. */
  async askAny<T>(request: (connection: Connection) => Promise<T>): Promise<T> {
    let failure: unknown;
    for (const broker of [...this.brokers.values()]) {
      try {
        return await this.ask(broker, request);
      } catch (error) {
        if (this.isAnswer(error)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  private async checkVersion(connection: Connection): Promise<void> {
    const { apiKeys } = await this.kafka.apiVersionsV3.api.async(connection, CLIENT_ID, '1');
    if (!apiKeys.some(({ name, maxVersion }) => name === 'Fetch' && maxVersion >= FETCH_VERSION))
      throw new FiresteelError('BAD_INPUT', 'This Kafka is older than 3.1, and cannot be used. Upgrade it.');
    this.isVersionChecked = true;
  }

  /** The topics as a broker has them now. */
  async describe(names: string[]): Promise<Topic[]> {
    const { brokers, topics } = await this.askAny(async (connection) => {
      if (!this.isVersionChecked) await this.checkVersion(connection);
      const { api } = this.kafka.metadataV12;
      return api.async(connection, names, false, false).catch((error) => {
        // The client also throws for one partition with no leader, which need not hold up the others.
        const answer: Awaited<ReturnType<typeof api.async>> | undefined = error.response;
        if (answer?.topics.every(({ errorCode }) => errorCode === 0)) return answer;
        throw error;
      });
    });
    for (const broker of brokers) this.addBroker(broker);
    for (const { name, topicId, partitions } of topics) {
      const leaders: Topic['leaders'] = [];
      for (const { partitionIndex, leaderId, leaderEpoch } of partitions)
        leaders[partitionIndex] = { address: brokers.find(({ nodeId }) => nodeId === leaderId), epoch: leaderEpoch };
      this.topics.set(name as string, { id: topicId, leaders });
    }
    return names.map((name) => this.topics.get(name) as Topic);
  }

  /** The topic as it was last described, if no request has failed since. */
  async topic(name: string): Promise<Topic> {
    return this.topics.get(name) ?? (await this.describe([name]))[0];
  }

  close(): Promise<void> {
    // A frozen broker would never finish an orderly close.
    for (const [, connection] of this.pool) connection.socket.destroy();
    return this.pool.close();
  }
}

/** Kafka's requests list partitions under the names of their topics. */
export function byTopic<Own extends { topic: string }, Partition>(
  all: Own[],
  partitionOf: (own: Own) => Partition,
): { name: string; partitions: Partition[] }[] {
  return [...new Set(all.map(({ topic }) => topic))].map((name) => ({
    name,
    partitions: all.filter(({ topic }) => topic === name).map(partitionOf),
  }));
}
