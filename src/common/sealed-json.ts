// JSON objects that end with a checksum: a last property, under `key`, which is the CRC-32 of all the text before it.
import { crc32 } from 'node:zlib';

function closed(unclosed: string, key: string): string {
  return `${unclosed},"${key}":${crc32(unclosed)}}`;
}

/** `value` has to have a property. */
export function sealed(value: object, key: string): string {
  return closed(JSON.stringify(value).slice(0, -1), key);
}

/** The JSON without its checksum, or nothing if that does not match. */
export function unsealed(text: string, key: string): string | undefined {
  const unclosed = text.slice(0, text.lastIndexOf(`,"${key}":`));
  return text === closed(unclosed, key) ? `${unclosed}}` : undefined;
}
