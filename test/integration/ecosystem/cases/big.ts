import Big from 'big.js';

Big.DP = 3;
Big.RM = Big.roundDown;

export const rows = [2, 5];
export const compute = (n: number) => new Big(n).div(3).toString();
