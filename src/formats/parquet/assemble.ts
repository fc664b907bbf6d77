// Puts nested values together again from the levels of their leaves, one row at a time.
import type { SchemaTree } from 'hyparquet';
import { decodeVariantColumn } from 'hyparquet/src/variant.js';
import { rowMaker } from '../rows.js';
import { layoutOf } from './layout.js';
import type { Leaf } from './leaf.js';
import type { Conversion } from './values.js';

export type Read = () => unknown;

/** Where a node is: the nodes that lead to it, and the levels at which it is there and repeats. */
interface Place {
  path: SchemaTree[];
  definition: number;
  repetition: number;
}

export class Assembler {
  readonly leaves: Leaf[] = [];

  constructor(private readonly open: (path: SchemaTree[]) => [Leaf, Conversion]) {}

  /** A function that gives the column's value in the next row. */
  column(root: SchemaTree, node: SchemaTree): Read {
    const place = { path: [root], definition: 0, repetition: 0 };
    const isFlat = node.children.length === 0 && node.element.repetition_type !== 'REPEATED';
    return isFlat ? this.leaf([root, node]) : this.field(node, place);
  }

  private leaf(path: SchemaTree[]): Read {
    const [leaf, { revive }] = this.open(path);
    this.leaves.push(leaf);
    if (revive === undefined) return () => leaf.next();
    return () => {
      const value = leaf.next();
      return value === null ? null : revive(value as never);
    };
  }

  /** The node with its own nulls and repetition. `contents` reads one that is there. */
  private field(
    node: SchemaTree,
    parent: Place,
    contents: (place: Place) => Read = (own) => this.contents(node, own),
  ): Read {
    const { repetition_type: kind = 'REQUIRED' } = node.element;
    const definition = parent.definition + Number(kind !== 'REQUIRED');
    const repetition = parent.repetition + Number(kind === 'REPEATED');
    const before = this.leaves.length;
    const read = contents({ path: [...parent.path, node], definition, repetition });
    const leaves = this.leaves.slice(before);
    const [first] = leaves;
    if (kind === 'REQUIRED') return read;
    const isAbsent = (): boolean => {
      if (first.definition() >= definition) return false;
      for (const leaf of leaves) leaf.skip();
      return true;
    };
    if (kind === 'OPTIONAL') return () => (isAbsent() ? null : read());
    return () => {
      const items: unknown[] = [];
      if (isAbsent()) return items;
      do items.push(read());
      while (first.repetition() === repetition);
      return items;
    };
  }

  private contents(node: SchemaTree, place: Place): Read {
    const { children, element } = node;
    if (children.length === 0) return this.leaf(place.path);
    const layout = layoutOf(node);
    if (layout.kind === 'map') {
      const entries = this.field(layout.entry, place, (own) => {
        const [key, value] = layout.entry.children.map((child) => this.field(child, own));
        return () => [key(), value()];
      });
      return () => new Map(entries() as [unknown, unknown][]);
    }
    if (layout.kind === 'list') {
      const { repeated, item } = layout;
      return this.field(repeated, place, item && ((own) => this.field(item, own)));
    }
    const names = children.map((child) => child.element.name);
    if (new Set(names).size < names.length) throw new Error(`the column ${element.name} has two fields with one name`);
    const make = structReader(
      names,
      children.map((child) => this.field(child, place)),
    );
    return layout.kind === 'variant' ? () => decodeVariantColumn(make()) ?? null : make;
  }
}

export function structReader(names: string[], fields: Read[]): Read {
  return rowMaker(
    names,
    fields.map((_, i) => `part${i}()`),
    fields,
  );
}
