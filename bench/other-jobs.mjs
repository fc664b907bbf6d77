// Twenty jobs with many kinds of key, value and operator, to see whether what V8 learns from them slows a later one.
class Point {
  constructor(x) {
    this.x = x;
  }
}

const KEYS = [
  (x) => x % 999,
  (x) => `ключ${x % 999}`,
  (x) => [x % 9, `k${x % 99}`],
  (x) => ({ id: BigInt(x % 999) }),
  (x) => new Date(x % 999),
];
const VALUES = [
  (x) => x / 3,
  (x) => ({ x, tags: [`${x}`] }),
  (x) => new Point(x),
  (x) => new Map([[x, null]]),
  (x) => Float32Array.of(x),
];
const JOBS = [
  (pairs) => pairs.reduceByKey((a) => a),
  (pairs) => pairs.sortByKey(false),
  (pairs) => pairs.cache().join(pairs.reduceByKey((_, b) => b)),
  (pairs) => pairs.groupByKey().flatMap(([, values]) => values),
];

export async function runOtherJobs(sc) {
  for (let i = 0; i < 20; i++) {
    const [keyOf, valueFor] = [KEYS[i % 5], VALUES[(i + Math.floor(i / 5)) % 5]];
    await JOBS[i % 4](sc.range(50_000).map((x) => [keyOf(x), valueFor(x)])).count();
  }
}
