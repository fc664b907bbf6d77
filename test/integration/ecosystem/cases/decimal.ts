import Decimal from 'decimal.js';

Decimal.set({ rounding: Decimal.ROUND_HALF_EVEN });
const Rough = Decimal.clone({ precision: 3 });

export const rows = ['2.665', '2.675'];
export const compute = (text: string) => [new Decimal(text).toFixed(2), new Rough(text).div(7).toString()];
