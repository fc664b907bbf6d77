// Loads the Kafka client, which is an optional dependency, and words its errors.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KafkaOptions } from '../api/kafka.js';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';

export type Kafka = typeof import('@platformatic/kafka');

/** How long a task waits out a broker that is away, before it fails. */
const PATIENCE_MS = 30_000;
export const RETRY_MS = 500;

export async function loadKafka(): Promise<Kafka> {
  try {
    return await import('@platformatic/kafka');
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new FiresteelError('BAD_INPUT', 'Kafka needs its client. Install it with: npm install @platformatic/kafka@1');
  }
}

/** The client wraps its errors in several layers, of which the innermost says the most. */
function causeOf(error: unknown): string {
  const { errors, cause } = error as { errors?: unknown[]; cause?: unknown };
  const inner = errors?.at(-1) ?? cause;
  return inner instanceof Error ? causeOf(inner) : messageOf(error).replace(/\.$/, '');
}

/** `action` completes "Cannot …". */
export function kafkaError(options: KafkaOptions, action: string, error: unknown): FiresteelError {
  if (error instanceof FiresteelError) return error;
  const message = `Cannot ${action} in Kafka at ${options.brokers} (${causeOf(error)}).`;
  return new FiresteelError('STORE_FAILED', `${message} Check the brokers, the topic, and tls and sasl.`);
}

/** Tries again while a leader moves or a broker restarts. */
export async function patiently<T>(
  options: KafkaOptions,
  action: string,
  signal: AbortSignal | undefined,
  attempt: () => Promise<T>,
): Promise<T> {
  for (const deadlineMs = performance.now() + PATIENCE_MS; ; await sleep(RETRY_MS, undefined, { signal })) {
    try {
      return await attempt();
    } catch (error) {
      const isFinal =
        error instanceof FiresteelError || /larger than|authoriz|SASL|not supported/i.test(causeOf(error));
      if (isFinal || performance.now() > deadlineMs) throw kafkaError(options, action, error);
    }
  }
}
