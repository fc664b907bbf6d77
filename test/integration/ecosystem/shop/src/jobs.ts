import './setup';
import { format } from 'date-fns';
import dayjs from 'dayjs';
import Decimal from 'decimal.js';
import type { Context } from 'firesteel';
import { Line, Order } from '@/model';
import { Till } from './till';

export const jobs: Record<string, (sc: Context) => Promise<unknown>> = {
  dates: (sc) =>
    sc
      .parallelize(['03/04/2024', '01/12/2024'], 2)
      .map((text) => dayjs(text, 'DD/MM/YYYY').format('YYYY-MM-DD'))
      .collect(),

  rounding: (sc) =>
    sc
      .parallelize(['2.665', '2.675'], 2)
      .map((text) => new Decimal(text).toFixed(2))
      .collect(),

  schema: (sc) =>
    sc
      .parallelize(
        [
          { item: ' tea ', count: '2' },
          { item: 'jam', count: '-1' },
        ],
        2,
      )
      .map((row) => {
        const parsed = Order.safeParse(row);
        return parsed.success ? parsed.data : parsed.error.issues[0].path.join('.');
      })
      .collect(),

  format: (sc) =>
    sc
      .parallelize([new Date(2024, 3, 3), new Date(2024, 11, 1)], 2)
      .map((day) => format(day, 'd MMMM yyyy'))
      .collect(),

  syncThis: (sc) => new Till(sc, 3, 'NOK').labels([1, 2]),

  asyncThis: (sc) => new Till(sc, 3, 'NOK').charges([1, 2]),

  asyncArrow: (sc) =>
    sc
      .parallelize([1, 2], 2)
      .mapAsync(async (n) => n + 1)
      .collect(),

  async instances(sc) {
    const lines = await sc
      .parallelize([new Line('tea', 2), new Line('jam', 5)], 2)
      .map((line) => line.doubled())
      .collect();
    return lines.map((line) => [line instanceof Line, line.describe()]);
  },

  dynamicImport: (sc) =>
    sc
      .parallelize([100, 200], 2)
      .mapAsync(async (price) => (await import('@/tax')).withTax(price))
      .collect(),
};
