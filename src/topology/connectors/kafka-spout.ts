// A spout of Kafka's messages. A broker that is away is waited for, and lost or unreadable messages fail the topology.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KafkaReadOptions } from '../../api/kafka.js';
import { FiresteelError } from '../../common/errors.js';
import { kafkaError, patiently } from '../../kafka/client.js';
import { Cluster } from '../../kafka/cluster.js';
import type { FromThread } from '../protocol.js';
import type { SpoutHooks } from '../thread/retries.js';
import type { Surroundings } from '../thread/runner.js';
import { Assignment, type Delivery, type MessageId } from './kafka-assignment.js';

const COMMIT_MS = 500;
const IDLE_MS = 5;

export function kafkaHooks(
  { counts, host }: Surroundings,
  options: KafkaReadOptions & { topics: string[] },
  groupId: string,
  onGiveUp: SpoutHooks['onGiveUp'],
): SpoutHooks {
  let cluster: Cluster;
  let assignment: Assignment;
  let [fetched, at]: [Delivery[], number] = [[], 0];
  const noteFailure = (action: string, error: unknown): void => {
    counts.failure = { message: kafkaError(options, action, error).message };
  };
  /** A thread that was started again would meet the same batch, or could miss a loss because Kafka has dropped the offsets. */
  const failTopology = (error: unknown): Promise<never> => {
    if (!(error instanceof FiresteelError) || error.code === 'STORE_FAILED') throw error;
    host.tell({ type: 'fatal', failure: { message: error.message } } satisfies FromThread);
    return new Promise(() => {});
  };
  async function keepCommitting(signal: AbortSignal): Promise<void> {
    while (await sleep(COMMIT_MS, true, { signal }).catch(() => false))
      await assignment.commit().catch((error) => noteFailure('commit offsets', error));
  }
  return {
    onGiveUp,
    async open(task): Promise<void> {
      cluster = await Cluster.open(options);
      assignment = new Assignment(cluster, options, groupId, task, noteFailure);
      await cluster
        .describe(options.topics)
        .catch((error) => Promise.reject(kafkaError(options, `find ${options.topics.join(', ')}`, error)));
      await patiently(options, `use the group ${groupId}`, task.signal, () => assignment.open()).catch(failTopology);
      void keepCommitting(task.signal);
    },
    next(out): unknown {
      if (at < fetched.length) {
        const { message, id } = fetched[at++];
        return out.emit(message, id);
      }
      const take = (deliveries: Delivery[]): unknown => {
        [fetched, at] = [deliveries, 0];
        return deliveries.length === 0 && sleep(IDLE_MS);
      };
      return assignment.fetch().then(take, failTopology);
    },
    settled: (id) => assignment.settle(id as MessageId),
    close: () =>
      patiently(options, 'commit offsets', undefined, () => assignment.commit()).finally(() => cluster.close()),
  };
}
