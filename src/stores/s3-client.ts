// Makes the client of the AWS SDK, which is an optional dependency, and words its errors.
import type { S3Client } from '@aws-sdk/client-s3';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { StoreError } from './errors.js';
import type { StoreVariables } from './store.js';

export type Sdk = typeof import('@aws-sdk/client-s3');

export interface Connection {
  sdk: Sdk;
  client: S3Client;
  /** Missing for AWS itself. */
  endpoint: string | undefined;
}

async function loadSdk(): Promise<Sdk> {
  try {
    return await import('@aws-sdk/client-s3');
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error;
    const message = 'An s3:// path needs the AWS SDK, on every host. Install it with: npm install @aws-sdk/client-s3';
    throw new FiresteelError('BAD_INPUT', message);
  }
}

export async function connect(env: StoreVariables): Promise<Connection> {
  const sdk = await loadSdk();
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = env;
  const client = new sdk.S3Client({
    endpoint,
    forcePathStyle: endpoint !== undefined,
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    followRegionRedirects: true,
    ...(accessKeyId && secretAccessKey
      ? { credentials: { accessKeyId, secretAccessKey, sessionToken } }
      : { profile: env.AWS_PROFILE }),
    maxAttempts: 6,
    // Many compatible stores refuse the newer checksums. Parts carry an MD5 instead.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: {
      connectionTimeout: 10_000,
      socketTimeout: 60_000,
      httpAgent: { maxSockets: 1024 },
      httpsAgent: { maxSockets: 1024 },
    },
  });
  return { sdk, client, endpoint };
}

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

export function explain(error: unknown, path: string, { endpoint }: Connection): StoreError {
  const [status, { name }] = [statusOf(error), error as Error];
  const keys = 'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE';
  let advice = `Check the network, and ${endpoint === undefined ? 'AWS_REGION' : `the endpoint ${endpoint}`}`;
  if (name === 'CredentialsProviderError') advice = `Set ${keys}`;
  else if (name === 'NoSuchBucket') advice = 'Check the name of the bucket';
  else if (status === 401 || status === 403) advice = `Access is denied: check ${keys}, and what they may do`;
  const said = [status, name === 'Error' ? codeOf(error) : name, messageOf(error)].filter(Boolean).join(' ');
  const isPassing = name !== 'CredentialsProviderError' && (status === undefined || status >= 500);
  return new StoreError(`S3 failed on ${path} (${said}). ${advice}.`, isPassing);
}
