/** What `onBadRow: 'keep'` gives in place of a row that is malformed. */
export class BadRow {
  /** The file that it is in. */
  readonly path: string;
  /** The line that it starts on, counting from 1. */
  readonly line: number;
  /** The row as the file has it. */
  readonly text: string;
  /** What is wrong with it. */
  readonly reason: string;

  constructor(path: string, line: number, text: string, reason: string) {
    this.path = path;
    this.line = line;
    this.text = text;
    this.reason = reason;
  }
}
