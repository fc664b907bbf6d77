// Most jobs begin with `line.split(',')`. V8 leaves compiled code for every call of its own `split`, which on a short
// line takes twice as long as this does. Task threads therefore use this, for the one case where it cannot differ.

const MAX_LENGTH = 1024;
const nativeSplit = String.prototype.split;

export const { split } = {
  split(this: string, separator: string, limit?: number): string[] {
    const isSimple = typeof this === 'string' && typeof separator === 'string' && limit === undefined;
    if (!isSimple || separator.length !== 1 || this.length > MAX_LENGTH) {
      return Reflect.apply(nativeSplit, this, [separator, limit]);
    }
    const parts: string[] = [];
    let start = 0;
    for (let end = this.indexOf(separator); end >= 0; end = this.indexOf(separator, start)) {
      parts.push(this.slice(start, end));
      start = end + 1;
    }
    parts.push(this.slice(start));
    return parts;
  },
};
