// The task's half of reading the two kinds of range that the reader of text files cannot: some of what a compressed
// file expands to, and a file that starts with zeros.
import { Decoder, type Encoding, encodingOf } from '../../formats/text/decoder.js';
import { LineSplitter, maxTextLengthOf } from '../../formats/text/line-splitter.js';
import { isSplittableEncoding } from '../../formats/text/text-file.js';
import { loadDecodersFor } from '../../io/decompress.js';
import { OpenFile } from '../../io/open-file.js';
import type { FileRange } from '../../io/splits.js';
import { readFiles } from '../../kernels/files.js';
import { ArraySource, chained, type Source } from '../../kernels/sources.js';
import type { Input, TaskEnv } from '../../kernels/task-env.js';

export interface TextRange extends FileRange {
  /** With this, `start` and `end` count in the expanded text, whose first line starts here. */
  textStart?: number;
}

const [LF, CR] = [10, 13];

/** The lines that start in the range. The ranges of an encoding that cannot be cut anywhere are cut between lines. */
function* linesIn(task: TaskEnv, { file, start, end, textStart = 0 }: TextRange, how: Encoding): Generator<string[]> {
  const opened = new OpenFile(file, task.streams);
  task.onEnd(() => opened.close());
  const splitter = new LineSplitter(file.path, undefined, maxTextLengthOf(task.heapBytes));
  let decoder: Decoder | undefined;
  let firstLineAt = textStart;
  let isCuttable = true;
  let isInside = false;
  let offset = opened.compression === undefined ? Math.max(textStart, start - 1) : 0;
  let lastByte = 0;
  for (const chunk of opened.chunks(Math.min(offset, file.size))) {
    if (chunk.length === 0) continue;
    if (decoder === undefined) {
      const [encoding, markBytes] = offset === 0 ? encodingOf(chunk, how.encoding) : [how.encoding, 0];
      decoder = new Decoder(file.path, { ...how, encoding });
      firstLineAt = Math.max(textStart, markBytes);
      isCuttable = isSplittableEncoding(encoding);
    }
    /** The index in the chunk of the first line that starts at `position` or later, or else the chunk's length. */
    const lineFrom = (position: number): number => {
      let at = Math.max(0, Math.max(position, firstLineAt) - offset);
      for (; isCuttable && at < chunk.length && offset + at !== firstLineAt; at++) {
        const before = at === 0 ? lastByte : chunk[at - 1];
        if (before === LF || (before === CR && chunk[at] !== LF)) break;
      }
      return Math.min(at, chunk.length);
    };
    const from: number = isInside ? 0 : lineFrom(start);
    const to = lineFrom(end);
    isInside = from < chunk.length;
    task.noteInput(to - from);
    yield splitter.push(decoder.decode(chunk.subarray(from, to), false));
    if (to < chunk.length) break;
    offset += chunk.length;
    lastByte = chunk[chunk.length - 1];
  }
  yield splitter.push(decoder?.decode(Buffer.alloc(0), true) ?? '', true);
  opened.close();
}

/** The one row of the input is the ranges of the partition. */
export async function readTextRanges(task: TaskEnv, [input]: Input[], how: Encoding): Promise<Source> {
  const [ranges] = (await input.iterable(task.label)) as Iterable<TextRange[]>;
  await loadDecodersFor(ranges);
  const open = async (range: TextRange): Promise<Source> =>
    range.textStart === undefined ? readFiles(task, [range], 'text', how) : new ArraySource(linesIn(task, range, how));
  return chained(
    ranges.map((range) => () => open(range)),
    true,
  );
}
