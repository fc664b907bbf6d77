// What a group in a Parquet schema stands for. Writers have laid out lists and maps in several ways.
import type { SchemaTree } from 'hyparquet';

export type Layout =
  | { kind: 'map'; entry: SchemaTree }
  /** In older layouts the repeated node is itself the item, and `item` is missing. */
  | { kind: 'list'; repeated: SchemaTree; item: SchemaTree | undefined }
  | { kind: 'struct' | 'variant' };

export function layoutOf({ children, element }: SchemaTree): Layout {
  const annotation: string = element.logical_type?.type ?? element.converted_type ?? '';
  const [inner] = children;
  const isWrapper = children.length === 1 && inner.element.repetition_type === 'REPEATED';
  if (isWrapper && annotation.startsWith('MAP') && inner.children.length === 2) return { kind: 'map', entry: inner };
  if (!isWrapper || (annotation !== 'LIST' && !annotation.startsWith('MAP')))
    return { kind: annotation === 'VARIANT' ? 'variant' : 'struct' };
  const [only] = inner.children;
  const holdsItem =
    inner.children.length === 1 &&
    only.element.repetition_type !== 'REPEATED' &&
    !['array', `${element.name}_tuple`].includes(inner.element.name);
  return { kind: 'list', repeated: inner, item: holdsItem ? only : undefined };
}
