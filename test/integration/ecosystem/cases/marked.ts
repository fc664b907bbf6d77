import { marked } from 'marked';

marked.use({
  breaks: true,
  renderer: {
    heading({ tokens, depth }) {
      return `<p class="level-${depth}">${this.parser.parseInline(tokens)}</p>`;
    },
  },
});

export const rows = ['## *Tea*', 'one\ntwo'];
export const compute = (text: string) => marked.parse(text);
