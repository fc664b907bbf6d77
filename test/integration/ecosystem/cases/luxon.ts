import { DateTime, Settings } from 'luxon';

Settings.defaultZone = 'Asia/Tokyo';
Settings.defaultLocale = 'es';
Settings.throwOnInvalid = true;

export const rows = ['2024-04-03T20:00:00Z', '2024-13-01'];
export function compute(text: string) {
  try {
    return DateTime.fromISO(text).toFormat('d LLLL HH:mm');
  } catch {
    return 'thrown';
  }
}
