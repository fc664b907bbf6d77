// HDFS over its REST interface. The NameNode answers for names, and redirects reads and writes to a DataNode.
import { once } from 'node:events';
import { type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { userInfo } from 'node:os';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../common/errors.js';
import { hasChanged, StoreError } from './errors.js';
import { childOf, partsOf } from './paths.js';
import { resuming, withRetries } from './retries.js';
import type { Entry, FileSystem, InputFile, StoreVariables, Upload } from './store.js';

const IDLE_MS = 60_000;
const MAX_REDIRECTS = 4;
const NOT_WEBHDFS = "what answered is not WebHDFS. Give the NameNode's HTTP port (9870 by default).";
const PASSING = ['RetriableException', 'StandbyException', 'SafeModeException', 'IOException'];

interface FileStatus {
  pathSuffix: string;
  type: string;
  length: number;
  modificationTime: number;
  fileId?: number;
  permission: string;
}

interface BlockLocation {
  offset: number;
  length: number;
  hosts: string[];
}

class Missing extends StoreError {}

function entryOf(path: string, { type, length, modificationTime, fileId }: FileStatus): Entry {
  const version = `${length}:${modificationTime}:${fileId}`;
  return { path, isFolder: type === 'DIRECTORY', size: length, modifiedMs: modificationTime, version };
}

function begin(url: URL, method: string): ClientRequest {
  const headers = { 'content-type': 'application/octet-stream' };
  const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { method, headers });
  return request.on('error', () => {});
}

/** The response to a request, unless it is a failure. */
async function answerTo(request: ClientRequest, url: URL, path: string): Promise<IncomingMessage> {
  let response: IncomingMessage;
  let body: string;
  try {
    [response] = await once(request, 'response');
    if ((response.statusCode as number) < 400) return response;
    body = await text(response);
  } catch (error) {
    const advice =
      "Give the NameNode's HTTP port (9870 by default), and see that DataNodes can be reached by their names";
    throw new StoreError(
      `Cannot reach HDFS at ${url.host} for ${path} (${messageOf(error) || codeOf(error)}). ${advice}.`,
      true,
    );
  }
  const status = response.statusCode as number;
  const isJson = response.headers['content-type']?.includes('json') && body.startsWith('{');
  const { exception = '', message = NOT_WEBHDFS } = (isJson && JSON.parse(body).RemoteException) || {};
  let advice = '';
  if (exception === 'AccessControlException') advice = ' Set HADOOP_USER_NAME to a user who may.';
  else if (status === 401) advice = ' On a cluster with Kerberos, put a delegation token in HADOOP_DELEGATION_TOKEN.';
  const said = `HDFS failed on ${path} (${status} ${exception}): ${message.split('\n')[0].trim()}${advice}`;
  if (exception === 'FileNotFoundException') throw new Missing(said, false);
  throw new StoreError(said, status >= 500 || PASSING.includes(exception));
}

export class WebHdfs implements FileSystem {
  readonly kind = 'folders';

  constructor(private readonly env: StoreVariables) {}

  private urlOf(path: string, op: string, parameters: Record<string, string | number> = {}): URL {
    const { scheme, authority, key } = partsOf(path);
    const url = new URL(`${scheme === 'swebhdfs' ? 'https' : 'http'}://${authority}`);
    const { HADOOP_DELEGATION_TOKEN: delegation, HADOOP_USER_NAME: user } = this.env;
    const identity = delegation ? { delegation } : { 'user.name': url.username || user || userInfo().username };
    const query = Object.entries({ op, ...identity, ...parameters }).map(
      ([name, value]) => `${name}=${encodeURIComponent(value)}`,
    );
    return new URL(`/webhdfs/v1/${key.split('/').map(encodeURIComponent).join('/')}?${query.join('&')}`, url.origin);
  }

  private async ask(
    method: string,
    url: URL,
    path: string,
    redirects: number = MAX_REDIRECTS,
  ): Promise<IncomingMessage> {
    const request = begin(url, method);
    request.setTimeout(IDLE_MS, () => request.destroy(new Error('no answer came'))).end();
    const response = await answerTo(request, url, path);
    const { location } = response.headers;
    if (location === undefined || redirects === 0) return response;
    response.resume();
    return this.ask(method, new URL(location, url), path, redirects - 1);
  }

  private async once<T>(method: string, path: string, op: string, parameters?: Record<string, string>): Promise<T> {
    const body = await text(await this.ask(method, this.urlOf(path, op, parameters), path));
    try {
      return JSON.parse(body || '{}');
    } catch {
      throw new StoreError(`HDFS failed on ${path}: ${NOT_WEBHDFS}`, false);
    }
  }

  /** For what does no harm when it is done twice. */
  private call<T>(method: string, path: string, op: string, parameters?: Record<string, string>): Promise<T> {
    return withRetries(() => this.once(method, path, op, parameters));
  }

  private async statusOf(path: string): Promise<FileStatus | undefined> {
    try {
      return (await this.call<{ FileStatus: FileStatus }>('GET', path, 'GETFILESTATUS')).FileStatus;
    } catch (error) {
      if (error instanceof Missing) return undefined;
      throw error;
    }
  }

  async stat(path: string): Promise<Entry | undefined> {
    const status = await this.statusOf(path);
    return status && entryOf(path, status);
  }

  async list(folder: string, isWanted: (name: string) => boolean): Promise<Entry[]> {
    const { FileStatuses } = await this.call<{ FileStatuses: { FileStatus: FileStatus[] } }>(
      'GET',
      folder,
      'LISTSTATUS',
    );
    const wanted = FileStatuses.FileStatus.filter(({ pathSuffix }) => pathSuffix !== '' && isWanted(pathSuffix));
    return wanted.map((status) => entryOf(childOf(folder, status.pathSuffix), status));
  }

  read({ path, version }: InputFile, start: number, end: number): AsyncIterable<Uint8Array> {
    return resuming(path, start, end, async (offset) => {
      const url = this.urlOf(path, 'OPEN', { offset, length: end - offset });
      const opened = await withRetries(() => this.ask('GET', url, path)).catch((error: Error) => error);
      // Once a DataNode has the file open, it reads that one to the end. So the check comes afterwards.
      if (version !== '' && (await this.stat(path))?.version !== version) {
        if (!(opened instanceof Error)) opened.destroy();
        throw hasChanged(path);
      }
      if (opened instanceof Error) throw opened;
      return opened;
    });
  }

  create(path: string): Upload {
    const opening = withRetries(() =>
      this.ask('PUT', this.urlOf(path, 'CREATE', { createparent: 'false' }), path, 0),
    ).then((redirect) => {
      const url = new URL(redirect.resume().headers.location ?? '');
      const request = begin(url, 'PUT');
      const answer = answerTo(request, url, path).then((response) => void response.resume());
      answer.catch(() => {});
      return { request, answer };
    });
    opening.catch(() => {});
    /** A task may pause for any time between writes, so only a wait for the DataNode has a limit. */
    const waitFor = async (action: (request: ClientRequest) => Promise<unknown>): Promise<void> => {
      const { request, answer } = await opening;
      const timer = setTimeout(() => request.destroy(new Error('no answer came')), IDLE_MS);
      await Promise.race([action(request), answer]).finally(() => clearTimeout(timer));
    };
    return {
      write: (bytes) =>
        waitFor((request) => new Promise((resolve) => request.write(bytes, (error) => error || resolve(0)))),
      finish: () => waitFor((request) => new Promise(() => request.end())).then(() => ''),
      abort: async () => void (await opening).request.destroy(),
    };
  }

  async remove(path: string): Promise<void> {
    await this.call('DELETE', path, 'DELETE', { recursive: 'true' });
  }

  async mkdir(path: string, mode?: number): Promise<void> {
    await this.call('PUT', path, 'MKDIRS', mode === undefined ? {} : { permission: mode.toString(8) });
  }

  /** Without the option, HDFS would move `from` into a folder that is at `to`. */
  async rename(from: string, to: string): Promise<void> {
    await this.once('PUT', from, 'RENAME', { destination: `/${partsOf(to).key}`, renameoptions: 'OVERWRITE' });
  }

  async copyMode(model: string, path: string): Promise<void> {
    const [old, fresh] = [await this.statusOf(model), await this.statusOf(path)];
    if (old !== undefined && old.type === fresh?.type)
      await this.call('PUT', path, 'SETPERMISSION', { permission: old.permission });
  }

  realPath(path: string): string {
    return path;
  }

  async hostsOf({ path }: InputFile, offsets: number[]): Promise<string[][]> {
    type Answer = { BlockLocations: { BlockLocation: BlockLocation[] } };
    // Hadoop before 3.4, and gateways, may not have this call. Tasks then run anywhere.
    const answer = await this.once<Answer>('GET', path, 'GETFILEBLOCKLOCATIONS').catch(() => undefined);
    const blocks = answer?.BlockLocations.BlockLocation ?? [];
    return offsets.map((at) => blocks.find(({ offset, length }) => at >= offset && at < offset + length)?.hosts ?? []);
  }
}
