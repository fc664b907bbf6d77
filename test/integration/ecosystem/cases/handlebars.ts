import Handlebars from 'handlebars';

Handlebars.registerHelper('loud', (text: string) => text.toUpperCase());
Handlebars.registerPartial('amount', '{{count}} pcs');

const template = Handlebars.compile('{{loud item}}: {{> amount}}');

export const rows = [
  { item: 'tea', count: 2 },
  { item: 'jam', count: 5 },
];
export const compute = (row: object) => template(row);
