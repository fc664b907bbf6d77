// Subscriptions that miss their stream by its name. A stream that nobody subscribes to may be meant, and so may one that
// stays quiet, so neither is an error by itself. It takes evidence that the quiet one was meant for another.
import { DEFAULT_STREAM, type Edge } from './protocol.js';

/** Shorter names, such as those of countries, are often alike on purpose. */
const MIN_LETTERS = 4;

/**
 * Whether two names differ only as a slip does: in case or punctuation, by a plural, or by one letter that is missing,
 * swapped with the next, or wrong. Names in a family, such as `shard1` and `shard2` or `sync` and `async`, do not.
 */
export function isMisspelling(one: string, other: string): boolean {
  const [short, long] = [one, other]
    .map((name) => name.toLowerCase().replace(/[\s_.-]+(?!\d)/g, ''))
    .sort((a, b) => a.length - b.length);
  if (short === long) return true;
  if (long.length < MIN_LETTERS || short.replace(/\D+/g, ' ') !== long.replace(/\D+/g, ' ')) return false;
  if ([`${short}s`, `${short}es`, short.replace(/y$/, 'ies')].includes(long)) return true;
  const at = [...long].findIndex((letter, i) => letter !== short[i]);
  if (at < 1 || short.length <= MIN_LETTERS) return false;
  const [rest, longRest] = [short.slice(at), long.slice(at)];
  const isSwap = rest === `${longRest[1]}${longRest[0]}${longRest.slice(2)}`;
  // The last two letters often tell the members of a family apart, as in `sales-uk` and `sales-us`.
  return isSwap || rest === longRest.slice(1) || (rest.length > 2 && rest.slice(1) === longRest.slice(1));
}

const showStream = (name: string): string => (name === DEFAULT_STREAM ? 'the default stream' : `the stream '${name}'`);

export function mismatch({ from, stream, to }: Edge, emitted: string): string {
  return (
    `${to} subscribes to ${showStream(stream)} of ${from}, but ${from} emits on ${showStream(emitted)}. Correct the name. ` +
    `If both are meant, list all the named streams of ${from} in its option \`streams\`.`
  );
}
