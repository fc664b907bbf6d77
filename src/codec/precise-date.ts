// A Date has milliseconds, and files often have microseconds or nanoseconds. A time with such digits is read as a
// `PreciseDate`: a Date in every way, which also carries the rest, so that keys stay distinct and a save loses nothing.

/** `key.ts` adds 0.5 to the milliseconds of such a time, which a double can hold only up to this: some 140,000 years. */
const MAX_MS = 2 ** 52;
export const NANOS_PER_MS = 1_000_000;

export class PreciseDate extends Date {
  /** Past the millisecond. */
  #nanos: number;

  constructor(ms: number, nanos: number) {
    super(ms);
    this.#nanos = nanos;
  }

  static nanosOf(date: Date): number {
    return #nanos in date ? date.#nanos : 0;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return Number.isNaN(this.getTime()) ? 'Invalid Date' : isoTextOf(this);
  }

  static {
    const hidden = { writable: true, configurable: true };
    // A library that copies a Date with its own constructor gets an ordinary one.
    Object.defineProperty(PreciseDate.prototype, 'constructor', { ...hidden, value: Date });
    // Every setter drops the finer digits, so that `setUTCHours(0, 0, 0, 0)` gives one key for the whole day.
    for (const name of Object.getOwnPropertyNames(Date.prototype).filter((own) => own.startsWith('set'))) {
      const set: (...args: number[]) => number = Reflect.get(Date.prototype, name);
      function value(this: PreciseDate, ...args: number[]): number {
        this.#nanos = 0;
        return set.apply(this, args);
      }
      Object.defineProperty(PreciseDate.prototype, name, { ...hidden, value });
    }
  }
}

/** `nanos` is from 0 up to a millisecond. */
export function dateAt(ms: number, nanos: number): Date {
  return nanos === 0 || Math.abs(ms) >= MAX_MS ? new Date(ms) : new PreciseDate(ms, nanos);
}

/** The time that is `count` units after 1970. `unitNanos` is at most a millisecond. */
export function dateOfCount(count: bigint, unitNanos: number): Date {
  const perMs = NANOS_PER_MS / unitNanos;
  const small = Number(count);
  if (Number.isSafeInteger(small)) {
    const rest = ((small % perMs) + perMs) % perMs;
    return dateAt((small - rest) / perMs, rest * unitNanos);
  }
  const rest = Number(count % BigInt(perMs));
  return dateAt(Number(count / BigInt(perMs)) - Number(rest < 0), ((rest + perMs) % perMs) * unitNanos);
}

/** Parses ISO 8601, with up to nine digits after the seconds. */
export function dateOfIsoText(text: string): Date {
  const finer = /\.\d{3}(\d{1,6})/.exec(text)?.[1];
  return finer === undefined ? new Date(text) : dateAt(Date.parse(text), Number(finer.padEnd(6, '0')));
}

/** `toISOString`, with six or nine digits after the seconds where the time has them. */
export function isoTextOf(date: Date): string {
  const nanos = PreciseDate.nanosOf(date);
  if (nanos === 0) return date.toISOString();
  return `${date.toISOString().slice(0, -1)}${String(nanos).padStart(6, '0').replace(/000$/, '')}Z`;
}
