// A Map that compares keys by value. It is a real Map, so that it equals one in tests and prints as one; the methods
// that take a key are replaced by hidden properties of its own, which travel with it into a closure.
import { keyText } from './key.js';
import { setOwn } from './objects.js';

type AnyMap = Map<unknown, unknown>;

const indexes: WeakMap<AnyMap, Map<string, unknown>> = new WeakMap();

/** The map's object keys, by their encodings. */
function indexOf(map: AnyMap): Map<string, unknown> {
  let index = indexes.get(map);
  if (index === undefined) {
    index = new Map();
    for (const key of map.keys()) if (typeof key === 'object') index.set(keyText(key), key);
    indexes.set(map, index);
  }
  return index;
}

/** The key in the map that equals `key`, or else `key`. A Map compares primitives by value already. */
function ownKey(map: AnyMap, key: unknown): unknown {
  return typeof key === 'object' ? (indexOf(map).get(keyText(key)) ?? key) : key;
}

export function getByValue(this: AnyMap, key: unknown): unknown {
  return Map.prototype.get.call(this, ownKey(this, key));
}

export function hasByValue(this: AnyMap, key: unknown): boolean {
  return Map.prototype.has.call(this, ownKey(this, key));
}

export function deleteByValue(this: AnyMap, key: unknown): boolean {
  return Map.prototype.delete.call(this, ownKey(this, key));
}

export function setByValue(this: AnyMap, key: unknown, value: unknown): AnyMap {
  const own = ownKey(this, key);
  if (typeof own === 'object') indexOf(this).set(keyText(own), own);
  return Map.prototype.set.call(this, own, value);
}

/** Of pairs with equal keys, the last one's value is kept. */
export function mapByValue<K, V>(pairs: [K, V][]): Map<K, V> {
  const map: Map<K, V> = new Map();
  if (pairs.some(([key]) => typeof key === 'object' && key !== null)) {
    const methods = { get: getByValue, has: hasByValue, set: setByValue, delete: deleteByValue };
    for (const [name, method] of Object.entries(methods)) setOwn(map, name, method, false);
  }
  for (const [key, value] of pairs) map.set(key, value);
  return map;
}
