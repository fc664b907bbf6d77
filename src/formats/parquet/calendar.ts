// Spark 2, and later versions when asked to, store old dates in Java's first calendar: Julian before 15 October 1582,
// and with no local mean time before 1900. Such a file says so, and its values are moved to show the day and the time
// that were meant, as Spark does when it reads them.
import type { KeyValue } from 'hyparquet';
import { DAY_MS } from '../schema/stored-values.js';

/** Each takes and gives milliseconds since 1970. */
export interface Rebasing {
  date?(ms: number): number;
  timestamp?(ms: number): number;
  int96?(ms: number): number;
}

const GREGORIAN_START_MS = Date.UTC(1582, 9, 15);
const ZONES_START_MS = Date.UTC(1900, 0, 1);
/** From 1 March of the Julian year 0 to 1 January 1970. A year that starts in March has its leap day last. */
const JULIAN_EPOCH_DAYS = 719_470;
const DAYS_IN_FOUR_YEARS = 1461;

/** The Gregorian time that is spelt as this one is in the Julian calendar. */
function respelt(ms: number): number {
  if (ms >= GREGORIAN_START_MS) return ms;
  const days = Math.floor(ms / DAY_MS);
  const sinceEpoch = days + JULIAN_EPOCH_DAYS;
  const year = Math.floor((4 * sinceEpoch + 3) / DAYS_IN_FOUR_YEARS);
  const dayOfYear = sinceEpoch - Math.floor((DAYS_IN_FOUR_YEARS * year) / 4);
  return new Date(0).setUTCFullYear(year, 2, 1 + dayOfYear) + (ms - days * DAY_MS);
}

/** Gives how far the zone's clocks are ahead of UTC at a time. */
function offsetFinder(zone: string): (ms: number) => number {
  const parse = (text: string): number => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?$/.exec(text) ?? [];
    return (sign === '-' ? -1000 : 1000) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
  };
  if (/^(Z|UTC?|GMT|)([+-][\d:]+)?$/.test(zone)) return () => parse(zone);
  const format = new Intl.DateTimeFormat('en', { timeZone: zone, timeZoneName: 'longOffset' });
  return (ms) => parse(format.format(ms));
}

function timestampRebaser(zone: string): (ms: number) => number {
  let known: { offsetAt(ms: number): number; standard: number } | undefined;
  return (ms) => {
    if (ms >= ZONES_START_MS) return ms;
    if (known === undefined) {
      const offsetAt = offsetFinder(zone);
      // Before 1900, Java gives a zone the offset that it has in winter today.
      known = { offsetAt, standard: Math.min(offsetAt(Date.now()), offsetAt(Date.now() + 182 * DAY_MS)) };
    }
    const clock = respelt(ms + known.standard);
    return clock - known.offsetAt(clock - known.offsetAt(clock));
  };
}

export function rebasingOf(metadata: KeyValue[] = []): Rebasing {
  const find = (name: string): KeyValue | undefined => metadata.find(({ key }) => key === `org.apache.spark.${name}`);
  const version = find('version')?.value;
  if (version === undefined) return {};
  const timestamp = timestampRebaser(find('timeZone')?.value ?? 'UTC');
  const isLegacy = /^[0-2]\./.test(version) || find('legacyDateTime') !== undefined;
  const hasLegacyInt96 = /^([0-2]|3\.0)\./.test(version) || find('legacyINT96') !== undefined;
  return { ...(isLegacy && { date: respelt, timestamp }), ...(hasLegacyInt96 && { int96: timestamp }) };
}
