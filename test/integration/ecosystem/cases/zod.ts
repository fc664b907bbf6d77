import { z } from 'zod';

z.config({ customError: (problem) => `bad ${problem.path?.join('.')}` });

const Order = z.object({
  item: z.string().transform((item) => item.toUpperCase()),
  count: z.coerce.number().int().positive().default(1),
});

export const rows = [{ item: 'tea' }, { item: 'jam', count: '-2' }];
export function compute(row: unknown) {
  const parsed = Order.safeParse(row);
  return parsed.success ? parsed.data : parsed.error.issues[0].message;
}
