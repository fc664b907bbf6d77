// What training gives. Each is plain data with a few methods, so a task can capture it.
import { type Context, FiresteelError, type SaveOptions } from '../index.js';
import { type Norm, normOf, sparseDistance, squaredDistance } from './centres.js';
import { checksumOf, type Fields, FORMAT } from './fields.js';
import { countsOf } from './terms.js';
import type { Label, SparseVector, Training, Vector } from './types.js';
import { checkVector, denseOf, dot, isDense } from './vectors.js';

/** What all models can do. */
export abstract class Model {
  /** @internal */
  constructor(fields: object) {
    Object.assign(this, fields);
  }

  /** What `JSON.stringify` writes, and `modelFromJson` reads. */
  toJSON(): object {
    return { ...FORMAT, ...this, checksum: checksumOf(this as Fields) };
  }

  /** Writes that as one file, in any store. */
  save(sc: Context, path: string | URL, { overwrite }: Pick<SaveOptions, 'overwrite'> = {}): Promise<void> {
    if (typeof sc?.parallelize !== 'function')
      throw new FiresteelError('BAD_ARGUMENT', 'A model is saved with model.save(sc, path).');
    return sc.parallelize([JSON.stringify(this)], 1).saveAsTextFile(path, { overwrite, singleFile: true });
  }
}

/** A model that was found in steps. */
export abstract class TrainedModel extends Model implements Training {
  /** Whether training reached its tolerance. */
  declare readonly converged: boolean;
  /** The steps that it took. A direct solution takes none. */
  declare readonly iterations: number;
}

/** What `linearRegression` gives. */
export class LinearModel extends TrainedModel {
  /** Its name in JSON. */
  readonly kind = 'linear';
  /** The weight of each feature, in its own units. */
  declare readonly coefficients: number[];
  /** The prediction when every feature is 0. */
  declare readonly intercept: number;

  /** The label that it expects. */
  predict(features: Vector): number {
    checkVector(features, this.coefficients.length);
    return dot(features, this.coefficients) + this.intercept;
  }
}

/** What `logisticRegression` and `naiveBayes` give. */
export class Classifier<L extends Label = Label> extends TrainedModel {
  /** Its name in JSON. */
  readonly kind = 'classifier';
  /** The labels, in order. */
  declare readonly classes: L[];
  /** The weights of each class. A logistic regression of two has only those of the second. */
  declare readonly coefficientMatrix: number[][];
  /** The intercept that goes with each of those. */
  declare readonly interceptVector: number[];

  private single<T>(all: T[]): T {
    if (all.length === 1) return all[0];
    throw new FiresteelError(
      'BAD_ARGUMENT',
      'This model has weights for each class. Use coefficientMatrix and interceptVector.',
    );
  }

  /** The weights of a logistic regression of two classes. */
  get coefficients(): number[] {
    return this.single(this.coefficientMatrix);
  }

  /** Its intercept. */
  get intercept(): number {
    return this.single(this.interceptVector);
  }

  private margins(features: Vector): number[] {
    checkVector(features, this.coefficientMatrix[0].length);
    const margins = this.coefficientMatrix.map((weights, k) => dot(features, weights) + this.interceptVector[k]);
    return margins.length < this.classes.length ? [0, margins[0]] : margins;
  }

  /** The likeliest class. */
  predict(features: Vector): L {
    const margins = this.margins(features);
    return this.classes[margins.indexOf(Math.max(...margins))];
  }

  /** The chance of each of `classes`. */
  predictProbability(features: Vector): number[] {
    const margins = this.margins(features);
    const most = Math.max(...margins);
    const odds = margins.map((margin) => Math.exp(margin - most));
    const total = odds.reduce((a, b) => a + b);
    return odds.map((own) => own / total);
  }
}

/** What `kMeans` gives. */
export class KMeansModel extends TrainedModel {
  /** Its name in JSON. */
  readonly kind = 'kMeans';
  /** The centres. */
  declare readonly clusterCenters: number[][];
  /** The sum of the training rows' squared distances to their centres. */
  declare readonly cost: number;
  declare private readonly norms: Norm[];

  /** @internal */
  constructor(fields: object) {
    super(fields);
    Object.defineProperty(this, 'norms', { value: this.clusterCenters.map(normOf) });
  }

  /** The place of the nearest centre in `clusterCenters`. */
  predict(features: Vector): number {
    const centres = this.clusterCenters;
    checkVector(features, centres[0].length);
    const distances = centres.map((centre, i) =>
      isDense(features)
        ? squaredDistance(features, centre)
        : sparseDistance(features.indices, features.values, 0, features.values.length, centre, this.norms[i]),
    );
    return distances.indexOf(Math.min(...distances));
  }
}

/** What `standardScaler` gives. */
export class Scaler extends Model {
  /** Its name in JSON. */
  readonly kind = 'scaler';
  /** Of each feature. */
  declare readonly mean: number[];
  /** The sample standard deviation of each. Where it is 0, the scaled feature is too. */
  declare readonly std: number[];
  /** Whether it subtracts the mean. */
  declare readonly withMean: boolean;
  /** Whether it divides by the deviation. */
  declare readonly withStd: boolean;

  /** The scaled features, which are sparse if they were and no mean is taken off. */
  transform(features: Vector): Vector {
    const { mean, std, withMean, withStd } = this;
    checkVector(features, mean.length);
    const scaled = (value: number, j: number): number =>
      withStd && std[j] === 0 ? 0 : (withMean ? value - mean[j] : value) / (withStd ? std[j] : 1);
    if (withMean || isDense(features)) return denseOf(features).map(scaled);
    const { size, indices, values } = features;
    return { size, indices: Array.from(indices), values: Array.from(values, (value, i) => scaled(value, indices[i])) };
  }
}

/** What `tfIdf` gives. */
export class TfIdfModel extends Model {
  /** Its name in JSON. */
  readonly kind = 'tfIdf';
  /** By feature, how many documents have it. */
  declare readonly docFreq: number[];
  /** How many there were in all. */
  declare readonly numDocs: number;
  /** A feature that fewer have is 0. */
  declare readonly minDocFreq: number;

  /** The count of each hashed term, times `log((numDocs + 1) / (docFreq + 1))`. */
  transform(terms: readonly string[]): SparseVector {
    const { docFreq, numDocs, minDocFreq } = this;
    const { size, indices, values } = countsOf(terms, docFreq.length);
    const rarity = (j: number): number => (docFreq[j] < minDocFreq ? 0 : Math.log((numDocs + 1) / (docFreq[j] + 1)));
    return { size, indices, values: values.map((count, i) => count * rarity(indices[i])) };
  }
}
