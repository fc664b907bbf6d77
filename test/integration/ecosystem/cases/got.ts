import got from 'got';
import { httpOrigin } from '../servers.ts';

const client = got.extend({
  prefixUrl: `${httpOrigin()}/v2`,
  hooks: {
    beforeRequest: [
      (options) => {
        options.headers['x-shop'] = 'east';
      },
    ],
  },
});

export const rows = ['tea', 'jam'];
export const compute = (item: string) => client.get(item).json();
