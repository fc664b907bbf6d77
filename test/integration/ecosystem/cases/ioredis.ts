import { Redis } from 'ioredis';
import { addressOf } from '../servers.ts';

const redis = new Redis({ ...addressOf('REDIS'), keyPrefix: 'shop:' });
redis.defineCommand('describe', { numberOfKeys: 1, lua: "return KEYS[1] .. '=' .. redis.call('get', KEYS[1])" });

export const rows = ['tea', 'bread'];
export async function compute(item: string) {
  await redis.set(item, item.length);
  return redis.describe(item);
}
export const close = () => redis.quit();
