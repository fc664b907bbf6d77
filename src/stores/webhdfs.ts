// HDFS over its REST interface, from a NameNode or from the HttpFS gateway. A NameNode redirects reads and writes to a
// DataNode, and the gateway does them itself. `httpfs-rename.ts` makes up for the gateway's weaker rename.
import type { ClientRequest, IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { FiresteelError } from '../common/errors.js';
import { hasChanged, RenameConflict, StoreError } from './errors.js';
import type { NameNodeTable } from './hadoop-conf.js';
import { type PlainRenames, renameCarefully, restoreReplaced } from './httpfs-rename.js';
import {
  begin,
  bodyOf,
  IDLE_MS,
  isException,
  NameNodes,
  notWebHdfs,
  type Parameters,
  RemoteException,
  type Request,
  responseTo,
} from './name-nodes.js';
import { childOf, parentOf, partsOf } from './paths.js';
import { resuming } from './retries.js';
import { areaOf, foldersAbove, MAX_LOOKS, MAX_WAIT_MS, POLL_MS } from './staging-area.js';
import type { Entry, FileSystem, InputFile, StoreVariables, Upload } from './store.js';

const MISSING = 'FileNotFoundException';
/** A NameNode reports a folder that is not empty as a plain IOException. */
const CONFLICTS = [MISSING, 'FileAlreadyExistsException', 'ParentNotDirectoryException', 'IOException'];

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

/** The responses, by the one property that each has. */
interface Responses {
  boolean: boolean;
  FileStatus: FileStatus;
  FileStatuses: { FileStatus: FileStatus[] };
  DirectoryListing: { partialListing: Pick<Responses, 'FileStatuses'> };
  BlockLocations: { BlockLocation: BlockLocation[] };
}

function entryOf(path: string, { type, length, modificationTime, fileId }: FileStatus): Entry {
  const version = `${length}:${modificationTime}:${fileId}`;
  return { path, isFolder: type === 'DIRECTORY', size: length, modifiedMs: modificationTime, version };
}

function refused(path: string, action: string): StoreError {
  const remedy = "Check its permissions and those of the folders above it, and see the server's log.";
  return new StoreError(`HDFS would not ${action} ${path}, and gave no reason. ${remedy}`, false);
}

function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => (isException(error, MISSING) ? undefined : Promise.reject(error)));
}

/** What is known of the server at one authority. */
interface Server {
  nameNodes: NameNodes;
  /** Whether it has been seen to follow `renameoptions`, as a NameNode does and HttpFS does not. */
  hasStrictRename: boolean;
}

export class WebHdfs implements FileSystem {
  readonly kind = 'folders';
  private readonly servers: Map<string, Server> = new Map();
  private readonly plain: PlainRenames = {
    statusOf: async (path) => {
      const status = await this.statusOf(path);
      return status && { isFolder: status.type === 'DIRECTORY', id: status.fileId };
    },
    rename: (from, to, asked) => this.sendRename(from, to, asked),
    remove: (path) => this.remove(path),
    removeIfEmpty: (path) => this.removeIfEmpty(path),
    isStrict: (path) => this.serverOf(path).hasStrictRename,
  };

  /** `table` is from Hadoop's settings, or says why those cannot be read. */
  constructor(
    private readonly env: StoreVariables,
    private readonly table: NameNodeTable | Error,
  ) {}

  private originsOf(path: string): string[] {
    const { scheme, authority } = partsOf(path);
    const host = authority.replace(/^.*@/, '').toLowerCase();
    const { table } = this;
    const known = table instanceof Error ? undefined : table[`${scheme}://${host}`];
    if (known !== undefined) return known;
    if (scheme !== 'hdfs' && host !== '') return [`${scheme === 'swebhdfs' ? 'https' : 'http'}://${host}`];
    if (table instanceof Error) throw table;
    const names = Object.keys(table).filter((name) => /^hdfs:\/\/./.test(name));
    const found = names.length > 0 ? `they name only ${names.join(', ')}` : 'none were found';
    throw new FiresteelError(
      'BAD_INPUT',
      `The NameNodes of ${path} have to be in Hadoop's settings, and ${found}. Set HADOOP_CONF_DIR to the folder with ` +
        "the cluster's core-site.xml and hdfs-site.xml, or give the NameNode's HTTP port, as in webhdfs://host:9870/path.",
    );
  }

  private serverOf(path: string): Server {
    const { authority } = partsOf(path);
    let server = this.servers.get(authority);
    server ??= { nameNodes: new NameNodes(this.originsOf(path), this.env), hasStrictRename: false };
    this.servers.set(authority, server);
    return server;
  }

  /** For what does no harm when it is done twice. It gives the property `key` of the response. */
  private async call<Key extends keyof Responses>(key: Key, request: Request): Promise<Responses[Key]> {
    return this.serverOf(request.path).nameNodes.send(request, async (response) => {
      const body = await bodyOf(response, request.path);
      if (body[key] === undefined) throw notWebHdfs(request.path, response.statusCode);
      return body[key] as Responses[Key];
    });
  }

  private statusOf(path: string): Promise<FileStatus | undefined> {
    return unlessMissing(this.call('FileStatus', { method: 'GET', path, op: 'GETFILESTATUS' }));
  }

  async stat(path: string): Promise<Entry | undefined> {
    let status = await this.statusOf(path);
    if (status === undefined && !this.serverOf(path).hasStrictRename) {
      await restoreReplaced(this.plain, path);
      status = await this.statusOf(path);
    }
    return status && entryOf(path, status);
  }

  async list(folder: string, isWanted: (name: string) => boolean): Promise<Entry[]> {
    const { FileStatus: all } = await this.call('FileStatuses', { method: 'GET', path: folder, op: 'LISTSTATUS' });
    const wanted = all.filter(({ pathSuffix }) => pathSuffix !== '' && isWanted(pathSuffix));
    return wanted.map((status) => entryOf(childOf(folder, status.pathSuffix), status));
  }

  async sampleNames(folder: string): Promise<string[] | undefined> {
    if ((await this.statusOf(folder))?.type !== 'DIRECTORY') return undefined;
    const page = await this.call('DirectoryListing', { method: 'GET', path: folder, op: 'LISTSTATUS_BATCH' });
    return page.partialListing.FileStatuses.FileStatus.map(({ pathSuffix }) => pathSuffix);
  }

  /** Whether a commit has one of the file's folders away. */
  private async isAway(path: string): Promise<boolean> {
    for (const folder of foldersAbove(path)) {
      if ((await this.statusOf(folder)) !== undefined) break;
      if ((await this.statusOf(areaOf(folder))) !== undefined) return true;
    }
    return false;
  }

  private async openRange({ path, version }: InputFile, offset: number, length: number): Promise<IncomingMessage> {
    const request: Request = { method: 'GET', path, op: 'OPEN', parameters: { offset, length } };
    const { nameNodes } = this.serverOf(path);
    const beganMs = performance.now();
    for (let looks = 1; ; looks++) {
      const opened = await nameNodes.send(request, async (response) => response).catch((error: Error) => error);
      if (opened instanceof StoreError && opened.outage !== undefined) throw opened;
      // Once a DataNode has the file open, it reads that one to the end. So the check comes afterwards.
      const found = version === '' ? version : (await this.stat(path))?.version;
      if (!(opened instanceof Error)) {
        if (found === version) return opened;
        opened.destroy();
      }
      const isMissing = found === undefined || isException(opened, MISSING);
      if (!isMissing || looks === MAX_LOOKS) throw found === version ? opened : hasChanged(path);
      if (performance.now() - beganMs > MAX_WAIT_MS || !(await this.isAway(path))) continue;
      looks = 0;
      await sleep(POLL_MS);
    }
  }

  read(file: InputFile, start: number, end: number): AsyncIterable<Uint8Array> {
    return resuming(file.path, start, end, (offset) => this.openRange(file, offset, end - offset));
  }

  /** Begins to send a file's data. `finished` settles when the file is whole. */
  private async open(path: string): Promise<{ request: ClientRequest; finished: Promise<void> }> {
    const parameters = { createparent: false, overwrite: false };
    const url = await this.serverOf(path).nameNodes.send(
      { method: 'PUT', path, op: 'CREATE', parameters },
      async (response, asked) => {
        const { location } = response.headers;
        if (location !== undefined) {
          response.resume();
          return new URL(location, asked);
        }
        await bodyOf(response, path);
        throw notWebHdfs(path, response.statusCode);
      },
    );
    // HttpFS, which redirects to itself with this parameter, makes a missing folder in spite of `createparent`. That
    // would let a writer back into a folder that was taken from it.
    const folder = parentOf(path);
    const isGateway = url.searchParams.has('data');
    const before = isGateway ? await this.statusOf(folder) : undefined;
    const gone = (): StoreError => new StoreError(`Cannot write ${path}: its folder has been removed.`, false);
    if (isGateway && before === undefined) throw gone();
    const request = begin(url, 'PUT', 0);
    const finished = responseTo(request, url, path).then(async (response) => {
      await bodyOf(response, path);
      if (!request.writableEnded) throw notWebHdfs(path, response.statusCode);
      if (!isGateway || (await this.statusOf(folder))?.fileId === before?.fileId) return;
      await this.remove(path);
      await this.removeIfEmpty(folder);
      throw gone();
    });
    finished.catch(() => {});
    return { request, finished };
  }

  create(path: string): Upload {
    const opening = this.open(path);
    opening.catch(() => {});
    /** A task may pause for any time between writes, so only a wait for the DataNode has a limit. */
    const waitFor = async (action: (request: ClientRequest) => Promise<unknown>): Promise<void> => {
      const { request, finished } = await opening;
      const timer = setTimeout(() => request.destroy(new Error('no answer came')), IDLE_MS);
      await Promise.race([action(request), finished]).finally(() => clearTimeout(timer));
    };
    return {
      write: (bytes) =>
        waitFor((request) => new Promise((resolve) => request.write(bytes, (error) => error || resolve(0)))),
      finish: () => waitFor((request) => new Promise(() => request.end())).then(() => ''),
      abort: async () => void (await opening).request.destroy(),
    };
  }

  async remove(path: string): Promise<void> {
    const isDone = await this.call('boolean', {
      method: 'DELETE',
      path,
      op: 'DELETE',
      parameters: { recursive: true },
    });
    // The answer is also `false` for what was not there.
    if (!isDone && (await this.statusOf(path)) !== undefined) throw refused(path, 'remove');
  }

  async removeIfEmpty(path: string): Promise<void> {
    await this.call('boolean', { method: 'DELETE', path, op: 'DELETE', parameters: { recursive: false } }).catch(
      (error) => isException(error, 'PathIsNotEmptyDirectoryException') || Promise.reject(error),
    );
  }

  async mkdir(path: string, mode?: number): Promise<void> {
    const parameters: Parameters = mode === undefined ? {} : { permission: mode.toString(8) };
    if (!(await this.call('boolean', { method: 'PUT', path, op: 'MKDIRS', parameters }))) throw refused(path, 'make');
  }

  /** Says whether `from` has moved to `to`. The server is asked to move it to `asked`. */
  private async sendRename(from: string, to: string, asked: string): Promise<boolean> {
    const server = this.serverOf(from);
    const destination = `/${partsOf(asked).key}`;
    const parameters = { destination, ...(asked === to && { renameoptions: 'OVERWRITE' }) };
    let mayHaveMoved = false;
    const outcome = await server.nameNodes
      .send(
        { method: 'PUT', path: from, op: 'RENAME', parameters },
        async (response) => {
          const body = await bodyOf(response, from);
          if (typeof body.boolean === 'boolean') return body.boolean;
          if (Object.keys(body).length > 0 || asked !== to) throw notWebHdfs(from, response.statusCode);
          server.hasStrictRename = true;
          return true;
        },
        () => {
          mayHaveMoved = true;
        },
      )
      .catch((error: Error) => error);
    if (outcome === true) return true;
    if (outcome !== false && !isException(outcome, ...CONFLICTS)) throw outcome;
    // After a reply that was lost, the next attempt finds `from` gone. But it is also gone if its folder was taken away.
    if (mayHaveMoved) {
      const [source, folder, target] = await Promise.all([from, parentOf(from), to].map((path) => this.statusOf(path)));
      if (source === undefined && folder !== undefined && target !== undefined) return true;
    }
    if (outcome instanceof RemoteException) throw new RenameConflict(outcome.message);
    return false;
  }

  async rename(from: string, to: string): Promise<void> {
    const isDone = this.serverOf(from).hasStrictRename
      ? await this.sendRename(from, to, to)
      : await renameCarefully(this.plain, from, to);
    if (!isDone) throw new RenameConflict(`HDFS would not rename ${from} to ${to}, and gave no reason.`);
  }

  replacesFilesAtOnce(path: string): boolean {
    return this.serverOf(path).hasStrictRename;
  }

  async copyMode(model: string, path: string): Promise<void> {
    const [old, fresh] = [await this.statusOf(model), await this.statusOf(path)];
    if (old === undefined || old.type !== fresh?.type) return;
    const request: Request = { method: 'PUT', path, op: 'SETPERMISSION', parameters: { permission: old.permission } };
    const body = await this.serverOf(path).nameNodes.send(request, (response) => bodyOf(response, path));
    if (body.boolean === false) throw refused(path, 'set the permissions of');
  }

  realPath(path: string): string {
    return path;
  }

  async hostsOf({ path }: InputFile, offsets: number[]): Promise<string[][]> {
    // Hadoop before 3.4 may not have this call. Tasks then run anywhere.
    const request: Request = { method: 'GET', path, op: 'GETFILEBLOCKLOCATIONS' };
    const blocks = (await this.call('BlockLocations', request).catch(() => undefined))?.BlockLocation ?? [];
    return offsets.map((at) => blocks.find(({ offset, length }) => at >= offset && at < offset + length)?.hosts ?? []);
  }
}
