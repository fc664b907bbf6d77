import markdownit from 'markdown-it';

const md = markdownit({ typographer: true }).disable('emphasis');
md.renderer.rules.code_inline = (tokens, index) => `<kbd>${tokens[index].content}</kbd>`;

export const rows = ['*tea* (c)', 'press `q`'];
export const compute = (text: string) => md.renderInline(text);
