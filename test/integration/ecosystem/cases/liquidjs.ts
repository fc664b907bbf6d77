import { Liquid } from 'liquidjs';

const engine = new Liquid({ strictFilters: true });
engine.registerFilter('kroner', (cents: number) => `${cents / 100} kr`);

export const rows = [{ cents: 250 }, { cents: 1000 }];
export const compute = (row: object) => engine.parseAndRender('{{ cents | kroner }}', row);
