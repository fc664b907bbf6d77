// The mean products of a few standardised features, kept as a square root, since the products themselves have only half the
// digits. Features as alike as a start and an end time need them all, so a second pass measures the rows again in the axes
// that the first has found. That is CholeskyQR2 (Fukaya and others, 2014), with eigenvectors for its Cholesky factor.
import type { Matrix } from 'ml-matrix';
import { addRow, type Block } from './blocks.js';
import type { Dataset } from './dataset.js';
import type { Standardized } from './standardized.js';
import { dot } from './vectors.js';

/** One pass is enough where the features vary, in every direction, by this share of the most. */
const DISTINCT = 1e-4;
/** The share of the largest product that may be rounding; and the same for one value, with room to spare. */
const [PRODUCT_NOISE, VALUE_NOISE] = [1e-15, 8 * Number.EPSILON];

/** By row: one more column to go after the features, and perhaps a factor for the whole row. */
export type Extras = (block: Block) => [last: Float64Array, factors?: Float64Array];

type Space = Pick<Standardized, 'used' | 'scales' | 'centres' | 'count'>;

export interface Direction {
  vector: number[];
  /** The root mean square of the rows along it. */
  spread: number;
  /** Its mean product with the last column, divided by `spread`. */
  share: number;
}

/** With `basis`, they are the products of the rows' coordinates in that. */
async function productsOf(data: Dataset, space: Space, extras: Extras, basis?: Float64Array[]): Promise<number[][]> {
  const { used, scales, centres, count } = space;
  const width = used.length + 1;
  const totals = await data.sum(width * width, (block, sums) => {
    const [dense, own] = [new Float64Array(block.size), new Float64Array(width)];
    const [z, [last, factors]] = [basis ? own.slice() : own, extras(block)];
    for (let row = 0; row < last.length; row++) {
      const factor = factors?.[row] ?? 1;
      addRow(block, row, 1, dense, 0);
      for (let i = 0; i < used.length; i++) own[i] = (factor * (dense[used[i]] - centres[used[i]])) / scales[used[i]];
      addRow(block, row, -1, dense, 0);
      own[used.length] = factor * last[row];
      if (basis) for (let i = 0; i < width; i++) z[i] = dot(own, basis[i]);
      for (let i = 0; i < width; i++) for (let j = 0, at = i * width; j <= i; j++) sums[at + j] += z[i] * z[j];
    }
  });
  const places = [...Array(width).keys()];
  return places.map((i) => places.map((j) => totals[Math.max(i, j) * width + Math.min(i, j)] / count));
}

/** The axes of the first `columns` columns. Those along which the rows differ only by rounding are left out. */
export async function directionsOf(data: Dataset, space: Space, extras: Extras, columns: number): Promise<Direction[]> {
  if (columns === 0) return [];
  const { EigenvalueDecomposition, SingularValueDecomposition } = await import('ml-matrix');
  /** `root`ᵀ × `root` is the products, and in `basis` they would be the identity. */
  function factored(products: number[][], noise: number): { root: Matrix; basis: Float64Array[] } {
    const { realEigenvalues, eigenvectorMatrix } = new EigenvalueDecomposition(products, { assumeSymmetric: true });
    const least = noise * Math.max(...realEigenvalues);
    const lengths = realEigenvalues.map((value) => Math.sqrt(Math.max(value, least)));
    const basis = lengths.map((length, i) => Float64Array.from(eigenvectorMatrix.getColumn(i), (x) => x / length));
    return { root: eigenvectorMatrix.transpose().mulColumnVector(lengths), basis };
  }
  function axesOf(root: Matrix): Direction[] {
    const svd = new SingularValueDecomposition(root.subMatrix(0, root.rows - 1, 0, columns - 1));
    const [left, right, last] = [svd.leftSingularVectors, svd.rightSingularVectors, root.getColumn(root.columns - 1)];
    return svd.diagonal.map((spread, i) => ({
      vector: right.getColumn(i),
      spread,
      share: dot(left.getColumn(i), last),
    }));
  }
  const { root, basis } = factored(await productsOf(data, space, extras), PRODUCT_NOISE);
  const rough = axesOf(root);
  const most = rough[0].spread;
  if (most === 0) return [];
  if (rough[columns - 1].spread >= DISTINCT * most) return rough;
  const grains = space.used.map((j) => Math.hypot(1, (data.origin[j] + space.centres[j]) / space.scales[j]));
  // Rounding comes from the values along a direction, and from the arithmetic on all the columns.
  const noiseOf = (vector: number[]): number =>
    VALUE_NOISE * most * (Math.hypot(...vector.map((x, i) => x * (grains[i] ?? 1))) + Math.sqrt(columns));
  const fine = axesOf(factored(await productsOf(data, space, extras, basis), 0).root.mmul(root));
  return fine.filter(({ vector, spread }) => spread > noiseOf(vector));
}
