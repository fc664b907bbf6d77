import { OpenFile } from '../../dist/io/open-file.js';
import { planSplits } from '../../dist/io/splits.js';

/** Reads local files in this thread as tasks would, with any number of splits and any size of buffer. */
export function readInSplits(reader, files, partitions, chunkBytes, options = {}, heapBytes = 1e8) {
  const format = { encoding: 'utf-8', onBadBytes: 'fail', ...options };
  const context = { heapBytes, onBytes() {}, onSkipped() {} };
  return planSplits(files, partitions, 1)
    .flat()
    .flatMap(({ file, start, end }) => {
      const open = new OpenFile(file, undefined, false, chunkBytes);
      try {
        return [...reader(open, start, end, format, context)].flat();
      } finally {
        open.close();
      }
    });
}
