// What workers get in place of a captured value that cannot be copied: an empty cache, or a value that they build.
import { isObject } from '../codec/objects.js';
import { describeType, Refusal } from '../codec/refusal.js';
import type { Closure, Made, Variable } from './closure.js';
import { descriptorOf, isNamespace } from './narrowing.js';
import type { Trail } from './replay/makers.js';
import { emptyCacheOn, resultOfOnce } from './state/empty-caches.js';

/** Where nothing is built, there may be a `reason`, which completes "it …", and a `remedy`. */
export interface Outcome {
  isBuilt: boolean;
  reason?: string;
  remedy?: string;
}

/** Has workers make the values that cannot be copied. */
export interface Builder {
  isBuilt(value: unknown): boolean;
  recipeFor(value: object): Made | undefined;
  /** Tries to have some value on the trail built from now on. */
  build(trail: Trail): Outcome;
}

/** Ends a pass of a capture that has learnt something which the pass had already gone against. */
export class Restart extends Error {}

/** Refuses a value that could be shipped, so that it is built again if the program shows how. Otherwise it is shipped. */
export class Doubt extends Refusal {
  constructor(readonly value: object) {
    super(describeType(value));
  }
}

/** What is known of the capture. */
interface Capture {
  /** The operator's arguments. */
  values: unknown[];
  closures: Closure[];
  isOwnInstance(value: object): boolean;
}

export class Substitutes {
  /** Caches that hold what cannot be copied, and what workers start from instead. */
  private readonly emptied: Map<object, Made> = new Map();
  /** Functions that run only once and have, each with a function that gives the same result. */
  private readonly results: Map<object, Made> = new Map();
  private readonly trusted: Set<object> = new Set();

  constructor(
    private readonly builder: Builder,
    private readonly capture: Capture,
  ) {}

  get size(): number {
    return this.emptied.size + this.trusted.size;
  }

  for(value: object): Made | undefined {
    return this.emptied.get(value) ?? this.results.get(value) ?? this.builder.recipeFor(value);
  }

  /** Whether a `Doubt` about the value has been raised already, and has led to no substitute. */
  isTrusted(value: object): boolean {
    return this.trusted.has(value);
  }

  /** Ends the pass if the refusal was only a `Doubt`. */
  dismiss(refusal: Refusal): void {
    if (!(refusal instanceof Doubt)) return;
    this.trusted.add(refusal.value);
    throw new Restart();
  }

  private trailOf(variable: Variable | undefined, path: PropertyKey[]): Trail {
    const keys: string[] = [];
    const objects = [variable ? variable.value : this.capture.values[Number(path[0])]];
    for (const key of path.slice(variable ? 0 : 1)) {
      const owner = objects.at(-1);
      if (!isObject(owner) || typeof key === 'symbol') break;
      const inner = isNamespace(owner) ? owner[key] : descriptorOf(owner, String(key), true)?.value;
      if (!isObject(inner)) break;
      keys.push(String(key));
      objects.push(inner);
    }
    return { variable, objects, keys, isOwnInstance: (value) => this.capture.isOwnInstance(value) };
  }

  /**
   * Looks for a substitute for something on the way from a variable, or from the operator's arguments, to the value
   * that was refused. If there is one, the pass ends. Otherwise this may say why workers cannot build the value.
   */
  find(variable: Variable | undefined, refusal: Refusal): Outcome | undefined {
    const trail = this.trailOf(variable, refusal.keys);
    if (refusal instanceof Doubt && refusal.value !== trail.objects.at(-1)) return undefined;
    const names = [variable?.name ?? '', ...trail.keys.map((key) => `.${key}`)];
    const cache = emptyCacheOn(trail.objects, names, this.capture.closures);
    if (cache !== undefined && !this.emptied.has(cache[0])) {
      this.emptied.set(...cache);
      throw new Restart();
    }
    const value = trail.objects.at(-1) as object;
    // If what it gave cannot be copied either, the refusal comes here again, and workers call it for themselves.
    const once = this.results.delete(value) ? undefined : resultOfOnce(value);
    if (once !== undefined && !this.trusted.has(value)) {
      this.trusted.add(value);
      this.results.set(value, once);
      throw new Restart();
    }
    const outcome = this.builder.build(trail);
    if (outcome.isBuilt) throw new Restart();
    return outcome;
  }
}
