// Refuses a join, before its stage runs, if one side has no type of key in common with the others.
// Map tasks report the types of the keys that they wrote. A side that is not shuffled has those of the shuffle that
// placed it, or some of them.
import { areDisjoint, type KeyTypes, noKeyTypes, showKeyTypes, unionOf } from '../codec/key-types.js';
import { FiresteelError } from '../common/errors.js';
import type { PlanNode } from '../plan/graph.js';
import type { Stage } from './stage.js';

function inheritedTypes(start: PlanNode): KeyTypes | undefined {
  let node = start;
  while (node.op.kind !== 'keyed' && node.parents.length === 1) [node] = node.parents;
  return node.keyTypes;
}

function mismatch(label: string, one: KeyTypes, others: KeyTypes): FiresteelError {
  return new FiresteelError(
    'BAD_ROW',
    `${label} can match nothing: the keys of one side are ${showKeyTypes(one)}, and those of the other are ` +
      `${showKeyTypes(others)}. Keys of different types are never equal, so map one side's to the other's type, ` +
      'as with BigInt(id), Number(id) or String(id).',
  );
}

/** For a stage whose shuffles have all been written. */
export function checkJoinKeys({ origins }: Stage): FiresteelError | undefined {
  for (const node of origins) {
    if (node.op.kind !== 'keyed') continue;
    const sides = node.op.inputs.map((input) =>
      'shuffle' in input
        ? node.shuffles.find(({ id }) => id === input.shuffle)?.keyTypes
        : inheritedTypes(node.parents[input.parent]),
    );
    if (!sides.every((side) => side !== undefined)) continue;
    node.keyTypes = sides.reduce(unionOf, noKeyTypes());
    for (const [i, side] of sides.length > 1 ? sides.entries() : []) {
      const others = sides.toSpliced(i, 1).reduce(unionOf);
      if (areDisjoint(side, others)) return mismatch(node.label, side, others);
    }
  }
  return undefined;
}
