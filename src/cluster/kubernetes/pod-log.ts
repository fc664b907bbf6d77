// Passes a pod's log on to standard output, with each line once however often the connection drops.
import { once } from 'node:events';
import { PassThrough, type Readable } from 'node:stream';
import { Log, type V1Pod } from '@kubernetes/client-node';
import { type Client, inTime, saidBy } from './client.js';

/** A connection that has been silent for this long may be dead, and is made again. */
const SILENCE_MS = 10_000;

/** RFC 3339, in the time zone of the pod's node. */
const STAMP = /^(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d+))?(Z|[+-]\d\d:\d\d) /;
/** A container's two streams are stamped apart, so a line can be stamped a little before the one above it. */
const OVERLAP_MS = 1000;

/** How many lines had each stamp, by its whole second in milliseconds and then by its fraction. */
type Counts = Map<number, Map<string, number>>;

export class PodLog {
  /** A new connection asks for the log from this time. */
  private sinceMs = 0;
  /** The lines from then on that have been passed on. */
  private readonly printed: Counts = new Map();
  /** What this connection may give again: the lines before its time, and those that were counted when it was made. */
  private repeats: { beforeMs: number; counts: Counts } = { beforeMs: 0, counts: new Map() };

  constructor(
    private readonly client: Client,
    readonly pod: V1Pod,
  ) {}

  /**
   * Returns when the container or the connection has ended, with what went wrong if anything did. It may be called again.
   * While the container `isRunning`, a line with no end is held back, since the next connection gives all of it.
   */
  async passOn(isRunning = false): Promise<string | undefined> {
    const { metadata, spec } = this.pod;
    const stream = new PassThrough({ encoding: 'utf8' }).on('error', () => {});
    stream.on('pipe', (source: Readable) => source.on('error', (error) => stream.destroy(error)));
    const sinceTime = this.sinceMs === 0 ? undefined : new Date(this.sinceMs).toISOString().replace('.000', '');
    const [name = '', container = ''] = [metadata?.name, spec?.containers[0].name];
    const timer = setTimeout(() => stream.destroy(new Error('no answer came')), SILENCE_MS);
    const options = { follow: true, timestamps: true, sinceTime };
    const request = inTime(new Log(this.client.config).log(this.client.namespace, name, container, stream, options));
    request.catch((error) => stream.destroy(error));
    this.repeats = { beforeMs: this.sinceMs, counts: structuredClone(this.printed) };
    try {
      let rest = '';
      for await (const chunk of stream) {
        const lines = chunk.split('\n');
        lines[0] = rest + lines[0];
        rest = lines.pop();
        for (const line of lines) await this.print(`${line}\n`);
        timer.refresh();
      }
      if (rest !== '' && !isRunning) await this.print(rest);
      return undefined;
    } catch (error) {
      return saidBy(error);
    } finally {
      clearTimeout(timer);
      request.then((connection) => connection.abort()).catch(() => {});
    }
  }

  /** Counts a line, unless an earlier connection has given it. */
  private isNew(secondMs: number, fraction: string): boolean {
    const repeated = this.repeats.counts.get(secondMs);
    const times = repeated?.get(fraction) ?? 0;
    if (times > 0) repeated?.set(fraction, times - 1);
    if (times > 0 || secondMs < this.repeats.beforeMs) return false;
    const counts = this.printed.get(secondMs) ?? new Map();
    this.printed.set(secondMs, counts.set(fraction, (counts.get(fraction) ?? 0) + 1));
    this.sinceMs = Math.max(this.sinceMs, secondMs - OVERLAP_MS);
    for (const earlierMs of this.printed.keys()) if (earlierMs < this.sinceMs) this.printed.delete(earlierMs);
    return true;
  }

  private async print(line: string): Promise<void> {
    const [stamp = '', second, fraction = '', zone] = STAMP.exec(line) ?? [];
    if (stamp !== '' && !this.isNew(Date.parse(second + zone), fraction)) return;
    if (!process.stdout.write(line.slice(stamp.length))) await once(process.stdout, 'drain');
  }
}
