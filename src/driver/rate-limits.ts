/** The clock of every `ratePerSecond`. It is kept here so that it holds across all threads and executors. */
export class RateLimits {
  /** When each limit is next free. One that is free now needs no entry. */
  private readonly freeAt: Map<number, number> = new Map();

  /** Takes the limit's next `durationMs`, and returns how long it is until they start. */
  reserve({ limitId, durationMs }: { limitId: number; durationMs: number }): number {
    const now = performance.now();
    for (const [id, time] of this.freeAt) if (time <= now) this.freeAt.delete(id);
    const start = this.freeAt.get(limitId) ?? now;
    this.freeAt.set(limitId, start + durationMs);
    return start - now;
  }
}
