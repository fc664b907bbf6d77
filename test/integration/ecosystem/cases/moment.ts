import moment from 'moment';

moment.updateLocale('en', { week: { dow: 1 }, invalidDate: 'no such day' });
moment.defaultFormat = 'YYYY/MM/DD';

export const rows = ['2024-04-07', '2024-02-31'];
export const compute = (text: string) => moment(text, 'YYYY-MM-DD').startOf('week').format();
