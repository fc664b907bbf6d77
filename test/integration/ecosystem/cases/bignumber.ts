import BigNumber from 'bignumber.js';

BigNumber.config({
  DECIMAL_PLACES: 2,
  ROUNDING_MODE: BigNumber.ROUND_FLOOR,
  FORMAT: { decimalSeparator: ',', groupSeparator: '.', groupSize: 3 },
});

export const rows = ['20000', '5'];
export const compute = (text: string) => new BigNumber(text).div(3).toFormat();
