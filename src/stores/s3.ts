// S3, and stores that speak its protocol. Every file is a multipart upload, because one of those can be written by a
// task and made to appear later by the driver.
import { hash } from 'node:crypto';
import type { _Object, CompletedPart } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { MB } from '../common/text.js';
import { hasChanged } from './errors.js';
import { nameOf, partsOf } from './paths.js';
import { resuming } from './retries.js';
import { type Connection, explain, type Sdk, statusOf } from './s3-client.js';
import { CONCURRENT_REQUESTS, type Entry, type InputFile, type ObjectStore, type Upload } from './store.js';

/** An upload has at most 10,000 parts, so they start at this size and double with every thousand. */
const PART_BYTES = 8 * MB;

type Address = { Bucket: string; Key: string };
type Command = Parameters<Connection['client']['send']>[0];

interface Receipt {
  UploadId: string | undefined;
  Parts: CompletedPart[];
}

function folderAt(path: string): Entry {
  return { path, isFolder: true, size: 0, modifiedMs: 0, version: '' };
}

function fileAt(path: string, { Size = 0, ETag = '', LastModified }: _Object): Entry {
  return { path, isFolder: false, size: Size, modifiedMs: LastModified?.getTime() ?? 0, version: ETag };
}

export class S3 implements ObjectStore {
  readonly kind = 'objects';

  constructor(private readonly connection: Connection) {}

  /** Gives `undefined` for a response with one of the `expected` statuses. */
  private async send<Output>(
    path: string,
    commandFor: (
      sdk: Sdk,
      address: Address,
    ) => { resolveMiddleware(...args: never[]): (args: never) => Promise<{ output: Output }> },
    expected: number[] = [],
  ): Promise<Output | undefined> {
    const { authority: Bucket, key: Key } = partsOf(path);
    try {
      return (await this.connection.client.send(
        commandFor(this.connection.sdk, { Bucket, Key }) as unknown as Command,
      )) as Output;
    } catch (error) {
      if (expected.includes(statusOf(error) ?? 0)) return undefined;
      throw explain(error, path, this.connection);
    }
  }

  private async *entries(
    prefix: string,
    options: { Delimiter?: string; MaxKeys?: number } = {},
  ): AsyncGenerator<Entry> {
    const root = `s3://${partsOf(prefix).authority}/`;
    let ContinuationToken: string | undefined;
    do {
      const page = await this.send(
        prefix,
        (sdk, { Bucket, Key: Prefix }) =>
          new sdk.ListObjectsV2Command({ Bucket, Prefix, ContinuationToken, ...options }),
      );
      for (const { Prefix = '' } of page?.CommonPrefixes ?? []) yield folderAt(root + Prefix.slice(0, -1));
      for (const object of page?.Contents ?? []) yield fileAt(root + object.Key, object);
      ContinuationToken = page?.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken !== undefined);
  }

  async stat(path: string): Promise<Entry | undefined> {
    const isBucket = partsOf(path).key === '';
    const head = isBucket
      ? undefined
      : await this.send(path, (sdk, address) => new sdk.HeadObjectCommand(address), [404]);
    if (head?.ContentLength) return fileAt(path, { ...head, Size: head.ContentLength });
    // Some tools mark a folder with an empty file of its name.
    const { done } = await this.entries(`${path}/`, { MaxKeys: 1 }).next();
    return done && !isBucket ? head && fileAt(path, head) : folderAt(path);
  }

  async list(folder: string, isWanted: (name: string) => boolean): Promise<Entry[]> {
    const found: Entry[] = [];
    for await (const entry of this.entries(`${folder}/`, { Delimiter: '/' }))
      if (isWanted(nameOf(entry.path))) found.push(entry);
    return found;
  }

  async listAll(prefix: string): Promise<Entry[]> {
    const found: Entry[] = [];
    for await (const entry of this.entries(prefix)) found.push(entry);
    return found;
  }

  read({ path, version }: InputFile, start: number, end: number): AsyncIterable<Uint8Array> {
    return resuming(path, start, end, async (from) => {
      const range = { Range: `bytes=${from}-${end - 1}`, IfMatch: version || undefined };
      const response = await this.send(
        path,
        (sdk, address) => new sdk.GetObjectCommand({ ...address, ...range }),
        [404, 412, 416],
      );
      if (response === undefined) throw hasChanged(path);
      return response.Body as AsyncIterable<Uint8Array>;
    });
  }

  create(path: string): Upload {
    const begun = this.send(path, (sdk, address) => new sdk.CreateMultipartUploadCommand(address));
    const Parts: CompletedPart[] = [];
    let held: Uint8Array[] = [];
    let heldBytes = 0;
    /** One part is on its way while the next fills. */
    let sending: Promise<unknown> = begun;
    sending.catch(() => {});
    const sendPart = async (): Promise<void> => {
      await sending;
      const Body = Buffer.concat(held);
      const part = {
        UploadId: (await begun)?.UploadId,
        PartNumber: Parts.length + 1,
        Body,
        ContentMD5: hash('md5', Body, 'base64'),
      };
      [held, heldBytes] = [[], 0];
      sending = this.send(path, (sdk, address) => new sdk.UploadPartCommand({ ...address, ...part })).then((response) =>
        Parts.push({ PartNumber: part.PartNumber, ETag: response?.ETag }),
      );
      sending.catch(() => {});
    };
    return {
      async write(bytes) {
        held.push(bytes);
        heldBytes += bytes.length;
        if (heldBytes >= PART_BYTES * 2 ** Math.floor(Parts.length / 1000)) await sendPart();
      },
      async finish() {
        await sending;
        if (heldBytes > 0 || Parts.length === 0) await sendPart();
        await sending;
        return JSON.stringify({ UploadId: (await begun)?.UploadId, Parts } satisfies Receipt);
      },
      abort: async () => {
        await sending.catch(() => {});
        await this.abort(path, (await begun)?.UploadId);
      },
    };
  }

  private async abort(path: string, UploadId: string | undefined): Promise<void> {
    await this.send(path, (sdk, address) => new sdk.AbortMultipartUploadCommand({ ...address, UploadId }), [404]);
  }

  async publish(path: string, receipt: string): Promise<void> {
    const { UploadId, Parts }: Receipt = JSON.parse(receipt);
    const upload = { UploadId, MultipartUpload: { Parts } };
    await this.send(path, (sdk, address) => new sdk.CompleteMultipartUploadCommand({ ...address, ...upload }));
  }

  async put(path: string, Body: string, ifVersion?: string | null): Promise<boolean> {
    const condition = ifVersion === null ? { IfNoneMatch: '*' } : { IfMatch: ifVersion };
    const refusals = ifVersion === undefined ? [] : [409, 412];
    return (
      (await this.send(
        path,
        (sdk, address) => new sdk.PutObjectCommand({ ...address, Body, ...condition }),
        refusals,
      )) !== undefined
    );
  }

  async removeFile(path: string): Promise<void> {
    await this.send(path, (sdk, address) => new sdk.DeleteObjectCommand(address), [404]);
  }

  async remove(path: string): Promise<void> {
    await pMap(await this.listAll(`${path}/`), (file) => this.removeFile(file.path), {
      concurrency: CONCURRENT_REQUESTS,
    });
    await this.abandon(`${path}/`, () => true);
  }

  async abandon(prefix: string, isUnwanted: (path: string) => boolean): Promise<void> {
    const root = `s3://${partsOf(prefix).authority}/`;
    // MinIO takes a prefix here for a whole name, so other stores are asked for all the uploads of the bucket.
    const asked = this.connection.endpoint === undefined ? prefix : root;
    let marker: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {};
    while (marker !== undefined) {
      const from: object = marker;
      const page = await this.send(
        asked,
        (sdk, { Bucket, Key }) => new sdk.ListMultipartUploadsCommand({ Bucket, Prefix: Key || undefined, ...from }),
        [403, 501],
      );
      const uploads = (page?.Uploads ?? []).filter(
        ({ Key }) => (root + Key).startsWith(prefix) && isUnwanted(root + Key),
      );
      await pMap(uploads, ({ Key, UploadId }) => this.abort(root + Key, UploadId), {
        concurrency: CONCURRENT_REQUESTS,
      });
      marker = page?.IsTruncated
        ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker }
        : undefined;
    }
  }
}
