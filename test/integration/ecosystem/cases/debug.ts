import createDebug from 'debug';

createDebug.formatters.u = (text: string) => text.toUpperCase();
createDebug.enable('shop:*,-shop:noise');

const log = createDebug('shop:orders');
const noise = createDebug('shop:noise');

export const rows = ['tea', 'jam'];
export function compute(item: string) {
  log('weighed %u', item);
  return [item, log.enabled, noise.enabled];
}
