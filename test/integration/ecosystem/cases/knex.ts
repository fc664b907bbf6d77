import knex from 'knex';
import { addressOf } from '../servers.ts';

const db = knex({
  client: 'pg',
  connection: { ...addressOf('POSTGRES'), user: 'shop', database: 'postgres' },
  pool: { min: 0, max: 2 },
  wrapIdentifier: (name, quote) => quote(name.toLowerCase()),
});

export const rows = [16, 25];
export const compute = async (oid: number) => await db('PG_TYPE').where({ OID: oid }).first('TYPNAME');
export const close = () => db.destroy();
