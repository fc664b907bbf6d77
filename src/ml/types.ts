/** A vector with few values other than 0. */
export interface SparseVector {
  /** How many features there are. */
  size: number;
  /** The places of those that are given, from 0, in ascending order. */
  indices: ArrayLike<number>;
  /** Their values. */
  values: ArrayLike<number>;
}

/** An array or a typed array of numbers, or a sparse vector. */
export type Vector = ArrayLike<number> | SparseVector;

/** What names a class. */
export type Label = number | string | boolean;

/** A row to learn from. */
export interface LabeledPoint<L = number> {
  /** What is to be predicted. */
  label: L;
  /** What it is predicted from. */
  features: Vector;
}

/** A row that needs no label. */
export type Point = Vector | Pick<LabeledPoint, 'features'>;

/** How training went. */
export interface Training {
  /** Whether it reached its tolerance. */
  converged: boolean;
  /** The steps that it took. A direct solution takes none. */
  iterations: number;
}

/** The options of both regressions. */
export interface RegressionOptions {
  /** The strength of the penalty on the coefficients of standardised features. The default is 0. */
  regParam?: number;
  /** The share of the penalty that is L1, and not L2. The default is 0. */
  elasticNetParam?: number;
  /** Whether there is an intercept. The default is true. */
  fitIntercept?: boolean;
  /** The most steps. The default is 1,000. */
  maxIter?: number;
  /** How flat the gradient has to be, for standardised features, before a fit is tested. It shrinks with an L1 penalty under 1e-4. The default is 1e-7. */
  tolerance?: number;
}

/** The options of `kMeans`. */
export interface KMeansOptions {
  /** The number of clusters. There are fewer if there are fewer different points. */
  k: number;
  /** The same seed, rows and partitions give the same model. The default is 0. */
  seed?: number;
  /** The most steps. The default is 300. */
  maxIter?: number;
  /** It has converged when no centre moves by more than this share of a typical distance to one. The default is 0.001. */
  tolerance?: number;
}

/** The options of `naiveBayes`. */
export interface NaiveBayesOptions {
  /** What is added to every count. The default is 1. */
  smoothing?: number;
}

/** The options of `standardScaler`. */
export interface ScalerOptions {
  /** Whether it subtracts the mean, which makes a vector dense. The default is true if the first row is dense. */
  withMean?: boolean;
  /** Whether it divides by the sample standard deviation. The default is true. */
  withStd?: boolean;
}

/** The options of `tfIdf`. */
export interface TfIdfOptions {
  /** The number of features that terms are hashed to. The default is 262,144. */
  size?: number;
  /** A feature that is in fewer documents is left out. The default is 0. */
  minDocFreq?: number;
}

/** The options of `libsvmFile`. */
export interface LibsvmOptions {
  /** The number of features. The default is the largest index, so give test data the size of the training data. */
  size?: number;
  /** Whether indexes start at 0, and not at 1. */
  zeroBased?: boolean;
  /** The least number of partitions. */
  minPartitions?: number;
}

/** How far predictions are from their labels. */
export interface RegressionMetrics {
  /** The number of rows. */
  count: number;
  /** The mean squared error. */
  mse: number;
  /** Its square root. */
  rmse: number;
  /** The mean absolute error. */
  mae: number;
  /** The share of the labels' variance that is explained. */
  r2: number;
}

/** How well a class is predicted. One that would divide by zero is 0. */
export interface Scores {
  /** The share of its predictions that are right. */
  precision: number;
  /** The share of its rows that are found. */
  recall: number;
  /** The harmonic mean of the two. */
  f1: number;
}

/** How predictions agree with their labels. Its own scores are the means of the classes', weighted by their rows. */
export interface ClassificationMetrics<L> extends Scores {
  /** The number of rows. */
  count: number;
  /** The share of them that is predicted right. */
  accuracy: number;
  /** Every label and prediction, in order. */
  classes: L[];
  /** The scores of each. */
  byClass: Map<L, Scores>;
  /** The number of rows by the place in `classes` of their label, and then of their prediction. */
  confusion: number[][];
}
