// The names that logrotate and its like give to the old contents of a log.
import { compressionOf } from '../../io/compression.js';

/** A count as in `app.log.2`, or a date as in `app.log-20270102` or `app.log-02-01-2027`. Either may come before the extension, as in `app.2.log`. */
const ROTATED = /^(.+?)(?:\.(\d{1,3})|[._-]+(?:\d{4}[._-]?|\d\d[_-]\d\d[_-])\d\d[\d._T-]*)(\.[a-z]\w*)?$/i;
/** After a whole name with its extension, any number will do, as in `app.log-7` or `app.log.1.old`. So will `.old` or `.bak`. */
const SUFFIXED = /^(.+?\.[a-z]+)(?:[._-]*\d[\d._TW-]*(?:\.[a-z]\w*)?|\.old|\.bak)$/i;

/**
 * The names, without folders, that a file's contents may have had before. With `mayHaveMoved`, those with lower counts
 * are among them. A name alone proves nothing: the contents have to match too.
 */
export function earlierNamesOf(name: string, mayHaveMoved: boolean): string[] {
  const plain = compressionOf(name) === undefined ? name : name.slice(0, name.lastIndexOf('.'));
  const names = plain === name ? [] : [plain];
  const [, stem, count = '0', extension = ''] = ROTATED.exec(plain) ?? [];
  const whole = SUFFIXED.exec(plain)?.[1];
  if (whole !== undefined && whole !== stem + extension) names.push(whole);
  if (stem === undefined) return names;
  names.push(stem + extension);
  for (let lower = 0; lower < Number(count); lower++) {
    const earlier = `${stem}.${lower}${extension}`;
    if (plain !== name || mayHaveMoved) names.push(earlier);
    if (plain !== name && mayHaveMoved) names.push(earlier + name.slice(plain.length));
  }
  return names;
}

export function lastNameOf(name: string): string {
  return name.slice(name.lastIndexOf('/') + 1);
}
