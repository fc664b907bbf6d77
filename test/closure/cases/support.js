import assert from 'node:assert/strict';

export const same = assert.deepEqual;
export const apply = (sc, f, rows = [1, 2]) => sc.parallelize(rows, 1).map(f).collect();
export const refuses = (sc, f, pattern) => assert.throws(() => sc.range(1).map(f), pattern);

/** The rows are spread over several tasks. The function may be refused at once, or by a task. */
export const spread = async (sc, f, rows = [1, 2, 1, 2, 3, 3]) => sc.parallelize(rows, 3).mapAsync(f).collect();
export const fails = (sc, f, pattern, rows = undefined) => assert.rejects(spread(sc, f, rows), pattern);
