// The loss of a logistic regression over one block's margins, with its first and second derivatives.

export function binomialLoss(labels: Float64Array, [margins]: Float64Array[]): number {
  let loss = 0;
  for (let row = 0; row < labels.length; row++) {
    const sign = 1 - 2 * labels[row];
    const wrong = sign * margins[row];
    const odds = Math.exp(-Math.abs(wrong));
    loss += Math.log1p(odds) + Math.max(wrong, 0);
    margins[row] = (sign * (wrong > 0 ? 1 : odds)) / (1 + odds);
  }
  return loss;
}

export function multinomialLoss(labels: Float64Array, margins: Float64Array[]): number {
  let loss = 0;
  for (let row = 0; row < labels.length; row++) {
    let [most, total] = [-Infinity, 0];
    for (const own of margins) most = Math.max(most, own[row]);
    loss += most - margins[labels[row]][row];
    for (const own of margins) {
      own[row] = Math.exp(own[row] - most);
      total += own[row];
    }
    loss += Math.log(total);
    // The label's chance less 1 would have no digits left where that chance is high.
    const right = margins[labels[row]];
    right[row] = 0;
    for (const own of margins) {
      if (own === right) continue;
      own[row] /= total;
      right[row] -= own[row];
    }
  }
  return loss;
}

/**
 * The second derivative by a margin is `p × (1 - p)`, and half the first's size is that on average. Unlike the second,
 * it does not vanish for a row that is far on the wrong side. It is kept from 0, so that no step follows only rounding.
 */
export function logisticCurvature(derivative: number): number {
  return Math.abs(derivative) / 2 + Number.EPSILON;
}
