// Conversions that the readers of Parquet and Arrow share.
import { isUtf8 } from 'node:buffer';

export const DAY_MS = 86_400_000;

export function textOf(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end))) throw new Error('it has text that is not UTF-8');
  return text;
}

/** A decimal as its exact text, from its digits as a whole number. */
export function decimalText(unscaled: string, scale: number): string {
  if (scale <= 0) return String(BigInt(unscaled) * 10n ** BigInt(-scale));
  const digits = unscaled.replace('-', '').padStart(scale + 1, '0');
  return `${unscaled.startsWith('-') ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
