import pino from 'pino';

const logger = pino({ level: 'debug', base: null, timestamp: false, redact: ['card'] });
const log = logger.child({ job: 'orders' });

export const rows = ['tea', 'jam'];
export function compute(item: string) {
  log.debug({ card: '1234' }, `sold ${item}`);
  return [item, log.level, log.bindings().job];
}
