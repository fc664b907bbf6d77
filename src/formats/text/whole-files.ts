// Readers that give one row for each file: its path and its contents.
import { constants } from 'node:buffer';
import type { OpenFile } from '../../io/open-file.js';
import type { ReadContext } from '../format.js';
import { Decoder, type Encoding } from './decoder.js';
import { maxTextLengthOf } from './line-splitter.js';
import { textEncodingOf } from './text-file.js';

export function readWholeText(
  file: OpenFile,
  _start: number,
  _end: number,
  how: Encoding,
  context: ReadContext,
): unknown[][] {
  const bytes = file.contents(maxTextLengthOf(context.heapBytes));
  const [encoding, markLength] = textEncodingOf(file.path, bytes, how);
  context.onBytes(bytes.length);
  return [[[file.path, new Decoder(file.path, { ...how, encoding }).decode(bytes.subarray(markLength), true)]]];
}

export function readBytes(
  file: OpenFile,
  _start: number,
  _end: number,
  _options: object,
  context: ReadContext,
): unknown[][] {
  const bytes = file.contents(Math.min(constants.MAX_LENGTH, 2 ** 31 - 1, context.heapBytes));
  context.onBytes(bytes.length);
  return [[[file.path, bytes]]];
}
