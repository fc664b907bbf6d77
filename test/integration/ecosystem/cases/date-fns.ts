import { format, parseISO, setDefaultOptions, startOfWeek } from 'date-fns';
import { fr } from 'date-fns/locale';

setDefaultOptions({ locale: fr, weekStartsOn: 1 });

export const rows = ['2024-04-07', '2024-08-14'];
export const compute = (text: string) => format(startOfWeek(parseISO(text)), 'EEEE d MMMM');
