// The two requests whose answers are not left to the client to read. Each is for one partition. The fields that are
// skipped are named in Kafka's protocol guide.
import type { Connection, Reader } from '@platformatic/kafka';
import { MB } from '../common/text.js';
import type { FetchedBytes } from './batches.js';
import type { Kafka } from './client.js';
import type { OffsetRange } from './ranges.js';

/** What a client gives in place of a replica's id. */
export const CONSUMER = -1;
export const READ_COMMITTED = 1;
const FETCH_BYTES = MB;

/** `parse` gets a function that throws for an error code, as the client's own parsers do. */
function send<Args extends unknown[], Answer>(
  kafka: Kafka,
  connection: Connection,
  request: {
    api: { key: number; version: number };
    createRequest(...args: Args): ReturnType<Kafka['Writer']['create']>;
  },
  args: Args,
  parse: (reader: Reader, check: (code: number) => void) => Answer,
): Promise<Answer> {
  const { key, version } = request.api;
  const check = (code: number): void => {
    if (code !== 0) throw new kafka.ResponseError(key, version, { '/': [code, null] }, {});
  };
  const api = kafka.createAPI<Args, Answer>(key, version, request.createRequest, (_id, _key, _version, reader) =>
    parse(reader, check),
  );
  return api.async(connection, ...args);
}

/** The batches from the start of the range on, left as bytes. */
export function fetchBytes(
  kafka: Kafka,
  connection: Connection,
  range: OffsetRange,
  topicId: string,
): Promise<FetchedBytes> {
  const wanted = {
    partition: range.partition,
    currentLeaderEpoch: range.epoch ?? -1,
    lastFetchedEpoch: -1,
    fetchOffset: BigInt(range.from),
    partitionMaxBytes: FETCH_BYTES,
  };
  const topics = [{ topicId, partitions: [wanted] }];
  return send(
    kafka,
    connection,
    kafka.fetchV13,
    [0, 1, FETCH_BYTES, READ_COMMITTED, 0, -1, topics, [], ''],
    (reader, check) => {
      check(reader.skip(4).readInt16());
      // A broker that is throttling its client gives no partition. The length of an array is stored plus one.
      if (reader.skip(4).readUnsignedVarInt() <= 1 || reader.skip(16).readUnsignedVarInt() <= 1)
        return { records: Buffer.alloc(0), aborted: [] };
      check(reader.skip(4).readInt16());
      const aborted = reader
        .skip(24)
        .readArray(() => ({ producerId: reader.readInt64(), firstOffset: Number(reader.readInt64()) }));
      return { aborted, records: reader.skip(4).readBytes() };
    },
  );
}

/**
 * Where the messages that were written up to `epoch` end, or -1 if the leader has not reached that epoch.
 * The client's parser swaps the partition and the error code, and so works only for partition 0.
 */
export function fetchEndOfEpoch(
  kafka: Kafka,
  connection: Connection,
  held: OffsetRange,
  epoch: number,
): Promise<number> {
  const wanted = { partitionIndex: held.partition, currentLeaderEpoch: held.epoch ?? -1, leaderEpoch: epoch };
  const topics = [{ name: held.topic, partitions: [wanted] }];
  return send(kafka, connection, kafka.offsetForLeaderEpochV4, [CONSUMER, topics], (reader, check) => {
    reader.skip(4).readUnsignedVarInt();
    reader.readString();
    reader.readUnsignedVarInt();
    check(reader.readInt16());
    return Number(reader.skip(8).readInt64());
  });
}
