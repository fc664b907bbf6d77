import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as ml from 'firesteel/ml';
import { expect, test } from 'vitest';
import { seededRandom } from '../../dist/common/random.js';
import { add, folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const random = seededRandom(1, 0);
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const rdd = (rows) => sc.parallelize(rows, 3);
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const mean = (values) => values.reduce(add) / values.length;
const spread = (values, less = 0, centre = mean(values)) =>
  Math.sqrt(values.reduce((sum, value) => sum + (value - centre) ** 2, 0) / (values.length - less));
const near = (values, digits) => values.map((value) => expect.closeTo(value, digits));
const sparse = ({ label, features }) => {
  const indices = [...features.keys()].filter((j) => features[j] !== 0);
  return { label, features: { size: features.length, indices, values: indices.map((j) => features[j]) } };
};

/** A timestamp, something tiny, a flag and its opposite, a constant, and noise. */
const unscaled = times(600, (i) => [1.7e12 + 1e4 * random(), 1e-6 * random(), i % 2, 1 - (i % 2), 0.1, random()]);
const signal = ([time, tiny, flag]) => (time - 1.7e12) * 3e-4 + tiny * 2e6 - flag - 2;

/** How far a model is from the conditions that an optimum meets. `errors` are the loss's derivatives by each row's margin. */
function violation(rows, errors, weights, { l1 = 0, l2 = 0, less = 0 }) {
  const gaps = weights.map((weight, j) => {
    const column = rows.map(({ features }) => features[j] - rows[0].features[j]);
    const [centre, scale] = [mean(column), spread(column, less)];
    const slope =
      scale === 0 ? 0 : mean(column.map((value, i) => (errors[i] * (value - centre)) / scale)) + l2 * weight * scale;
    return weight === 0 ? Math.abs(slope) - l1 : Math.abs(slope + l1 * Math.sign(weight));
  });
  return Math.max(Math.abs(mean(errors)), ...gaps);
}

const PENALTIES = [
  [0, 0],
  [0.1, 0],
  [0.05, 0.5],
  [0.05, 1],
];

test.each(PENALTIES)(
  'linear regression is at its optimum on unscaled features, with a penalty of %d, %d of it L1',
  async (regParam, elasticNetParam) => {
    const rows = unscaled.map((features) => ({ label: signal(features) + random(), features }));
    const l2 = (regParam * (1 - elasticNetParam)) / spread(rows.map(({ label }) => label));
    for (const given of [rows, rows.map(sparse)]) {
      const model = await ml.linearRegression(rdd(given), { regParam, elasticNetParam });
      const errors = given.map(({ label, features }) => model.predict(features) - label);
      expect([model.converged, model.coefficients[4]]).toEqual([true, 0]);
      expect(violation(rows, errors, model.coefficients, { l1: regParam * elasticNetParam, l2 })).toBeLessThan(1e-5);
    }
  },
);

test('linear regression with many features, with no intercept, and with a constant label', async () => {
  const weights = times(300, (j) => j - 150);
  const wide = times(1500, () => weights.map(() => Number(random() < 0.05))).map((features) => ({
    label: dot(features, weights) + 7,
    features,
  }));
  const model = await ml.linearRegression(rdd(wide.map(sparse)));
  expect([model.converged, model.iterations > 0, model.intercept, ...model.coefficients]).toEqual([
    true,
    true,
    ...near([7, ...weights], 2),
  ]);
  const line = (labelOf) => rdd(times(5, (x) => ({ label: labelOf(x), features: [x, 1] })));
  expect(
    await ml.linearRegression(
      line((x) => 2 * x + 3),
      { fitIntercept: false },
    ),
  ).toMatchObject({ coefficients: near([2, 3], 9), intercept: 0 });
  expect(await ml.linearRegression(line(() => 4))).toMatchObject({ coefficients: near([0, 0], 9), intercept: 4 });
});

test.each(PENALTIES)(
  'logistic regression is at its optimum, for two classes and three, with a penalty of %d, %d of it L1',
  async (regParam, elasticNetParam) => {
    for (const classes of [
      [-1, 1],
      ['a', 'b', 'c'],
    ]) {
      const labelOf = (score) => classes[score < 0 ? 0 : score < 1.5 ? 1 : classes.length - 1];
      const rows = unscaled.map((features) => ({ label: labelOf(signal(features) + 4 * random() - 2), features }));
      const model = await ml.logisticRegression(rdd(rows), { regParam, elasticNetParam });
      expect([model.converged, model.classes]).toEqual([true, classes]);
      for (const [i, weights] of model.coefficientMatrix.entries()) {
        const k = classes.length === 2 ? 1 : i;
        const errors = rows.map(
          ({ label, features }) => model.predictProbability(features)[k] - Number(label === classes[k]),
        );
        const penalties = { l1: regParam * elasticNetParam, l2: regParam * (1 - elasticNetParam), less: 1 };
        expect(violation(rows, errors, weights, penalties)).toBeLessThan(1e-5);
      }
    }
  },
);

test('classes that a line separates converge, and too few steps do not', async () => {
  const rows = rdd(unscaled.map((features) => sparse({ label: signal(features) > 0, features })));
  const model = await ml.logisticRegression(rows);
  expect([
    model.converged,
    await rows.filter(({ label, features }) => model.predict(features) !== label).count(),
  ]).toEqual([true, 0]);
  expect(await ml.logisticRegression(rows, { maxIter: 2 })).toMatchObject({ converged: false, iterations: 2 });
});

test('features that differ only in their last digits, or have one huge value, keep their meaning', async () => {
  const spans = times(600, () => [1.7e12 + Math.floor(3e10 * random()), Math.floor(1000 * random())]);
  const timed = (labelOf) => rdd(spans.map(([start, ms]) => ({ label: labelOf(ms), features: [start, start + ms] })));
  expect((await ml.linearRegression(timed((ms) => ms))).coefficients).toEqual(near([-1, 1], 6));
  const labelOf = (ms) => ms + 100 * (ms % 7) > 800;
  const plain = spans.map(([, ms]) => ({ label: labelOf(ms), features: [ms] }));
  const [weight] = (await ml.logisticRegression(rdd(plain))).coefficients;
  const squeezed = await ml.logisticRegression(rdd([{ label: true, features: [2 ** 38] }, ...plain]));
  const paired = await ml.logisticRegression(timed(labelOf));
  expect([squeezed.coefficients[0] / weight, paired.coefficients[1] / weight]).toEqual([
    expect.closeTo(1, 3),
    expect.closeTo(1, 1),
  ]);
  expect([squeezed.converged, paired.converged]).toEqual([true, true]);
});

test('so they do in wide rows', async () => {
  const own = seededRandom(2, 0);
  const base = times(900, () => ({ start: 1.7e12 + Math.floor(3e10 * own()), ms: Math.floor(1000 * own()) }));
  const noises = base.map(() => times(260, own));
  const coins = base.map(own);
  const rowsOf = (width, labelOf, featuresOf) =>
    base.map((row, i) => ({ label: labelOf(row.ms, i), features: [...featuresOf(row), ...noises[i].slice(0, width)] }));
  const kinds = [
    [ml.linearRegression, 260, (ms, i) => ms + 100 * coins[i], 2 ** 36],
    [ml.logisticRegression, 70, (ms, i) => ms > 1000 * coins[i], true],
    [ml.logisticRegression, 70, (ms, i) => (ms > 1000 * coins[i] ? 2 : i % 2), 2],
  ];
  for (const [train, width, labelOf, top] of kinds) {
    const plain = rowsOf(width, labelOf, ({ start, ms }) => [start, ms]);
    const paired = rowsOf(width, labelOf, ({ start, ms }) => [start, start + ms]);
    const huge = { label: top, features: plain[0].features.with(1, 2 ** 36) };
    const [wanted, ...models] = await Promise.all([plain, paired, [huge, ...plain]].map((rows) => train(rdd(rows))));
    const guess = (model, { features }) => model.predictProbability?.(features)[1] ?? model.predict(features) / 1000;
    for (const [i, rows] of [paired, plain].entries()) {
      const gaps = rows.map((row, at) => Math.abs(guess(models[i], row) - guess(wanted, plain[at])));
      expect([models[i].converged, mean(gaps)]).toEqual([true, expect.closeTo(0, 2)]);
    }
  }
});

test('the same time in two units gets no weight for its rounding, in narrow rows or wide', async () => {
  const own = seededRandom(4, 0);
  const parts = times(900, () => [1.7e12 + Math.floor(6e4 * own()), own(), times(260, own)]);
  for (const [train, width, labelOf] of [
    [ml.logisticRegression, 1, (share, coin) => share > coin],
    [ml.logisticRegression, 70, (share, coin) => share > coin],
    [ml.linearRegression, 260, add],
  ]) {
    const rows = parts.map(([ms, coin, rest]) => ({
      label: labelOf((ms - 1.7e12) / 6e4, coin),
      features: [ms, ms / 1000, ...rest.slice(0, width)],
    }));
    const { converged, coefficients } = await train(rdd(rows));
    expect([converged, coefficients[1] / coefficients[0]]).toEqual([true, expect.closeTo(1000, 0)]);
  }
});

test('times in five classes take few steps, with a loose tolerance too', async () => {
  const own = seededRandom(5, 0);
  const spans = times(900, () => [1.7e12 + Math.floor(3e10 * own()), Math.floor(1000 * own()), times(20, own)]);
  const rows = spans.map(([start, ms, rest]) => ({
    label: Math.floor(ms / 300 + 1.6 * own()),
    features: [start, start + ms, ...rest],
  }));
  for (const options of [{}, { tolerance: 1e-4 }]) {
    const model = await ml.logisticRegression(rdd(rows), { ...options, maxIter: 200 });
    const right = mean(rows.map(({ label, features }) => Number(model.predict(features) === label)));
    expect([model.converged, right > 0.5]).toEqual([true, true]);
  }
});

test.each([[[12_345, 7e8]], [Array(30).fill(3e8)]])(
  'several huge values in a feature do not hide it, %#',
  async (values) => {
    const own = seededRandom(6, 0);
    const rows = times(600, own).map((x) => ({ label: x > own(), features: [x] }));
    const huge = values.map((x) => ({ label: true, features: [x] }));
    const wanted = await ml.logisticRegression(rdd(rows));
    for (const options of [{}, { tolerance: 1e-4 }])
      expect(await ml.logisticRegression(rdd([...huge, ...rows]), options)).toMatchObject({
        converged: true,
        coefficients: near(wanted.coefficients, 0),
      });
  },
);

test('one huge label does not hide the other features from a lasso', async () => {
  const rows = times(200, (i) => ({ label: (i % 5) + 3 * (i % 7), features: [i % 5, i % 7] }));
  const huge = { label: 3e9, features: [3e9, 0] };
  const model = await ml.linearRegression(rdd([huge, ...rows]), { regParam: 0.001, elasticNetParam: 1 });
  expect([model.converged, model.coefficients]).toEqual([true, near([1, 3], 2)]);
});

test('rare categories that have only one class converge', async () => {
  const own = seededRandom(3, 0);
  const rows = times(1500, () => {
    const [kind, place] = [Math.floor(200 ** own()), 200 + Math.floor(30 ** own())];
    return {
      label: Math.floor(3 * own() ** (kind ** 0.2)),
      features: { size: 230, indices: [kind, place], values: [1, 1] },
    };
  });
  const model = await ml.logisticRegression(rdd(rows));
  const common = rows.filter(({ features }) => features.indices[0] === 1);
  const errors = common.map(({ label, features }) => model.predictProbability(features)[0] - Number(label === 0));
  expect([model.converged, mean(errors)]).toEqual([true, expect.closeTo(0, 5)]);
});

test('k-means keeps small differences beside huge values, in wide rows that are dense and sparse', async () => {
  const row = (...first) => [...first, ...Array(50).fill(0)];
  const points = [row(9e36, 0, 0), ...times(30, (i) => row(1.7e9, 5 * (i % 2), 5 * Number(i % 3 === 0)))];
  const given = points.map((features, i) => (i % 7 === 0 ? features : sparse({ features }).features));
  const model = await ml.kMeans(rdd(given), 5);
  expect([model.cost, given.map((own) => model.clusterCenters[model.predict(own)])]).toEqual([0, points]);
  await expect(ml.kMeans(rdd([[1e200], [0]]), 1)).rejects.toThrow('cannot square the values of feature 0');
});

test('k-means finds clusters of any size, the same for one seed, dense or sparse', async () => {
  const centres = times(7, (i) => [100 * i, i % 2 === 0 ? 0 : 50, 0]);
  const points = centres.flatMap((centre, i) => times(i === 0 ? 3 : 300, () => [centre[0] + random(), centre[1], 0]));
  const model = await ml.kMeans(rdd(points), { k: 7, seed: 5 });
  const groups = centres.map(([x]) => points.filter((point) => Math.floor(point[0]) === x));
  const wanted = groups.map((own) =>
    near(
      [0, 1, 2].map((j) => mean(own.map((point) => point[j]))),
      9,
    ),
  );
  const cost = groups.map((own) => own.length * spread(own.map(([x]) => x)) ** 2).reduce(add);
  for (const own of [model, await ml.kMeans(rdd(points.map((features) => sparse({ features }))), 7)]) {
    expect([own.clusterCenters.toSorted((a, b) => a[0] - b[0]), own.cost, own.converged]).toEqual([
      wanted,
      expect.closeTo(cost, 5),
      true,
    ]);
    expect(
      await rdd(points)
        .map((features) => own.predict(sparse({ features }).features) - own.predict(features))
        .distinct()
        .collect(),
    ).toEqual([0]);
  }
  expect(await ml.kMeans(rdd(points), { k: 7, seed: 5 })).toEqual(model);
  expect((await ml.kMeans(rdd([[1], [1], [2], [1]]), 3)).clusterCenters.sort()).toEqual([[1], [2]]);
});

test('naive Bayes, TF-IDF and the scaler give what their formulas do', async () => {
  const bayes = await ml.naiveBayes(
    rdd(
      [
        ['x', [2, 0]],
        ['x', [1, 1]],
        ['y', [0, 3]],
      ].map(([label, features]) => ({ label, features })),
    ),
  );
  const odds = [(3 / 5) * (4 / 6) * (2 / 6), (2 / 5) * (1 / 5) * (4 / 5)];
  expect([bayes.predictProbability([1, 1]), bayes.predict([0, 2])]).toEqual([
    near(
      odds.map((own) => own / odds.reduce(add)),
      12,
    ),
    'y',
  ]);
  const weigher = await ml.tfIdf(rdd([['a', 'b', 'a'], ['b'], []]), { size: 1000 });
  // The CRC-32 of "a" ends in 907, and that of "b" in 681.
  expect(weigher.transform(['a', 'b', 'a'])).toEqual({
    size: 1000,
    indices: [681, 907],
    values: near([Math.log(4 / 3), 2 * Math.log(2)], 12),
  });
  expect(ml.hashingTF(['a', 'a'], 1000)).toEqual({ size: 1000, indices: [907], values: [2] });
  const rows = [
    [1e12, 0, 0.1],
    [1e12 + 1, 0, 0.1],
    [1e12 + 2, 3, 0.1],
  ];
  expect((await ml.standardScaler(rdd(rows))).transform(rows[2])).toEqual(near([1, 2 / Math.sqrt(3), 0], 9));
  const thin = rows.map((features) => sparse({ features }));
  expect((await ml.standardScaler(rdd(thin))).transform(thin[2].features)).toEqual({
    size: 3,
    indices: [0, 1, 2],
    values: near([1e12 + 2, Math.sqrt(3), 0], 2),
  });
});

test('metrics', async () => {
  expect(
    await ml.regressionMetrics(
      rdd([
        [1, 2],
        [5, 2],
        [5, 5],
      ]),
    ),
  ).toEqual({
    count: 3,
    mse: expect.closeTo(10 / 3),
    rmse: expect.closeTo(1.826),
    mae: expect.closeTo(4 / 3),
    r2: expect.closeTo(-2 / 3),
  });
  const scores = await ml.classificationMetrics(rdd(['aa', 'aa', 'ab', 'bb', 'cb'].map((pair) => [...pair])));
  expect(scores).toMatchObject({
    accuracy: 0.6,
    precision: expect.closeTo((2 * (2 / 3) + 3) / 5),
    confusion: [
      [2, 0, 0],
      [1, 1, 1],
      [0, 0, 0],
    ],
  });
  expect(scores.byClass.get('b')).toEqual({ precision: 1, recall: 1 / 3, f1: 0.5 });
  const pairs = times(300, (i) => [Math.round(20 * random() + 5 * (i % 2)), i % 2]);
  const [low, high] = [0, 1].map((kind) => pairs.filter(([, label]) => label === kind));
  expect(await ml.areaUnderROC(rdd(pairs))).toBeCloseTo(
    mean(high.flatMap(([a]) => low.map(([b]) => (Math.sign(a - b) + 1) / 2))),
    12,
  );
});

test('models of version 1 open, work in a task, and are saved with a checksum', async () => {
  const stored = JSON.parse(readFileSync(join(import.meta.dirname, 'models-version-1.json'), 'utf8'));
  const dir = folder();
  for (const { json, input, output } of stored) {
    await ml.modelFromJson(json).save(sc, join(dir, json.kind));
    const model = await ml.loadModel(sc, join(dir, json.kind));
    const given = await rdd([input])
      .map((own) => (model.predict ?? model.transform).call(model, own))
      .first();
    expect([given, JSON.parse(JSON.stringify(model))]).toEqual([
      output,
      { ...json, version: 2, checksum: expect.any(Number) },
    ]);
  }
  const [{ json }] = stored;
  expect(() => ml.modelFromJson({ ...json, version: 3 })).toThrow('Upgrade firesteel');
  expect(() => ml.modelFromJson({ ...json, coefficients: [null] })).toThrow('damaged `coefficients`');
  expect(() => ml.modelFromJson(JSON.stringify(json).slice(0, -5))).toThrow('not whole JSON');
  expect(() => ml.modelFromJson(json, ml.KMeansModel)).toThrow('is a LinearModel, and not a KMeansModel');
});

test('LIBSVM files', async () => {
  const dir = folder({
    good: '\ufeff# a note\r\n+1 qid:4 3:-.5\t1:2e1 # why\r\n\r\n-1\n',
    zero: '1 0:1',
    comma: '1 1:0,5',
    twice: '1 2:1 2:3',
    empty: '1 2:',
  });
  const read = async (name, options) => (await ml.libsvmFile(sc, join(dir, name), options)).collect();
  expect(await read('good')).toEqual([
    sparse({ label: 1, features: [20, 0, -0.5] }),
    sparse({ label: -1, features: [0, 0, 0] }),
  ]);
  expect(await read('zero', { zeroBased: true, size: 2 })).toEqual([sparse({ label: 1, features: [1, 0] })]);
  for (const [name, message] of [
    ['zero', 'zeroBased'],
    ['comma', "'1:0,5'"],
    ['twice', '2 twice'],
    ['empty', "'2:'"],
  ])
    await expect(read(name)).rejects.toThrow(message);
  await expect(read('good', { size: 2 })).rejects.toThrow('`size` is 2');
});

test.each([
  [{ label: 1, features: [7, NaN] }, /features: \[ 7, NaN \].* has NaN as feature 1/],
  [{ label: 1, features: [7, '2'] }, "has '2' as feature 1"],
  [{ label: 1, features: [7] }, /\[ 7 \].* has 1 features, and should have 2/],
  [{ label: NaN, features: [7, 2] }, /label: NaN.*`label`/],
  [{ label: 1, features: { size: 2, indices: [1, 0], values: [1, 1] } }, 'have to ascend'],
  [{ label: 1 }, 'has no `features`'],
])('the row %j is an error that shows it', async (row, message) => {
  const rows = rdd([{ label: 0, features: [1, 2] }, { label: 1, features: [2, 1] }, row]);
  for (const train of [ml.linearRegression, ml.logisticRegression, ml.naiveBayes])
    await expect(train(rows)).rejects.toThrow(message);
});

test('no rows, one class, a negative count and a wrong size to predict from are errors', async () => {
  const one = rdd([{ label: 1, features: [-1] }]);
  await expect(ml.kMeans(rdd([]), 2)).rejects.toThrow('no rows');
  await expect(ml.logisticRegression(one)).rejects.toThrow('every label is 1');
  await expect(ml.naiveBayes(one)).rejects.toThrow('negative');
  await expect(ml.linearRegression(one).then((model) => model.predict([1, 2]))).rejects.toThrow('should have 1');
});
