import '../common/unbundled.cjs';

export { kMeans } from './k-means.js';
export { libsvmFile } from './libsvm.js';
export { linearRegression } from './linear-regression.js';
export { logisticRegression } from './logistic-regression.js';
export { areaUnderROC, classificationMetrics, regressionMetrics } from './metrics.js';
export { Classifier, KMeansModel, LinearModel, Model, Scaler, TfIdfModel } from './models.js';
export { naiveBayes } from './naive-bayes.js';
export { standardScaler } from './scaler.js';
export { loadModel, modelFromJson } from './stored.js';
export { hashingTF, tfIdf } from './tf-idf.js';
export type * from './types.js';
