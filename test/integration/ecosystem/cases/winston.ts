import winston from 'winston';

const logger = winston.createLogger({
  level: 'verbose',
  defaultMeta: { job: 'orders' },
  format: winston.format.printf(({ level, job, message }) => `${level} [${job}] ${message}`),
});
logger.add(new winston.transports.Console());

export const rows = ['tea', 'jam'];
export function compute(item: string) {
  logger.verbose(`packed ${item}`);
  return [item, logger.isVerboseEnabled(), logger.isDebugEnabled()];
}
