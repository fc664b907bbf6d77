// Whether some functions start work that they do not wait for, and that may go on to update an accumulator.
import type { Closure } from '../closure.js';
import type { StatePolicy } from '../parcel.js';

const CONTINUES = /^(then|catch|finally|all|allSettled)$/;
const CALLS_BACK = /^(set(Timeout|Immediate)|nextTick|queueMicrotask|(read|write|append)File|stat)$/;

/** The names by which other code calls the closure: its own, those of the variables that hold it, or its methods'. */
function namesOf({ fn, analysis }: Closure, closures: Closure[]): string[] {
  if (analysis.form === 'class') return Object.getOwnPropertyNames(fn.prototype);
  return [
    fn.name,
    ...closures.flatMap(({ variables }) => variables.filter(({ value }) => value === fn).map(({ name }) => name)),
  ];
}

export function strayWorkOf(closures: Closure[]): Pick<StatePolicy, 'leavesPromises' | 'leavesCallbacks'> {
  const unawaited = closures.flatMap(({ analysis }) => analysis.effects.unawaited);
  // `add`, and the names of the functions that lead to a call of it.
  const adders = new Set(unawaited.length > 0 ? ['add'] : []);
  for (const adder of adders) {
    const callers = closures.filter(
      ({ analysis }) => analysis.variables.has(adder) || analysis.effects.selections.some(([, key]) => key === adder),
    );
    for (const name of callers.flatMap((closure) => namesOf(closure, closures))) if (name !== '') adders.add(name);
  }
  const callees = unawaited.filter(({ names }) => names.some((name) => adders.has(name))).map(({ callee }) => callee);
  const isAsync = (name: string): boolean =>
    closures.some((closure) => closure.analysis.effects.isAsync && namesOf(closure, closures).includes(name));
  return {
    leavesPromises: callees.some((name) => CONTINUES.test(name) || isAsync(name)),
    leavesCallbacks: callees.some((name) => CALLS_BACK.test(name)),
  };
}
