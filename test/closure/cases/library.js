// A module of the user's own, which the closure cases import.
export { distance as reexported } from 'fastest-levenshtein';

export const RATE = 3;
export const journal = [];
export const unshippable = new WeakMap();
export let calls = 0;
export const rejected = [];

const double = (x) => x * 2;

export function quadruple(x) {
  return double(double(x));
}

export function bump() {
  calls++;
}

export function screen(x) {
  if (x < 0) rejected.push(x);
  return x >= 0;
}

export class Shape {
  static made = 'early';

  describe() {
    return `${this.constructor.name} of ${this.area}`;
  }

  static square(side) {
    return new Square(side);
  }
}

export class Square extends Shape {
  constructor(side) {
    super();
    this.side = side;
  }

  get area() {
    return this.side ** 2;
  }
}

export function explode(x) {
  throw Object.assign(new RangeError(`too far: ${x}`), { limit: 5 }); // This line throws.
}

let lazy;

export { lazy as renamed };

export function initialise() {
  lazy ??= new Map([[1, 5]]);
}
