// Reads an event log back into a model, as far as it can be read.
import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { FiresteelError, messageOf } from '../common/errors.js';
import { unsealed } from '../common/sealed-json.js';
import { MB } from '../common/text.js';
import { Decoder, encodingOf } from '../formats/text/decoder.js';
import { LineSplitter } from '../formats/text/line-splitter.js';
import { compressionOf } from '../io/compression.js';
import { isEvent } from '../monitor/checks.js';
import { AppModel } from '../monitor/model.js';
import { LOG_CHECKSUM_KEY, LOG_EXTENSION, LOG_FORMAT, LOG_VERSION } from './event-log.js';

const MAX_LINE_LENGTH = 64 * MB;
/** What fits in Node's default heap. Past that, the oldest stages keep their totals and lose their tasks. */
const HISTORY_LIMITS = { jobs: 500_000, tasks: 3_000_000 };

function notALog(path: string): FiresteelError {
  return new FiresteelError(
    'BAD_INPUT',
    `${path} is not an event log. Give a file that the option eventLogDir wrote, or that folder.`,
  );
}

/** The file itself, or the newest log in a folder. */
export function findLog(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats === undefined) throw new FiresteelError('BAD_INPUT', `There is no event log at ${path}. Check the path.`);
  if (!stats.isDirectory()) return path;
  const logs = readdirSync(path).filter((name) => name.replace(/\.gz$/, '').endsWith(LOG_EXTENSION));
  const [newest] = logs.map((name) => join(path, name)).sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  if (newest !== undefined) return newest;
  throw new FiresteelError(
    'BAD_INPUT',
    `${path} has no file that ends in ${LOG_EXTENSION}. Run a job with eventLogDir set to it.`,
  );
}

/** Lines, some at a time, and whether they have a line end. Only the last may have none. */
async function* linesOf(path: string): AsyncGenerator<[lines: string[], areEnded: boolean]> {
  let stream: Readable = createReadStream(path);
  if (compressionOf(path) === 'gzip')
    stream = pipeline(stream, createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }), () => {});
  const splitter = new LineSplitter(path, undefined, MAX_LINE_LENGTH);
  let decoder: Decoder | undefined;
  for await (const chunk of stream) {
    const [encoding, start] = decoder === undefined ? encodingOf(chunk, 'utf-8') : ['', 0];
    decoder ??= new Decoder(path, { encoding, onBadBytes: 'replace' });
    // A machine that loses power can leave zeros where the end of a file should be.
    yield [splitter.push(decoder.decode(chunk.subarray(start), false).replaceAll('\0', '')), true];
  }
  yield [splitter.push('', true), false];
}

function parsed(line: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(line) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Reads the first line. */
function startOf(path: string, line: string): { model: AppModel; hasChecksums: boolean } {
  const { format, version, appName, master, startMs, crc } = parsed(line) ?? {};
  if (format !== LOG_FORMAT || typeof version !== 'number' || typeof startMs !== 'number') throw notALog(path);
  if (version > LOG_VERSION) {
    const versions = `is an event log of version ${version}, and this firesteel reads up to version ${LOG_VERSION}`;
    throw new FiresteelError('BAD_INPUT', `${path} ${versions}. Upgrade firesteel.`);
  }
  const hasChecksums = version !== 1 || crc !== undefined;
  if (hasChecksums && unsealed(line, LOG_CHECKSUM_KEY) === undefined)
    throw new FiresteelError('BAD_INPUT', `${path} has a first line that does not match its checksum. Copy it again.`);
  const app = { appName: String(appName), master: String(master), startMs };
  return { model: new AppModel(app, HISTORY_LIMITS), hasChecksums };
}

/** A last line that is cut short is what a crash leaves, and does not count as damage. */
export async function readLog(path: string): Promise<{ model: AppModel; damagedLines: number }> {
  let log: ReturnType<typeof startOf> | undefined;
  let damagedLines = 0;
  try {
    for await (const [lines, areEnded] of linesOf(path)) {
      for (const line of lines.map((raw) => raw.trim()).filter((text) => text !== '')) {
        if (log === undefined) {
          log = startOf(path, line);
          continue;
        }
        const event = parsed(log.hasChecksums ? (unsealed(line, LOG_CHECKSUM_KEY) ?? '') : line);
        if (isEvent(event)) log.model.apply(event);
        else if (areEnded) damagedLines++;
      }
    }
  } catch (error) {
    if (!(error instanceof FiresteelError))
      throw new FiresteelError('BAD_INPUT', `Cannot read ${path}: ${messageOf(error)}.`);
    throw error.code === 'TOO_LARGE' ? notALog(path) : error;
  }
  if (log === undefined) throw notALog(path);
  return { model: log.model, damagedLines };
}
