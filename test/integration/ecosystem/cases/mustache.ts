import Mustache from 'mustache';

Mustache.tags = ['<%', '%>'];
Mustache.escape = (text: string) => text.replaceAll('&', 'and');

export const rows = [{ item: 'tea & jam' }, { item: '<bread>' }];
export const compute = (row: object) => Mustache.render('Buy <% item %>', row);
