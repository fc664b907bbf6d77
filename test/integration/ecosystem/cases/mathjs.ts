import { all, create } from 'mathjs';

const math = create(all, { number: 'BigNumber', precision: 6 });
math.import({ dozen: 12 });

export const rows = ['0.1 + 0.2', 'dozen / 7'];
export const compute = (formula: string) => math.evaluate(formula).toString();
