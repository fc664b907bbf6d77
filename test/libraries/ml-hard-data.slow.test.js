// Data on which a solver can stop at a useless model. Each gets the right model, or an error that names the cause.
import * as ml from 'firesteel/ml';
import { expect, test } from 'vitest';
import { seededRandom } from '../../dist/common/random.js';
import { add, record, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const rdd = (rows) => sc.parallelize(rows, 1);
const REGRESSIONS = [ml.linearRegression, ml.logisticRegression];

/** Features from 0 to 1, and a label of 0 or 1 that follows the first two. */
function plainRows(count, width) {
  const random = seededRandom(count, width);
  return times(count, () => times(width, random)).map((features) => ({
    label: Number(features[0] + features[1] > 2 * random()),
    features,
  }));
}

const withFeature = (rows, j, make) => rows.map((row, i) => ({ ...row, features: row.features.with(j, make(row, i)) }));
const guessOf = (model, { features }) => model.predictProbability?.(features)[1] ?? model.predict(features);

/** Trains on two forms of the same rows, and expects the same predictions. */
async function expectSameFit(train, rows, plain, digits) {
  const [model, wanted] = [await train(rdd(rows)), await train(rdd(plain))];
  const gap = rows.map((row, i) => Math.abs(guessOf(model, row) - guessOf(wanted, plain[i]))).reduce(add) / rows.length;
  expect([model.converged, gap]).toEqual([true, expect.closeTo(0, digits)]);
}

test.each([1, -1e21, 1e-9])('a feature that holds 0.3 and 0.1 + 0.2, times %d, is constant', async (unit) => {
  const rows = withFeature(plainRows(200, 3), 2, ({ label }) => unit * (label ? 0.3 : 0.1 + 0.2));
  const exact = withFeature(rows, 2, () => unit * 0.3);
  for (const train of REGRESSIONS) {
    for (const options of [{}, { regParam: 0.01 }]) expect((await train(rdd(rows), options)).coefficients[2]).toBe(0);
    await expectSameFit((own) => train(own, { fitIntercept: false }), rows, exact, 6);
  }
  const scaler = await ml.standardScaler(rdd(rows));
  expect([scaler.std[2], scaler.transform(rows[0].features)[2]]).toEqual([0, 0]);
  expect((await ml.kMeans(rdd(rows), 2)).cost).toBe((await ml.kMeans(rdd(exact), 2)).cost);
});

test('shares that add up to 1 are constant, as a feature and as a label', async () => {
  const totalOf = ({ features }) => features.map((value) => value / features.reduce(add)).reduce(add);
  const rows = plainRows(100, 50).map((row) => ({ label: totalOf(row), features: [row.features[0], totalOf(row)] }));
  expect(new Set(rows.map(({ label }) => label)).size).toBeGreaterThan(3);
  expect((await ml.linearRegression(rdd(rows))).coefficients).toEqual([expect.closeTo(0, 12), 0]);
});

test.each([1.7e12, 1.7e15])('times from %d that differ by 1 are not constant', async (start) => {
  const rows = times(40, (i) => ({ label: 3 * (i % 2), features: [start + (i % 2)] }));
  expect((await ml.linearRegression(rdd(rows))).coefficients).toEqual([expect.closeTo(3, 9)]);
  expect((await ml.standardScaler(rdd(rows))).std).toEqual([expect.closeTo(Math.sqrt(10 / 39), 12)]);
});

test.each([1e12, Number.MAX_SAFE_INTEGER, -9_999_999_999, 2 ** 31 - 1, 99_999, 3.4e38, 1.234e13])(
  'the placeholder %d is refused by its feature',
  async (value) => {
    const rows = plainRows(100, 70);
    const inRow = rows.with(7, { label: 1, features: Array(70).fill(value) });
    const inMost = withFeature(rows, 1, ({ label, features }, i) => (label && i % 9 ? value : features[1]));
    for (const train of [...REGRESSIONS, ml.standardScaler, ...(value > 0 ? [ml.naiveBayes] : [])]) {
      await expect(train(rdd(inRow))).rejects.toThrow(/cannot use feature 0\. .* 70 in all/);
      await expect(train(rdd(inMost))).rejects.toThrow(`cannot use feature 1. It holds ${value},`);
    }
    const inLabel = rows.with(7, { ...rows[7], label: value });
    await expect(ml.linearRegression(rdd(inLabel))).rejects.toThrow('cannot use the label');
  },
);

test('so are several placeholders in one feature, one among times or tiny values, and values too small to square', async () => {
  const rows = plainRows(100, 2);
  const mixed = withFeature(rows, 1, ({ features }, i) => [1e12, 2 ** 53, -9_999_999_999][i] ?? features[1]);
  const timed = withFeature(rows, 1, ({ features }, i) => (i === 0 ? 2 ** 53 : 1.7e12 + 3e10 * features[1]));
  const tiny = withFeature(rows, 1, ({ features }) => 1e-200 * features[1]);
  const small = withFeature(rows, 1, ({ features }, i) => (i === 0 ? -999 : 1e-12 * features[1]));
  for (const own of [mixed, timed, small, tiny])
    await expect(ml.linearRegression(rdd(own))).rejects.toThrow('feature 1');
});

test('the remedy for a placeholder works, among times too', async () => {
  const flagged = (start) =>
    plainRows(300, 2).map(({ label, features: [a, b] }, i) => ({
      label,
      features: i % 3 ? [a, start + Math.floor(6e4 * b), 0] : [a, 0, 1],
    }));
  for (const train of REGRESSIONS) await expectSameFit(train, flagged(1.7e12), flagged(0), 4);
});

test.each([
  [ml.logisticRegression, 70],
  [ml.linearRegression, 260],
])('a difference of 1e-11 between two features is found, %#', async (train, width) => {
  const plain = plainRows(700, width);
  const rows = withFeature(plain, 1, ({ features }) => features[2] + 1e-11 * features[1]);
  await expectSameFit(train, rows, plain, 2);
});

test.each([
  ['a heavy tail', (x) => Math.floor((1 - x) ** -3)],
  ['amounts up to a cap of nines', (x) => Math.min(999_999, Math.floor(1e3 / x ** 2))],
  ['large amounts beside what rounding left of zeros', (x) => (x > 0.8 ? 1e6 * x : 1e-12 * Math.round(3 * x))],
  ['a steep kernel', (x) => Math.exp(-30 * x)],
  ['a missing value of -999', (x) => (x > 0.9 ? -999 : x)],
  ['a flag of 0 or 1e12', (x) => (x > 0.9 ? 1e12 : 0)],
])('%s is ordinary data', async (_, make) => {
  const rows = withFeature(plainRows(400, 3), 1, ({ features }) => make(features[1]));
  for (const train of REGRESSIONS) {
    const model = await train(rdd(rows));
    // At the optimum, the errors have nothing in common with the feature.
    const terms = rows.map((row) => (guessOf(model, row) - row.label) * row.features[1]);
    const share = terms.reduce(add) / terms.map(Math.abs).reduce(add);
    expect([model.converged, share]).toEqual([true, expect.closeTo(0, 4)]);
  }
});

test('more features than rows are fitted exactly', async () => {
  const rows = plainRows(40, 300);
  for (const train of REGRESSIONS) {
    const model = await train(rdd(rows));
    expect([model.converged, ...rows.map((row) => guessOf(model, row))]).toEqual([
      true,
      ...rows.map(({ label }) => expect.closeTo(label, 3)),
    ]);
  }
});

test('an ordinary fit takes few passes besides its steps', async () => {
  const jobs = record(sc, 'jobStart');
  const { iterations } = await ml.logisticRegression(rdd(plainRows(500, 10)));
  // The first row, the summary, the variances, the start and the Hessian.
  expect(jobs.splice(0).length).toBe(iterations + 5);
  await ml.linearRegression(rdd(plainRows(500, 10)));
  expect(jobs.length).toBe(4);
});

test('rare features with heavy tails converge in three classes, to weights that add up to 0', async () => {
  const random = seededRandom(7, 0);
  const amount = (j) => (random() < [0.005, 0.05, 0.3][j % 3] ? Math.round(Math.exp(14 * random())) : 0);
  const rows = times(900, () => times(24, amount)).map((features) => {
    const scores = times(3, (k) => 4 * random() + Math.log1p(features[k]) - Math.log1p(features[k + 4]) / 2);
    return { label: scores.indexOf(Math.max(...scores)), features };
  });
  const { converged, iterations, interceptVector } = await ml.logisticRegression(rdd(rows));
  expect([converged, iterations > 100, interceptVector.reduce(add)]).toEqual([true, true, expect.closeTo(0, 6)]);
});

test.each([
  [[99_999], 18],
  [[-666_666_666, -999_999_999], 18],
  [[99_999_999, 87_654_321], 18],
  [[Date.UTC(9999, 11, 31)], 1.7e12],
])('the codes %j are refused among values from %d', async (codes, least) => {
  const rows = sc.range(1000).map((i) => ({ label: i % 62, features: [codes[i] ?? least + (i % 62)] }));
  await expect(ml.linearRegression(rows)).rejects.toThrow('cannot use feature 0');
});

test('what rounding leaves of zero is constant, and a tiny measurement is not', async () => {
  const rows = sc.range(1000).map((i) => {
    const [a, b] = [((i * 37) % 1000) / 100, ((i * 91) % 777) / 100];
    return { label: (i % 62) + Math.sin(i), features: [(i % 62) * 1e-15, Math.round((a + b) * 100) / 100 - a - b] };
  });
  const [tiny, residue] = (await ml.linearRegression(rows)).coefficients;
  expect([tiny * 1e-15, residue]).toEqual([expect.closeTo(1, 2), 0]);
});
