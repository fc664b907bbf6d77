// The values that a thread has built again, by the ids of their steps.
import type { Properties } from '../../codec/objects.js';

export class Slots {
  private readonly values: Map<number, unknown> = new Map();
  private readonly waiting: Map<number, (() => void)[]> = new Map();

  has(id: number): boolean {
    return this.values.has(id);
  }

  get(id: number, path: string[] = []): unknown {
    return path.reduce((owner, key) => (owner as Properties)[key], this.values.get(id));
  }

  /** Values may refer to each other, as recursive schemas do, so a function can be revived before one that it uses. */
  whenFilled(id: number, action: () => void): void {
    this.waiting.set(id, [...(this.waiting.get(id) ?? []), action]);
  }

  fill(id: number, value: unknown): void {
    this.values.set(id, value);
    for (const action of this.waiting.get(id) ?? []) action();
    this.waiting.delete(id);
  }

  forget(id: number): void {
    this.values.delete(id);
  }
}
