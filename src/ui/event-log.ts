// Writes a Context's events to a file, as JSON Lines. The first line says what the file is, and each other is an
// event of `sc.on` with its name under `event`. Each line ends with its checksum. A crash loses only the last moment,
// and spoils only the last line.
import { randomBytes } from 'node:crypto';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { resolve } from 'node:path';
import type { NamedEvent } from '../api/events.js';
import { FiresteelError, messageOf } from '../common/errors.js';
import { writeFully } from '../common/files.js';
import { sealed } from '../common/sealed-json.js';
import { KB, notify } from '../common/text.js';
import type { Observer } from '../driver/event-stream.js';
import type { AppInfo } from '../monitor/records.js';

export const LOG_FORMAT = 'firesteel-events';
/** Version 1 is the same without checksums. */
export const LOG_VERSION = 2;
export const LOG_CHECKSUM_KEY = 'crc';
export const LOG_EXTENSION = '.events.jsonl';

const FLUSH_MS = 200;
const FLUSH_LENGTH = 256 * KB;
/** After these the program may well end, or block. */
const URGENT: NamedEvent['event'][] = ['jobEnd', 'executorLost', 'contextEnd'];

function lineOf(value: object): string {
  return `${sealed(value, LOG_CHECKSUM_KEY)}\n`;
}

export class EventLog implements Observer {
  readonly file: string;
  private fd: number | undefined;
  private text = '';
  private timer: NodeJS.Timeout | undefined;

  constructor(folder: string, app: AppInfo) {
    const name =
      app.appName
        .replace(/[^\w.]+/g, '-')
        .replace(/^\W+|\W+$/g, '')
        .slice(0, 60) || 'app';
    const stamp = new Date(app.startMs).toISOString().replace(/[-:]|\.\d+/g, '');
    this.file = resolve(folder, `${name}-${stamp}-${randomBytes(3).toString('hex')}${LOG_EXTENSION}`);
    try {
      mkdirSync(folder, { recursive: true });
      // Error messages can hold rows.
      this.fd = openSync(this.file, 'wx', 0o600);
    } catch (error) {
      const remedy = 'Set eventLogDir to a folder that can be written.';
      throw new FiresteelError('BAD_OPTION', `Cannot write an event log in ${folder}: ${messageOf(error)}. ${remedy}`);
    }
    this.text = lineOf({ format: LOG_FORMAT, version: LOG_VERSION, ...app });
    this.flush();
  }

  get wantsSamples(): boolean {
    return this.fd !== undefined;
  }

  hear(event: NamedEvent): void {
    if (this.fd === undefined) return;
    this.text += lineOf(event);
    if (URGENT.includes(event.event) || this.text.length > FLUSH_LENGTH) this.flush();
    else this.timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
    if (event.event === 'contextEnd') this.close();
  }

  /** A log that cannot be written must not fail the job. */
  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    try {
      if (this.fd !== undefined) writeFully(this.fd, Buffer.from(this.text));
    } catch (error) {
      notify(`the event log ${this.file} ends here, because it cannot be written (${messageOf(error)}).`);
      this.close();
    }
    this.text = '';
  }

  private close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }
}
