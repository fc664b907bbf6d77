import numeral from 'numeral';

numeral.register('locale', 'shop', {
  delimiters: { thousands: ' ', decimal: ',' },
  abbreviations: { thousand: 'k', million: 'm', billion: 'b', trillion: 't' },
  ordinal: () => '.',
  currency: { symbol: 'kr' },
});
numeral.locale('shop');
numeral.nullFormat('none');

export const rows = [1234.5, null];
export const compute = (n: number | null) => numeral(n).format('0,0.00 $');
