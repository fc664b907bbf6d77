import moment from 'moment-timezone';

moment.tz.setDefault('America/New_York');

export const rows = ['2024-01-15T12:00:00Z', '2024-07-15T12:00:00Z'];
export const compute = (text: string) => moment(text).format('HH:mm z');
