import dayjs from 'dayjs';
import customParseFormat from 'dayjs/plugin/customParseFormat.js';
import Decimal from 'decimal.js';

dayjs.extend(customParseFormat);
Decimal.set({ rounding: Decimal.ROUND_HALF_EVEN });
