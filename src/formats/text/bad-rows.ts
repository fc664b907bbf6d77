// What `onBadRow` does with a malformed row of a CSV or a JSON Lines file.
import { BadRow } from '../../api/bad-row.js';
import type { BadRowOptions } from '../../api/files.js';
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { ReadContext } from '../format.js';

/** Adds what takes the row's place to `rows`, if anything does. `lineOf` may have to read the file. */
export type OnBadRow = (rows: unknown[], text: string, reason: string, lineOf: () => number) => void;

export function badRowHandler(path: string, { onBadRow, badRows }: BadRowOptions, context: ReadContext): OnBadRow {
  return (rows, text, reason, lineOf) => {
    if (onBadRow === 'keep') rows.push(new BadRow(path, lineOf(), text, reason));
    else if (onBadRow !== 'skip') {
      const remedy = "To go on past such rows, set `onBadRow` to 'skip' or 'keep'.";
      throw new FiresteelError(
        'BAD_ROW',
        `${path}:${lineOf()}: line ${lineOf()} ${reason}. It is ${show(text)}. ${remedy}`,
      );
    } else if (badRows === undefined) context.onSkipped();
    badRows?.add(1);
  };
}
