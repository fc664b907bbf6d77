// Decodes Arrow's metadata, which is in Flatbuffers. The library reads past the end of damaged metadata, for as long as
// a count in it says. So it is first gone through with a limit on the reads.
import { DataType, type Field, Message, Schema } from 'apache-arrow';
import { DictionaryBatch as RawDictionaryBatch } from 'apache-arrow/fb/dictionary-batch';
import { Footer as RawFooter } from 'apache-arrow/fb/footer';
import { Message as RawMessage } from 'apache-arrow/fb/message';
import { RecordBatch as RawRecordBatch } from 'apache-arrow/fb/record-batch';
import { Schema as RawSchema } from 'apache-arrow/fb/schema';
import { Footer } from 'apache-arrow/ipc/metadata/file';
import { DictionaryBatch, RecordBatch } from 'apache-arrow/ipc/metadata/message';
import { ByteBuffer } from 'flatbuffers';
import { check } from './validate.js';

/** Sound metadata takes one or two. */
const MAX_READS_PER_BYTE = 32;

class LimitedBuffer extends ByteBuffer {
  private readsLeft: number = MAX_READS_PER_BYTE * this.capacity();

  override readInt32(offset: number): number {
    check(--this.readsLeft > 0, 'metadata');
    return super.readInt32(offset);
  }
}

function limited(bytes: Uint8Array): LimitedBuffer {
  return new LimitedBuffer(new Uint8Array(bytes));
}

export function checkedFooter(bytes: Uint8Array): Footer {
  const raw = RawFooter.getRootAsFooter(limited(bytes));
  Schema.decode(raw.schema() as RawSchema);
  check(Math.abs(raw.recordBatchesLength()) + Math.abs(raw.dictionariesLength()) < bytes.length, 'metadata');
  return Footer.decode(bytes);
}

/** The first message of a stream. */
export function checkedSchema(bytes: Uint8Array): Schema {
  const message = Message.decode(bytes);
  check(message.isSchema(), 'metadata');
  return Schema.decode(RawMessage.getRootAsMessage(limited(bytes)).header(new RawSchema()));
}

/** A batch lists a node for each column, followed by those of the columns within it. */
function nodeCount({ type }: Field): number {
  const children: Field[] = DataType.isDictionary(type) ? [] : (type.children ?? []);
  return children.reduce((count, child) => count + nodeCount(child), 1);
}

/** A batch of rows, or of a dictionary's values. */
export function checkedMessage(bytes: Uint8Array, schema: Schema): Message {
  const message = Message.decode(bytes);
  const raw = RawMessage.getRootAsMessage(limited(bytes));
  check(message.isRecordBatch() || message.isDictionaryBatch(), 'metadata');
  const { length, nodes, buffers } = message.isRecordBatch()
    ? RecordBatch.decode(raw.header(new RawRecordBatch()))
    : DictionaryBatch.decode(raw.header(new RawDictionaryBatch()));
  check(
    buffers.every((own) => own.offset >= 0 && own.length >= 0 && own.offset + own.length <= message.bodyLength),
    'lengths',
  );
  // The library would pad a column, or cut it, to the length of its batch.
  let at = 0;
  for (const field of message.isRecordBatch() ? schema.fields : []) {
    check(length >= 0 && nodes[at]?.length === length, 'lengths');
    at += nodeCount(field);
  }
  check(at === 0 ? nodes.length === 0 || message.isDictionaryBatch() : at === nodes.length, 'lengths');
  return message;
}
