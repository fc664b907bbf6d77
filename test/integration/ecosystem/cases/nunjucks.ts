import nunjucks from 'nunjucks';

const env = nunjucks.configure({ autoescape: false });
env.addFilter('initial', (text: string) => `${text[0]}.`);
env.addGlobal('shop', 'Tea & Co');

export const rows = [{ name: 'Ada' }, { name: 'Bo' }];
export const compute = (row: object) => nunjucks.renderString('{{ name | initial }} at {{ shop }}', row);
