import fc from 'fast-check';

/** Copies of `bytes` that have one bit flipped, or are cut short. */
export function damaged(bytes) {
  const place = fc.noBias(fc.nat(bytes.length - 1));
  const flipped = fc.tuple(place, fc.noBias(fc.nat(7))).map(([at, bit]) => {
    const copy = Buffer.from(bytes);
    copy[at] ^= 1 << bit;
    return copy;
  });
  return fc.oneof(
    { arbitrary: flipped, weight: 4 },
    { arbitrary: place.map((at) => bytes.subarray(0, at)), weight: 1 },
  );
}
