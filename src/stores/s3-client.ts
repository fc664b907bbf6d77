// Sends requests to one bucket with the AWS SDK, which is an optional dependency, and words its errors.
import type { S3Client } from '@aws-sdk/client-s3';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { regionOfProfile } from './aws-profile.js';
import { type Outage, StoreError } from './errors.js';
import { partsOf } from './paths.js';
import { Retries } from './retries.js';
import type { StoreVariables } from './store.js';

export type Sdk = typeof import('@aws-sdk/client-s3');

/** Makes one of the SDK's commands. Its `Output` is found from the type of its handler. */
export type CommandFor<Output> = (
  sdk: Sdk,
  address: { Bucket: string; Key: string },
) => { resolveMiddleware(...args: never[]): (args: never) => Promise<{ output: Output }> };

/** What general-purpose buckets have, and directory buckets lack. */
export type Feature = 'contentMd5' | 'prefixWithoutSlash';

interface SdkError extends Error {
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string> };
}

const KEYS = 'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE';
const BUSY_STATUSES = [408, 429, 500, 502, 503, 504];
const BUSY_CODES = ['SlowDown', 'RequestTimeout', 'InternalError', 'OperationAborted'];
const DAMAGED_CODES = ['BadDigest', 'XAmzContentSHA256Mismatch', 'IncompleteBody'];
/** AWS keeps these endings for directory buckets and their access points. */
const DIRECTORY_BUCKET = /--xa?-s3$/;

export async function loadSdk(): Promise<Sdk> {
  try {
    return await import('@aws-sdk/client-s3');
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error;
    const message = 'An s3:// path needs the AWS SDK, on every host. Install it with: npm install @aws-sdk/client-s3';
    throw new FiresteelError('BAD_INPUT', message);
  }
}

/** S3 has understood the request, and would refuse it again. */
class Refusal extends StoreError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message, false);
  }
}

function explain(error: SdkError, path: string, endpoint: string | undefined): StoreError {
  const { name } = error;
  const status = error.$metadata?.httpStatusCode;
  const said = [status, name === 'Error' ? codeOf(error) : name, messageOf(error)].filter(Boolean).join(' ');
  const saying = (advice: string): string => `S3 failed on ${path} (${said}). ${advice}.`;
  const passing = (advice: string, outage?: Outage): StoreError => new StoreError(saying(advice), true, outage);
  const address = endpoint === undefined ? 'AWS_REGION' : `the endpoint ${endpoint}`;
  if (name === 'CredentialsProviderError') return new StoreError(saying(`Set ${KEYS}`), false);
  if (BUSY_CODES.includes(name) || BUSY_STATUSES.includes(status ?? 0))
    return passing(
      'The service is overloaded or failing. Run the job again later, or with fewer tasks at once',
      'busy',
    );
  // An error with a status of success is a response that broke off.
  if (status === undefined || status < 300) return passing(`Check the network, and ${address}`, 'unreachable');
  if (DAMAGED_CODES.includes(name)) return passing('The data was damaged on its way. Check any proxy in between');
  let advice =
    "The service refused the request. Check the bucket's settings, and that the store supports what it names";
  if (name === 'NoSuchBucket') advice = 'Check the name of the bucket';
  else if (name === 'NoSuchUpload')
    advice = 'Something aborted the upload, such as a lifecycle rule. Run the job again';
  else if (status === 401 || status === 403) advice = `Access is denied: check ${KEYS}, and what they may do`;
  else if (status < 400 || name === 'AuthorizationHeaderMalformed') advice = "Set AWS_REGION to the bucket's region";
  return new Refusal(saying(advice), status);
}

export class Bucket {
  /** Missing for AWS itself. */
  readonly endpoint: string | undefined;
  private readonly retries: Retries = new Retries();
  private readonly lacks: Set<Feature>;
  private region: string;
  private client: S3Client;

  constructor(
    private readonly sdk: Sdk,
    private readonly name: string,
    private readonly env: StoreVariables,
  ) {
    this.endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
    this.lacks = new Set(DIRECTORY_BUCKET.test(name) ? ['contentMd5', 'prefixWithoutSlash'] : []);
    this.region = env.AWS_REGION || env.AWS_DEFAULT_REGION || regionOfProfile(env.AWS_PROFILE) || 'us-east-1';
    this.client = this.connect();
  }

  private connect(): S3Client {
    const { endpoint, region, env } = this;
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    return new this.sdk.S3Client({
      endpoint,
      forcePathStyle: endpoint !== undefined,
      region,
      ...(accessKeyId && secretAccessKey
        ? { credentials: { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN } }
        : { profile: env.AWS_PROFILE }),
      // The SDK's second attempt corrects a clock that is off. `Retries` waits out everything else.
      maxAttempts: 2,
      // Many compatible stores refuse the newer checksums. Uploads carry an MD5 instead.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: 30_000,
        httpAgent: { maxSockets: 1024 },
        httpsAgent: { maxSockets: 1024 },
      },
    });
  }

  /** Gives `undefined` for a response with one of the `expected` statuses. */
  send<Output>(path: string, commandFor: CommandFor<Output>, expected: number[] = []): Promise<Output | undefined> {
    const attempt = async (mayMove: boolean): Promise<Output | undefined> => {
      const { client, region } = this;
      try {
        const command = commandFor(this.sdk, { Bucket: this.name, Key: partsOf(path).key });
        return (await client.send(command as unknown as Parameters<S3Client['send']>[0])) as Output;
      } catch (thrown) {
        const error = thrown as SdkError;
        const status = error.$metadata?.httpStatusCode ?? 0;
        if (expected.includes(status)) return undefined;
        // The SDK can follow a bucket to its region, but forgets it, and so would send every request twice.
        const home = error.$response?.headers?.['x-amz-bucket-region'] ?? region;
        if (!mayMove || home === region || ![301, 307, 400].includes(status)) throw explain(error, path, this.endpoint);
        this.moveTo(home);
        return attempt(false);
      }
    };
    return this.retries.run(() => attempt(true));
  }

  private moveTo(region: string): void {
    if (region === this.region) return;
    this.region = region;
    this.client = this.connect();
  }

  /** Runs `preferred`, unless the bucket lacks the feature. That is known from its name, or once only `fallback` has worked. */
  async using<T>(feature: Feature, preferred: () => Promise<T>, fallback: () => Promise<T>): Promise<T> {
    if (this.lacks.has(feature)) return fallback();
    try {
      return await preferred();
    } catch (error) {
      if (!(error instanceof Refusal && [400, 501].includes(error.status))) throw error;
      const result = await fallback().catch((other) => Promise.reject(other instanceof Refusal ? error : other));
      this.lacks.add(feature);
      return result;
    }
  }
}
