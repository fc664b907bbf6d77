import { Agent, interceptors, request, setGlobalDispatcher } from 'undici';
import { httpOrigin } from '../servers.ts';

const origin = httpOrigin();

setGlobalDispatcher(new Agent({ keepAliveTimeout: 100 }).compose(interceptors.redirect({ maxRedirections: 1 })));

export const rows = ['tea', 'jam'];
export async function compute(item: string) {
  const { statusCode, body } = await request(`${origin}/moved/${item}`);
  return [statusCode, await body.text()];
}
