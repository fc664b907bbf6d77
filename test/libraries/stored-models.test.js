import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { loadModel, modelFromJson } from 'firesteel/ml';
import { expect, test } from 'vitest';
import { damaged } from '../support/damage.js';
import { folder, SEEDED, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const STORED = JSON.parse(readFileSync(join(import.meta.dirname, 'models-version-1.json'), 'utf8'));
const MODELS = STORED.map(({ json }) => modelFromJson(json));

test.each(MODELS)('a damaged $kind model is refused by the name of its file, or is the same model', async (model) => {
  const path = join(folder(), 'model.json');
  await model.save(sc, path);
  const loads = fc.asyncProperty(damaged(readFileSync(path)), async (bytes) => {
    writeFileSync(path, bytes);
    await loadModel(sc, path).then(
      (loaded) => expect(loaded).toEqual(model),
      (error) => expect(error.message).toContain(path),
    );
  });
  await fc.assert(loads, { ...SEEDED, numRuns: 20 });
});

test.each(MODELS)('no flipped bit changes a $kind model', (model) => {
  const text = JSON.stringify(model);
  const outcomes = new Set();
  for (let bit = 0; bit < 8 * text.length; bit++) {
    const bytes = Buffer.from(text);
    bytes[bit >> 3] ^= 1 << (bit & 7);
    try {
      outcomes.add(JSON.stringify(modelFromJson(bytes.toString())));
    } catch (error) {
      outcomes.add(error.code);
    }
  }
  outcomes.delete(text);
  expect([...outcomes]).toEqual(['BAD_INPUT']);
});

test('a model may be reformatted and given notes, and changed once its checksum is null', () => {
  const model = modelFromJson({ ...STORED[0].json, coefficients: [1e-7, -0, 2] });
  const json = { ...JSON.parse(JSON.stringify(model)), note: 'mine' };
  const sorted = JSON.stringify(json, Object.keys(json).sort(), '\t').replaceAll('\n', '\r\n');
  const respelled = `\ufeff${sorted.replace('1e-7', '1.0E-07').replace('0.5', '0.50')}`;
  expect(JSON.stringify(modelFromJson(respelled))).toBe(JSON.stringify(model));
  expect(() => modelFromJson({ ...json, intercept: 1 })).toThrow('set `checksum` to null');
  expect(modelFromJson({ ...json, intercept: 1, checksum: null }).intercept).toBe(1);
});
