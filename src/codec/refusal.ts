import { FiresteelError } from '../common/errors.js';
import { showAccess, withArticle } from '../common/text.js';

/** A value that has no encoding. The path to it is filled in as the encoder unwinds. */
export class Refusal extends Error {
  readonly keys: PropertyKey[] = [];

  /** `what` reads as `a Socket`. `remedy` is a whole sentence, where the caller's usual advice would not fit. */
  constructor(
    readonly what: string,
    readonly remedy?: string,
  ) {
    super(`Cannot encode ${what}`);
  }

  /** The keys as source code would select them. */
  get path(): string {
    return this.keys.map(showAccess).join('');
  }
}

/** Notes that `error` arose in the property `key`. */
export function within(error: unknown, key: PropertyKey): unknown {
  if (error instanceof Refusal) error.keys.unshift(key);
  return error;
}

/** What to call a value in a message: `a Socket`, `a function`. */
export function describeType(value: unknown): string {
  if (typeof value !== 'object' || value === null) return withArticle(typeof value);
  const { constructor: type, [Symbol.toStringTag]: tag } = Object.getPrototypeOf(value) ?? {};
  const name = typeof tag === 'string' && (type?.name === 'Object' || tag.includes('.')) ? tag : type?.name || tag;
  return withArticle(name && name !== 'Object' ? name : 'object with a custom prototype');
}

/** Turns a refusal into the error that the user sees. `root` names the value that was being encoded. */
export function explainRowRefusal(error: unknown, root: string): unknown {
  if (!(error instanceof Refusal)) return error;
  const remedy = error.remedy ?? 'Map it to plain data first.';
  return new FiresteelError('BAD_ROW', `Cannot ship ${error.what}, found at ${root}${error.path}. ${remedy}`);
}
