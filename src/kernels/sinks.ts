// The task's half of the actions. Each makes a sink for one partition.
import { ByteWriter } from '../codec/bytes.js';
import { compareBytes } from '../codec/hash.js';
import { writeKey } from '../codec/key.js';
import { promised } from './checks.js';
import type { RowSink, TaskEnv } from './task-env.js';

export function count(_: TaskEnv): RowSink<number> {
  let rows = 0;
  return {
    add(): boolean {
      rows++;
      return false;
    },
    finish: () => rows,
  };
}

/** A row, after its encoded key. */
export type Ranked = [key: string, row: unknown];

/** The first `k` in order. Rows that tie stay as they came. */
export function bestOf(rows: Ranked[], k: number, direction: 1 | -1): Ranked[] {
  return rows.sort(([a], [b]) => (a === b ? 0 : a < b ? -direction : direction)).slice(0, k);
}

/** Keeps the `k` smallest rows, or with `direction` -1 the largest. A row that cannot be among them is not copied. */
export function best(
  task: TaskEnv,
  k: number,
  direction: 1 | -1,
  keyOf?: (row: unknown) => unknown,
): RowSink<Ranked[]> {
  const key = new ByteWriter();
  const bar = new ByteWriter();
  let kept: Ranked[] = [];
  return {
    add(row: unknown): boolean {
      const rank = keyOf === undefined ? row : keyOf(row);
      if (rank instanceof Promise) throw promised(rank, task.label);
      key.length = 0;
      writeKey(key, rank);
      if (bar.length > 0 && compareBytes(key.view, 0, key.length, bar.view, 0, bar.length) !== -direction) return false;
      if (kept.push([key.bytes.toString('latin1', 0, key.length), task.copier.detach(row)]) < 2 * k) return false;
      kept = bestOf(kept, k, direction);
      bar.length = 0;
      bar.raw(Buffer.from(kept[k - 1][0], 'latin1'));
      return false;
    },
    finish: () => bestOf(kept, k, direction),
  };
}

/** The rows at those of the ascending `positions` that are in this partition, which starts at `starts[partition]`. */
export function pick(
  task: TaskEnv,
  positions: Float64Array,
  starts: number[],
): RowSink<{ seen: number; rows: unknown[] }> {
  const start = starts[task.partition];
  const rows: unknown[] = [];
  let next = positions.findIndex((position) => position >= start);
  let seen = 0;
  return {
    add(row: unknown): boolean {
      for (; next >= 0 && positions[next] === start + seen; next++) rows.push(task.copier.detach(row));
      seen++;
      return false;
    },
    finish: () => ({ seen, rows }),
  };
}
