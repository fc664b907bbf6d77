// The secret that a driver and its executors share. It is read from the environment, and goes no further.
import { scryptSync } from 'node:crypto';
import { FiresteelError } from '../common/errors.js';
import { realm } from '../common/realm.js';

export const SECRET_VARIABLE = 'FIRESTEEL_SECRET';

/** Stretched, so that each guess at a secret that a person chose is slow. */
export function keyFromEnvironment(): Uint8Array {
  const secret = realm.global.process.env[SECRET_VARIABLE]?.trim();
  if (secret) return scryptSync(secret, 'firesteel driver', 32);
  throw new FiresteelError(
    'BAD_OPTION',
    `${SECRET_VARIABLE} is not set. Executors run whatever their driver sends, so both need the same secret in that ` +
      'variable. `openssl rand -hex 32` makes a good one.',
  );
}

/** Tasks, and the commands that they start, have no use for it, and might print it. */
export function envWithoutSecret(): NodeJS.ProcessEnv {
  const { [SECRET_VARIABLE]: _, ...env } = realm.global.process.env;
  return env;
}
