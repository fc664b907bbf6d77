// Makes a shipment of what a parcel's writer has written, and gives it and its classes their ids.
import { createHash } from 'node:crypto';
import type { KnownClass } from '../codec/classes.js';
import { nextParcelId, type Shipment, type StatePolicy } from './parcel.js';
import type { ParcelWriter } from './parcel-writer.js';
import { holdsPackages } from './program/bundles.js';

const families: WeakMap<object, number> = new WeakMap();
/** Shipments by the hash of their contents, so that a value captured again unchanged is held and sent once. */
const known: Map<string, WeakRef<Shipment>> = new Map();
const forgotten: FinalizationRegistry<string> = new FinalizationRegistry((hash) => {
  if (known.get(hash)?.deref() === undefined) known.delete(hash);
});

/** Unless it `isUnique`, an earlier shipment with the same contents is given instead. */
export function seal(
  writer: ParcelWriter,
  types: Omit<KnownClass, 'id'>[],
  policy: StatePolicy,
  isUnique: boolean,
): Shipment {
  for (const { type } of types) if (!families.has(type)) families.set(type, nextParcelId());
  const bytes = writer.out.take();
  const identities = types.map(({ type }) => families.get(type)).join();
  // A class has to stay one class, whatever the program does with it later.
  const header = `${identities};${writer.rootClass ? '' : JSON.stringify(policy)};`;
  const hash = createHash('sha256').update(header).update(bytes).digest('base64');
  const existing = isUnique ? undefined : known.get(hash)?.deref();
  if (existing !== undefined) return existing;

  const classes: KnownClass[] = types.map((entry) => ({ id: nextParcelId(), ...entry }));
  const shipment: Shipment = {
    parcel: {
      id: nextParcelId(),
      bytes,
      modules: [...writer.modules],
      uses: writer.uses.map(({ parcel }) => parcel.id),
      classes: classes.map(({ id, type, refusal }) => {
        return { id, refusal, family: families.get(type) ?? id, index: writer.indexOf(type) };
      }),
      policy,
    },
    uses: writer.uses,
    classes,
    handles: writer.handles,
    hasVariables: writer.hasVariables,
    sources: writer.closures.map(({ analysis, script }) => ({
      text: analysis.text,
      path: script.path,
      isBundle: holdsPackages(script),
      commands: analysis.effects.commands,
    })),
    loads: [...writer.loads],
  };
  if (isUnique) return shipment;
  known.set(hash, new WeakRef(shipment));
  forgotten.register(shipment, hash);
  return shipment;
}
