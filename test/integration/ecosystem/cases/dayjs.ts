import dayjs from 'dayjs';
import 'dayjs/locale/de.js';
import customParseFormat from 'dayjs/plugin/customParseFormat.js';
import timezone from 'dayjs/plugin/timezone.js';
import utc from 'dayjs/plugin/utc.js';

dayjs.extend(customParseFormat);
dayjs.extend(utc);
dayjs.extend(timezone);
dayjs.locale('de');
dayjs.tz.setDefault('Asia/Tokyo');

export const rows = ['03/04/2024', '01/12/2024'];
export function compute(text: string) {
  const day = dayjs.utc(text, 'DD/MM/YYYY');
  return day.tz().format('D MMMM YYYY HH:mm');
}
