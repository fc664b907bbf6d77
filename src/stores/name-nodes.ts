// Sends WebHDFS requests to whichever NameNode of a cluster is active, and words their errors.
import { once } from 'node:events';
import { type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { userInfo } from 'node:os';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../common/errors.js';
import { StoreError } from './errors.js';
import { partsOf } from './paths.js';
import { Retries } from './retries.js';
import type { StoreVariables } from './store.js';

export const IDLE_MS = 60_000;
const CONNECT_MS = 10_000;
const MAX_REDIRECTS = 4;
const STANDBY = ['StandbyException', 'ObserverRetryOnActiveException'];
const BUSY = ['RetriableException', 'SafeModeException'];
/** Refusals that the same request would meet again, whatever their status. HttpFS gives most of them as 500. */
const FINAL =
  /AccessControl|Security|Authorization|InvalidToken|Quota|AlreadyExists|NotDirectory|NotEmpty|InvalidPath|Limit/;

export type Parameters = Record<string, string | number | boolean>;

export interface Request {
  method: 'GET' | 'PUT' | 'DELETE';
  path: string;
  op: string;
  parameters?: Parameters;
}

/** HDFS has answered with a Java exception of this name. */
export class RemoteException extends StoreError {
  constructor(
    message: string,
    readonly exception: string,
    status: number,
  ) {
    const outage = BUSY.includes(exception) ? 'busy' : STANDBY.includes(exception) ? 'unreachable' : undefined;
    const mayPass = !FINAL.test(exception) && (status >= 500 || exception === 'IOException');
    super(message, outage !== undefined || mayPass, outage);
  }
}

export function isException(error: unknown, ...names: string[]): boolean {
  return error instanceof RemoteException && names.includes(error.exception);
}

export function notWebHdfs(path: string, status: number | undefined): StoreError {
  const remedy = "Give the NameNode's HTTP port (9870 by default), or that of HttpFS (14000).";
  const isBusy = [429, 502, 503, 504].includes(status ?? 0);
  const cause = isBusy
    ? 'the server, or a proxy before it, is overloaded or down. Try again later.'
    : `what answered is not WebHDFS. ${remedy}`;
  return new StoreError(
    `HDFS failed on ${path} (${status}): ${cause}`,
    isBusy || status === 500,
    isBusy ? 'busy' : undefined,
  );
}

function unreachable(error: unknown, host: string, path: string): StoreError {
  const advice =
    "Check that this is a NameNode's HTTP port (9870 by default), and that DataNodes can be reached by their names";
  const message = `Cannot reach HDFS at ${host} for ${path} (${messageOf(error) || codeOf(error)}). ${advice}.`;
  return new StoreError(message, true, 'unreachable');
}

/** The JSON of a response, which is `{}` if it is empty. It throws for a failure, whatever status that comes with. */
export async function bodyOf(response: IncomingMessage, path: string): Promise<Record<string, unknown>> {
  const status = response.statusCode as number;
  const json = await text(response).catch((error) => Promise.reject(unreachable(error, partsOf(path).authority, path)));
  let body: { RemoteException?: { exception?: string; message?: string } } | undefined;
  try {
    body = JSON.parse(json || '{}');
  } catch {
    // A page of HTML, for one. It is refused below.
  }
  if (body && body.RemoteException === undefined && status < 300) return body;
  if (body?.RemoteException === undefined && status !== 401) throw notWebHdfs(path, status);
  const { exception = '', message } = body?.RemoteException ?? {};
  let advice = '';
  if (exception === 'AccessControlException') advice = ' Set HADOOP_USER_NAME to a user who may.';
  else if (status === 401) advice = ' On a cluster with Kerberos, put a delegation token in HADOOP_DELEGATION_TOKEN.';
  else if (STANDBY.includes(exception))
    advice = ' No active NameNode was found. Use hdfs://nameservice/…, with HADOOP_CONF_DIR naming all of them.';
  const said = (message ?? '').split('\n')[0].trim();
  throw new RemoteException(`HDFS failed on ${path} (${status} ${exception}): ${said}${advice}`, exception, status);
}

/** Once it is connected, it may be silent for `idleMs`, or for any time if that is 0. */
export function begin(url: URL, method: string, idleMs: number): ClientRequest {
  const options = { method, headers: { 'content-type': 'application/octet-stream' }, timeout: CONNECT_MS };
  const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options);
  request.setTimeout(idleMs).on('timeout', () => request.destroy(new Error('no answer came')));
  return request.on('error', () => {});
}

/** The response to a request, unless it has the status of a failure. */
export async function responseTo(request: ClientRequest, url: URL, path: string): Promise<IncomingMessage> {
  const [response] = await once(request, 'response').catch((error) =>
    Promise.reject(unreachable(error, url.host, path)),
  );
  if (response.statusCode >= 400) await bodyOf(response, path);
  return response;
}

export class NameNodes {
  private readonly retries: Retries = new Retries();
  /** The one that last answered. */
  private active = 0;

  constructor(
    private readonly origins: string[],
    private readonly env: StoreVariables,
  ) {}

  private urlOf(origin: string, { path, op, parameters }: Request): URL {
    const { authority, key } = partsOf(path);
    const { HADOOP_DELEGATION_TOKEN: delegation, HADOOP_USER_NAME: user } = this.env;
    const named = /^([^:@]*).*@/.exec(authority)?.[1];
    const identity = delegation ? { delegation } : { 'user.name': named || user || userInfo().username };
    const query = Object.entries({ op, ...identity, ...parameters }).map(
      ([name, value]) => `${name}=${encodeURIComponent(value)}`,
    );
    return new URL(`/webhdfs/v1/${key.split('/').map(encodeURIComponent).join('/')}?${query.join('&')}`, origin);
  }

  /** The redirect of CREATE is the caller's to follow, with the data. */
  private async ask(url: URL, request: Request, redirects: number): Promise<[IncomingMessage, URL]> {
    const response = await responseTo(begin(url, request.method, IDLE_MS).end(), url, request.path);
    const { location } = response.headers;
    if (location === undefined || request.op === 'CREATE') return [response, url];
    response.resume();
    if (redirects === 0) throw notWebHdfs(request.path, response.statusCode);
    return this.ask(new URL(location, url), request, redirects - 1);
  }

  /**
   * Tries each NameNode in turn, and waits while none is active. `take` is given the response. `onLost` is called for
   * each attempt that failed and may yet have been carried out.
   */
  send<T>(
    request: Request,
    take: (response: IncomingMessage, url: URL) => Promise<T>,
    onLost?: () => void,
  ): Promise<T> {
    const { origins } = this;
    return this.retries.run(async () => {
      const first = this.active;
      let standby: StoreError | undefined;
      for (let i = 0; ; i++) {
        const index = (first + i) % origins.length;
        try {
          const [response, url] = await this.ask(this.urlOf(origins[index], request), request, MAX_REDIRECTS);
          this.active = index;
          return await take(response, url);
        } catch (error) {
          if (!(error instanceof StoreError && error.isPassing)) {
            this.active = index;
            throw error;
          }
          if (isException(error, ...STANDBY)) standby = error;
          else onLost?.();
          if (error.outage !== undefined && i + 1 < origins.length) continue;
          // A standby shows that the cluster is there, so it is worth waiting for one of them to become active.
          const isFailingOver = standby !== undefined && error.outage !== undefined && origins.length > 1;
          throw isFailingOver
            ? new StoreError(`${standby?.message} Tried: ${origins.join(', ')}.`, true, 'busy')
            : error;
        }
      }
    });
  }
}
