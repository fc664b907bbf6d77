// Rows to Arrow tables in memory, and back.
import { Table } from 'apache-arrow';
import { MB } from '../../common/text.js';
import { ColumnBuffer } from '../schema/columns.js';
import { emptySchema, widenSchema } from '../schema/infer.js';
import type { Struct } from '../schema/types.js';
import { arrowSchemaOf, batchOf } from './batches.js';
import { rowGetter } from './values.js';

/** The offsets within a batch are of 32 bits. */
const BATCH_BYTES = 256 * MB;

export function tableOf(rows: unknown[]): Table {
  const struct = rows.reduce((found: Struct, row) => widenSchema(found, row), emptySchema());
  const [schema, buffer] = [arrowSchemaOf(struct), new ColumnBuffer(struct)];
  const batches = rows.flatMap((row) => {
    buffer.add(row);
    return buffer.weightBytes < BATCH_BYTES ? [] : batchOf(schema, buffer.take());
  });
  return new Table(schema, [...batches, batchOf(schema, buffer.take())]);
}

export function rowsOf(table: Table): unknown[] {
  const columns = table.schema.fields.map(({ name }, i): [string, number] => [name, i]);
  return table.batches
    .filter(({ numRows }) => numRows > 0)
    .flatMap((batch) => {
      const get = rowGetter(batch, columns);
      return Array.from({ length: batch.numRows }, (_, i) => get(i));
    });
}
