const dayjs = require('dayjs');
const Decimal = require('decimal.js');

dayjs.extend(require('dayjs/plugin/customParseFormat'));
Decimal.set({ rounding: Decimal.ROUND_HALF_EVEN });
