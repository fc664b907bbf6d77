import ejs from 'ejs';

ejs.delimiter = '?';

const template = ejs.compile('<?= item ?>');

export const rows = [{ item: 'tea & jam' }, { item: 'bread' }];
export const compute = (row: object) => [template(row), ejs.render('<?= item.length ?>', row)];
