// S3, and stores that speak its protocol. Nothing here counts on the order of a listing, which a directory bucket does not keep.
import type { _Object } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { hasChanged } from './errors.js';
import { nameOf, parentOf, partsOf } from './paths.js';
import { resuming } from './retries.js';
import { Bucket, type CommandFor, loadSdk, type Sdk } from './s3-client.js';
import { abortUpload, completeUpload, MultipartUpload, sendBody } from './s3-upload.js';
import {
  CONCURRENT_REQUESTS,
  type Entry,
  type InputFile,
  type ObjectStore,
  SAMPLED_NAMES,
  type StoreVariables,
  type Upload,
} from './store.js';

const EACH = { concurrency: CONCURRENT_REQUESTS };

function folderAt(path: string): Entry {
  return { path, isFolder: true, size: 0, modifiedMs: 0, version: '' };
}

function fileAt(path: string, { Size = 0, ETag = '', LastModified }: _Object): Entry {
  return { path, isFolder: false, size: Size, modifiedMs: LastModified?.getTime() ?? 0, version: ETag };
}

export class S3 implements ObjectStore {
  readonly kind = 'objects';
  private readonly buckets: Map<string, Bucket> = new Map();

  private constructor(
    private readonly sdk: Sdk,
    private readonly env: StoreVariables,
  ) {}

  static async open(env: StoreVariables): Promise<S3> {
    return new S3(await loadSdk(), env);
  }

  private bucketOf(path: string): Bucket {
    const { authority: name } = partsOf(path);
    const bucket = this.buckets.get(name) ?? new Bucket(this.sdk, name, this.env);
    this.buckets.set(name, bucket);
    return bucket;
  }

  private send<Output>(path: string, commandFor: CommandFor<Output>, expected?: number[]): Promise<Output | undefined> {
    return this.bucketOf(path).send(path, commandFor, expected);
  }

  /** The first `limit` entries whose paths start with `prefix`. */
  private async entries(prefix: string, Delimiter?: '/', limit: number = Infinity): Promise<Entry[]> {
    const root = `s3://${partsOf(prefix).authority}/`;
    const MaxKeys = limit === Infinity ? undefined : limit;
    const found: Entry[] = [];
    let ContinuationToken: string | undefined;
    do {
      const page = await this.send(
        prefix,
        (sdk, { Bucket, Key: Prefix }) =>
          new sdk.ListObjectsV2Command({ Bucket, Prefix, ContinuationToken, Delimiter, MaxKeys }),
      );
      for (const { Prefix = '' } of page?.CommonPrefixes ?? []) found.push(folderAt(root + Prefix.slice(0, -1)));
      for (const object of page?.Contents ?? []) found.push(fileAt(root + object.Key, object));
      ContinuationToken = page?.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken !== undefined && found.length < limit);
    return found;
  }

  async stat(path: string): Promise<Entry | undefined> {
    const isBucket = partsOf(path).key === '';
    const head = isBucket
      ? undefined
      : await this.send(path, (sdk, address) => new sdk.HeadObjectCommand(address), [404]);
    if (head?.ContentLength) return fileAt(path, { ...head, Size: head.ContentLength });
    // Some tools mark a folder with an empty file of its name.
    const below = await this.entries(`${path}/`, undefined, 1);
    return below.length === 0 && !isBucket ? head && fileAt(path, head) : folderAt(path);
  }

  async list(folder: string, isWanted: (name: string) => boolean): Promise<Entry[]> {
    const entries = await this.entries(`${folder}/`, '/');
    return entries.filter(({ path, isFolder }) => (isFolder || !path.endsWith('/')) && isWanted(nameOf(path)));
  }

  async sampleNames(folder: string): Promise<string[] | undefined> {
    const entries = await this.entries(`${folder}/`, '/', SAMPLED_NAMES);
    return entries.length === 0 ? undefined : entries.map(({ path }) => nameOf(path));
  }

  listAll(prefix: string): Promise<Entry[]> {
    if (prefix.endsWith('/')) return this.entries(prefix);
    const byFolder = async (): Promise<Entry[]> => {
      const children = await this.list(parentOf(prefix), (name) => name.startsWith(nameOf(prefix)));
      return (
        await pMap(children, (child) => (child.isFolder ? this.entries(`${child.path}/`) : [child]), EACH)
      ).flat();
    };
    return this.bucketOf(prefix).using('prefixWithoutSlash', () => this.entries(prefix), byFolder);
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
    return new MultipartUpload(this.bucketOf(path), path);
  }

  publish(path: string, receipt: string): Promise<void> {
    return completeUpload(this.bucketOf(path), path, receipt);
  }

  async put(path: string, text: string, ifVersion?: string | null): Promise<boolean> {
    const condition = ifVersion === null ? { IfNoneMatch: '*' } : { IfMatch: ifVersion };
    const refusals = ifVersion === undefined ? [] : [409, 412, ...(ifVersion === null ? [] : [404])];
    const response = await sendBody(
      this.bucketOf(path),
      path,
      Buffer.from(text),
      (body) => (sdk, address) => new sdk.PutObjectCommand({ ...address, ...body, ...condition }),
      refusals,
    );
    return response !== undefined;
  }

  async removeFile(path: string): Promise<void> {
    await this.send(path, (sdk, address) => new sdk.DeleteObjectCommand(address), [404]);
  }

  async remove(path: string): Promise<void> {
    await pMap(await this.listAll(`${path}/`), (file) => this.removeFile(file.path), EACH);
    await this.abandon(`${path}/`, () => true);
  }

  async abandon(prefix: string, isUnwanted: (path: string) => boolean): Promise<void> {
    const bucket = this.bucketOf(prefix);
    const root = `s3://${partsOf(prefix).authority}/`;
    // MinIO takes a prefix here for a whole name, so other stores are asked for all the uploads of the bucket.
    const asked = bucket.endpoint === undefined ? prefix : root;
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
      await pMap(uploads, ({ Key, UploadId }) => abortUpload(bucket, root + Key, UploadId), EACH);
      marker = page?.IsTruncated
        ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker }
        : undefined;
    }
  }
}
