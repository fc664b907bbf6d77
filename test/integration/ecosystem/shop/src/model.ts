import { z } from 'zod';

export const Order = z.object({ item: z.string().trim(), count: z.coerce.number().int().positive() });

export class Line {
  constructor(
    readonly item: string,
    readonly count: number,
  ) {}

  doubled() {
    return new Line(this.item, this.count * 2);
  }

  describe() {
    return `${this.item}: ${this.count}`;
  }
}
