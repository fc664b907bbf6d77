// The fields that each kind of model has in JSON, and their checksum.
import { crc32 } from 'node:zlib';
import { isLabel } from './labels.js';

export type Fields = Record<string, unknown>;
type Check = (value: unknown, all: Fields) => boolean;

/** Version 1 is the same without `checksum`. */
export const FORMAT = { format: 'firesteel-model', version: 2 } as const;

const isNumber: Check = (value) => Number.isFinite(value);
const isBoolean: Check = (value) => typeof value === 'boolean';
const lengthOf = (value: unknown): number => (Array.isArray(value) ? value.length : 0);
const listOf =
  (check: Check): Check =>
  (value, all) =>
    lengthOf(value) > 0 && (value as unknown[]).every((item) => check(item, all));
const isVector = listOf(isNumber);
const isMatrix: Check = (value, all) =>
  listOf((row) => isVector(row, all) && lengthOf(row) === lengthOf((value as unknown[])[0]))(value, all);
const alongside =
  (other: string): Check =>
  (value, all) =>
    isVector(value, all) && lengthOf(value) === lengthOf(all[other]);
const isForClasses: Check = (value, all) =>
  isMatrix(value, all) &&
  (lengthOf(value) === lengthOf(all.classes) || (lengthOf(value) === 1 && lengthOf(all.classes) === 2));
const TRAINING = { converged: isBoolean, iterations: isNumber };

/** By `kind`. The checksum depends on the order of the fields here. */
export const FIELDS: Record<string, Record<string, Check>> = {
  linear: { coefficients: isVector, intercept: isNumber, ...TRAINING },
  classifier: {
    classes: listOf(isLabel),
    coefficientMatrix: isForClasses,
    interceptVector: alongside('coefficientMatrix'),
    ...TRAINING,
  },
  kMeans: { clusterCenters: isMatrix, cost: isNumber, ...TRAINING },
  scaler: { mean: isVector, std: alongside('mean'), withMean: isBoolean, withStd: isBoolean },
  tfIdf: { docFreq: isVector, numDocs: isNumber, minDocFreq: isNumber },
};

/** It covers the values and not their text, so it holds when a file is indented, or its keys are sorted. */
export function checksumOf(all: Fields): number {
  return crc32(JSON.stringify(Object.keys(FIELDS[all.kind as string]).map((field) => all[field])));
}
