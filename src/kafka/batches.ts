// Turns the bytes that a fetch gives into messages. Each batch is checked and expanded here, and not by the client,
// which ignores checksums, cannot expand all that Java writes, and does not say which batch it has failed on.
import { isUtf8 } from 'node:buffer';
import type { KafkaRecord } from '@platformatic/kafka';
import type { KafkaMessage } from '../api/kafka.js';
import { FiresteelError } from '../common/errors.js';
import { MB } from '../common/text.js';
import type { Kafka } from './client.js';
import { loadCodec } from './codecs.js';
import { type Loss, type OffsetRange, showPartition } from './ranges.js';

/** Where the fields of a batch's header are, in version 2 of Kafka's message format. */
const AT = {
  firstOffset: 0,
  length: 8,
  afterLength: 12,
  version: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTime: 27,
  maxTime: 35,
  producerId: 43,
  count: 57,
  records: 61,
};
const VERSION = 2;
/** A fetch of a megabyte can expand a thousandfold. The batches after this much are left for the next fetch. */
const MAX_EXPANDED_BYTES = 4 * MB;
// The bits of a batch's attributes.
const CODEC = 0x07;
const HAS_APPEND_TIME = 0x08;
const IS_TRANSACTIONAL = 0x10;
const IS_CONTROL = 0x20;

export interface FetchedBytes {
  records: Buffer;
  /** The aborted transactions that overlap them. */
  aborted: { producerId: bigint; firstOffset: number }[];
}

export interface Fetched {
  messages: KafkaMessage<unknown>[];
  /** The offset to go on from. Compaction and transactions leave gaps, so the messages do not tell it. */
  next: number;
}

const numberAt = (batch: Buffer, at: number): number => Number(batch.readBigInt64BE(at));

/** A fetch may end in the middle of a batch, which the next fetch gives whole. */
function* batchesIn(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at + AT.afterLength <= bytes.length; ) {
    const end = at + AT.afterLength + bytes.readUInt32BE(at + AT.length);
    if (end > bytes.length) return;
    yield bytes.subarray(at, end);
    at = end;
  }
}

export class BatchDecoder {
  constructor(
    private readonly kafka: Kafka,
    private readonly isText: boolean,
    /** It throws, unless a batch that cannot be decoded is to be skipped. */
    private readonly onLoss: (loss: Loss) => void,
  ) {}

  /** As in Kafka's own consumer, a producer's records are dropped from the start of an aborted transaction up to its next marker. */
  async decode({ records, aborted }: FetchedBytes, range: OffsetRange): Promise<Fetched> {
    const fetched: Fetched = { messages: [], next: range.from };
    const ahead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
    const aborting: Set<bigint | undefined> = new Set();
    let expandedBytes = 0;
    for (const batch of batchesIn(records)) {
      if (expandedBytes > MAX_EXPANDED_BYTES) break;
      const first = numberAt(batch, AT.firstOffset);
      if (first >= range.until) return { ...fetched, next: range.until };
      if (batch[AT.version] !== VERSION || batch.length < AT.records)
        throw unreadable(
          first,
          range,
          `is in version ${batch[AT.version]} of Kafka's message format, and only ${VERSION} is read`,
        );
      const [attributes, producerId] = [batch.readInt16BE(AT.attributes), batch.readBigInt64BE(AT.producerId)];
      // The client's crc32c copies what it is given byte by byte, unless that is one of its own buffers.
      const isIntact =
        this.kafka.crc32c(this.kafka.Reader.from(batch.subarray(AT.attributes)).buffer) ===
        batch.readUInt32BE(AT.checksum);
      if (!isIntact) this.onLoss(undecodable(first, range, 'its checksum is wrong'));
      fetched.next = Math.max(fetched.next + 1, first + batch.readInt32BE(AT.lastOffsetDelta) + 1);
      while (ahead.length > 0 && ahead[ahead.length - 1].firstOffset < fetched.next)
        aborting.add(ahead.pop()?.producerId);
      if (attributes & IS_CONTROL) aborting.delete(producerId);
      if (!isIntact || attributes & IS_CONTROL || (attributes & IS_TRANSACTIONAL && aborting.has(producerId))) continue;
      const own = await this.recordsOf(batch, range);
      for (const { length } of own) expandedBytes += length;
      this.addMessages(batch, own, range, fetched.messages);
    }
    return fetched;
  }

  private async recordsOf(batch: Buffer, range: OffsetRange): Promise<KafkaRecord[]> {
    const { kafka } = this;
    const [first, count] = [numberAt(batch, AT.firstOffset), batch.readInt32BE(AT.count)];
    const id = batch.readInt16BE(AT.attributes) & CODEC;
    const codec = await loadCodec(kafka, id);
    if (codec === undefined) throw unreadable(first, range, `is compressed with codec ${id}, which is not known`);
    const records: KafkaRecord[] = [];
    try {
      // Compaction can leave a header with nothing after it.
      if (count === 0) return records;
      const reader = kafka.Reader.from(codec.expand(batch.subarray(AT.records)));
      while (records.length < count) records.push(kafka.readRecord(reader));
      if (reader.remaining === 0) return records;
    } catch {
      // It is reported below. The codecs' own words, such as "unreachable", would only mislead.
    }
    this.onLoss(undecodable(first, range, `its records cannot be decoded, with the compression ${codec.name}`));
    return [];
  }

  private addMessages(batch: Buffer, records: KafkaRecord[], range: OffsetRange, into: KafkaMessage<unknown>[]): void {
    const { topic, partition, from, until } = range;
    const [firstOffset, firstTimeMs] = [numberAt(batch, AT.firstOffset), numberAt(batch, AT.firstTime)];
    const appendedMs = batch.readInt16BE(AT.attributes) & HAS_APPEND_TIME ? numberAt(batch, AT.maxTime) : undefined;
    for (const record of records) {
      const offset = firstOffset + record.offsetDelta;
      if (offset < from || offset >= until) continue;
      const decode = (bytes: Buffer | null): unknown => {
        if (bytes === null || !this.isText) return bytes;
        if (isUtf8(bytes)) return bytes.toString();
        const place = `The message at offset ${offset} of ${showPartition(range)},`;
        throw new FiresteelError('BAD_INPUT', `${place} is not UTF-8. Read it with { encoding: 'bytes' }.`);
      };
      const timeMs = appendedMs ?? firstTimeMs + Number(record.timestampDelta);
      const headers = record.headers.map(([name, value]): [string, unknown] => [String(name ?? ''), decode(value)]);
      into.push({ topic, partition, offset, timeMs, key: decode(record.key), value: decode(record.value), headers });
    }
  }
}

function undecodable(offset: number, range: OffsetRange, reason: string): Loss {
  return {
    cause: `The batch of messages at offset ${offset} of ${showPartition(range)}, is damaged (${reason})`,
    skipping: 'go on without it',
  };
}

function unreadable(offset: number, range: OffsetRange, reason: string): FiresteelError {
  return new FiresteelError(
    'BAD_INPUT',
    `The batch of messages at offset ${offset} of ${showPartition(range)}, ${reason}. ` +
      "Copy the messages to a new topic with Kafka's own tools, and read that.",
  );
}
