// Finds the messages of an Arrow file or stream. The library passes over damage without a word, or loops on it, so each
// message is checked here before the library gets it.
import { Message, type Schema } from 'apache-arrow';
import { ChunkReader } from '../../io/chunk-reader.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import { wrongFormat } from '../signatures.js';
import { checkedFooter, checkedMessage, checkedSchema } from './metadata.js';
import { check } from './validate.js';

const MAGIC = 'ARROW1';
const CONTINUATION = -1;
const PREFIX_BYTES = 8;
const END_OF_STREAM = Buffer.from('ffffffff00000000', 'hex');
/** Between the last batch of a file and its footer there is at most an end mark, and padding. */
const MAX_GAP_BYTES = 72;

/** The file's schema, its dictionaries, and the batches that start in the range. */
function* fileMessages(file: OpenFile, start: number, end: number): Generator<Uint8Array> {
  const footerEnd = file.size - MAGIC.length - 4;
  const footerBytes = file.read(footerEnd, file.size).readInt32LE();
  const footerStart = footerEnd - footerBytes;
  check(footerBytes > 0 && footerStart > 0, 'lengths');
  const footer = checkedFooter(file.read(footerStart, footerEnd));
  const [dictionaries, batches] = [[...footer.dictionaryBatches()], [...footer.recordBatches()]];
  check(dictionaries.length === 0 || footer.schema.dictionaries.size > 0, 'metadata');
  const blocks = [...dictionaries, ...batches].sort((a, b) => a.offset - b.offset);
  const endOf = (block: (typeof blocks)[number]): number => block.offset + block.metaDataLength + block.bodyLength;
  const isFollowed = (at: number, next: number): boolean => at <= next && next <= at + MAX_GAP_BYTES;
  // With no batches, all that comes before the footer is a copy of its schema.
  check(
    blocks.every((block, i) => block.offset > 0 && isFollowed(endOf(block), blocks[i + 1]?.offset ?? footerStart)) &&
      (blocks.length > 0 || footerStart <= 2 * (footerBytes + MAX_GAP_BYTES)),
    'offsets',
  );
  const schema = Message.encode(Message.from(footer.schema));
  const padded = 8 * Math.ceil(schema.length / 8);
  yield Buffer.concat([new Uint8Array(Int32Array.of(CONTINUATION, padded).buffer), schema], PREFIX_BYTES + padded);
  const own = batches.filter(({ offset }) => offset >= start && offset < end);
  for (const block of own.length === 0 ? [] : [...dictionaries, ...own]) {
    const bytes = file.read(block.offset, endOf(block));
    // Before Arrow 0.15, a message started with its length alone.
    const from = bytes.readInt32LE() === CONTINUATION ? PREFIX_BYTES : 4;
    const to = from + bytes.readInt32LE(from - 4);
    check(
      to > from && to + checkedMessage(bytes.subarray(from, to), footer.schema).bodyLength === bytes.length,
      'lengths',
    );
    yield bytes;
  }
}

function* streamMessages(file: OpenFile): Generator<Uint8Array> {
  const input = new ChunkReader(file.chunks());
  const take = (length: number): Buffer => {
    check(length >= 0 && length <= file.size - input.position, 'lengths');
    const bytes = Buffer.allocUnsafeSlow(length);
    input.read(bytes, 0, length);
    return bytes;
  };
  let schema: Schema | undefined;
  try {
    for (let prefix = take(PREFIX_BYTES); !prefix.equals(END_OF_STREAM); prefix = take(PREFIX_BYTES)) {
      check(prefix.readInt32LE() === CONTINUATION, 'lengths');
      const metadata = take(prefix.readInt32LE(4));
      const body = take(schema === undefined ? 0 : checkedMessage(metadata, schema).bodyLength);
      schema ??= checkedSchema(metadata);
      yield* [prefix, metadata, body];
    }
    if (!input.isAtEnd()) throw new Error('it has more after the end of its stream');
  } finally {
    input.close();
  }
}

/** The messages that belong to a range, as an Arrow stream. A file is divided by its batches, and a stream is not. */
export function messagesOf(file: OpenFile, start: number, end: number): Iterable<Uint8Array> | undefined {
  const [head, tail] = [file.read(0, 8), file.read(Math.max(0, file.size - 8), file.size)];
  const isFile = head.toString('latin1').startsWith(MAGIC);
  if (!isFile && head.length === 8 && head.readInt32LE() !== CONTINUATION)
    throw wrongFormat(file, 'Arrow IPC', '.arrow');
  if (isFile ? !tail.toString('latin1').endsWith(MAGIC) || file.size < 24 : !tail.equals(END_OF_STREAM))
    throw unreadable(file.path, 'is not whole Arrow IPC: it is cut short. Copy it again');
  if (isFile) return fileMessages(file, start, end);
  return start > 0 ? undefined : streamMessages(file);
}
