import pg from 'pg';
import { addressOf } from '../servers.ts';

pg.types.setTypeParser(pg.types.builtins.INT8, Number);

const pool = new pg.Pool({ ...addressOf('POSTGRES'), user: 'shop', database: 'postgres', max: 2 });

export const rows = [3, 4];
export async function compute(n: number) {
  const result = await pool.query('select count(*), sum(i) from generate_series(1, $1::int) as i', [n]);
  return result.rows[0];
}
export const close = () => pool.end();
