// Refuses, by its name, a feature or a label whose values would leave a model useless.
import { FiresteelError } from '../index.js';
import { isConstant, summaryOf } from './columns.js';
import type { Dataset } from './dataset.js';

/** Squares of values between these, and their sums, neither vanish nor overflow. */
const [MIN_RANGE, MAX_VALUE] = [1e-140, 1e140];
const MIN_PLACEHOLDER = 999;
/** From this size, any value may be a placeholder. */
const LARGE = 99_999;
const INTEGER_LIMITS = [2 ** 31, 2 ** 32, 2 ** 53, 2 ** 63, 2 ** 64];
const LAST_DAY_SECONDS = Date.UTC(9999, 11, 31) / 1000;
const LAST_DATE_MS = 8.64e15;
/** A large, usual placeholder is refused at this many times the range of the other values. */
const FAR = 1e3;
/** Any other large value, or 999 or 9999, is refused at this many times that range. */
const VERY_FAR = 1e9;
/** Beside large values, a range under this may be what rounding has left of zeros. */
const RESIDUE = 1e-6;

function nameOf(data: Dataset, column: number): string {
  return column < data.size ? `feature ${column}` : 'the label';
}

function isEndOfTime(size: number): boolean {
  return size === LAST_DATE_MS || [size, size / 1000].some((seconds) => Math.abs(seconds - LAST_DAY_SECONDS) <= 86_400);
}

/**
 * Nines (or up to two less, as in 9997), six or more of one digit, a power of ten from 1e8, the limit of a type of integer,
 * the end of time, or anything from 1e30.
 */
function isUsualPlaceholder(value: number): boolean {
  const size = Math.abs(value);
  if (size < MIN_PLACEHOLDER) return false;
  const ten = 10 ** Math.round(Math.log10(size));
  if (size < ten ? size >= ten - 3 : size === ten && size >= 1e8) return true;
  // 777777 is 7 times 111111, which is a ninth of 999999.
  const ones = (10 ** Math.ceil(Math.log10(size)) - 1) / 9;
  if ((size > LARGE && size % ones === 0) || isEndOfTime(size)) return true;
  return size >= 1e30 || INTEGER_LIMITS.some((limit) => Math.abs(size - limit) <= 1);
}

/**
 * One placeholder outweighs all the other values of its column, so the best fit ignores them. If any column has large
 * values, this takes a pass to find the range of its others.
 */
export async function refusePlaceholders(data: Dataset): Promise<void> {
  const { lows, highs } = data.summary;
  const furthest = lows.map((low, j) => (-low > highs[j] ? low : highs[j]));
  const isUsual = Uint8Array.from(furthest, (value) => Number(isUsualPlaceholder(value)));
  const suspects = [...furthest.keys()].filter(
    (j) => (isUsual[j] || Math.abs(furthest[j]) >= LARGE) && highs[j] - lows[j] > Math.abs(furthest[j]) / 2,
  );
  if (suspects.length === 0) return;
  // A column may have several codes of about one size, and none of them is an ordinary value.
  const similar = furthest.map((value, j) => Math.abs(value) / (!isUsual[j] ? 1e4 : Math.abs(value) < LARGE ? 1 : 10));
  const others = await summaryOf(
    data.blocks,
    data.size,
    (j, value) => Math.abs(value) > similar[j] || isUsualPlaceholder(value),
  );
  const [first, ...more] = suspects.filter((j) => {
    const [low, high, size] = [others.lows[j], others.highs[j], Math.abs(furthest[j])];
    if (low > high || isConstant(low, high)) return false;
    if (isUsual[j]) return size > (size < LARGE ? VERY_FAR : FAR) * (high - low);
    return size > VERY_FAR * (high - low) && high - low > RESIDUE;
  });
  if (first === undefined) return;
  const values = `It holds ${furthest[first]}, which hides its ordinary values, from ${others.lows[first]} to ${others.highs[first]}.`;
  const alike = more.length > 0 ? ` The same goes for ${nameOf(data, more[0])}, and ${more.length + 1} in all.` : '';
  const flag = first < data.size ? ', or put 0 there and add a feature that flags them' : '';
  const remedy = `If that stands for a missing value, leave its rows out${flag}. If it is real, cap it or take logarithms.`;
  throw new FiresteelError('BAD_ROW', `${data.name} cannot use ${nameOf(data, first)}. ${values}${alike} ${remedy}`);
}

/** `minRange` is the least by which a column that varies may do so. */
export function checkSquares(data: Dataset, minRange: number): void {
  const { lows, highs } = data.summary;
  for (const [j, low] of lows.entries()) {
    const isLarge = Math.max(-low, highs[j]) > MAX_VALUE;
    if (!isLarge && !(data.varies[j] && highs[j] - low < minRange)) continue;
    const remedy = `Scale them ${isLarge ? 'down' : 'up'}.`;
    throw new FiresteelError('BAD_ROW', `${data.name} cannot square the values of ${nameOf(data, j)}. ${remedy}`);
  }
}

/** For what divides each column by its deviation. */
export async function checkColumns(data: Dataset): Promise<void> {
  await refusePlaceholders(data);
  checkSquares(data, MIN_RANGE);
}
