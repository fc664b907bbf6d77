// Every file in S3 is a multipart upload, because one of those can be written by a task and made to appear later by the driver.
import { hash, randomUUID } from 'node:crypto';
import type { CompletedPart } from '@aws-sdk/client-s3';
import { MB } from '../common/text.js';
import { StoreError } from './errors.js';
import type { Bucket, CommandFor } from './s3-client.js';
import type { Upload } from './store.js';

const PART_BYTES = 8 * MB;
/** R2 takes only parts of one size. But an upload has at most 10,000 parts, so those after this many have to grow. */
const EQUAL_PARTS = 8000;
const PARTS_PER_DOUBLING = 200;
const MAX_PART_BYTES = 2048 * MB;
/** The metadata that tells which upload an object came from. */
const MARK = 'firesteel-upload';

interface Receipt {
  UploadId: string | undefined;
  Parts: CompletedPart[];
  mark: string;
}

function sizeOfPart(index: number): number {
  const doublings = Math.max(0, Math.ceil((index + 1 - EQUAL_PARTS) / PARTS_PER_DOUBLING));
  return Math.min(MAX_PART_BYTES, PART_BYTES * 2 ** doublings);
}

/** Object Lock needs a checksum with every body. A directory bucket refuses an MD5, and checks the signature's SHA-256. */
export function sendBody<Output>(
  bucket: Bucket,
  path: string,
  Body: Buffer,
  commandFor: (body: { Body: Buffer; ContentMD5?: string }) => CommandFor<Output>,
  expected?: number[],
): Promise<Output | undefined> {
  return bucket.using(
    'contentMd5',
    () => bucket.send(path, commandFor({ Body, ContentMD5: hash('md5', Body, 'base64') }), expected),
    () => bucket.send(path, commandFor({ Body }), expected),
  );
}

export async function abortUpload(bucket: Bucket, path: string, UploadId: string | undefined): Promise<void> {
  await bucket.send(path, (sdk, address) => new sdk.AbortMultipartUploadCommand({ ...address, UploadId }), [404]);
}

export async function completeUpload(bucket: Bucket, path: string, receipt: string): Promise<void> {
  const { UploadId, Parts, mark }: Receipt = JSON.parse(receipt);
  const upload = { UploadId, MultipartUpload: { Parts } };
  try {
    await bucket.send(path, (sdk, address) => new sdk.CompleteMultipartUploadCommand({ ...address, ...upload }));
  } catch (error) {
    if (error instanceof StoreError && error.isPassing) throw error;
    // When the reply to this request is lost, the next attempt is refused, because the upload is over.
    const head = await bucket.send(path, (sdk, address) => new sdk.HeadObjectCommand(address), [403, 404]);
    if (head?.Metadata?.[MARK] !== mark) throw error;
  }
}

export class MultipartUpload implements Upload {
  private readonly mark: string = randomUUID();
  private readonly id: Promise<string | undefined>;
  private readonly parts: CompletedPart[] = [];
  private partsBegun = 0;
  private held: Uint8Array[] = [];
  private heldBytes = 0;
  /** One part is on its way while the next fills. */
  private sending: Promise<unknown>;

  constructor(
    private readonly bucket: Bucket,
    private readonly path: string,
  ) {
    const Metadata = { [MARK]: this.mark };
    this.id = bucket
      .send(path, (sdk, address) => new sdk.CreateMultipartUploadCommand({ ...address, Metadata }))
      .then((response) => response?.UploadId);
    this.sending = this.id;
    this.sending.catch(() => {});
  }

  private async sendPart(): Promise<void> {
    await this.sending;
    const part = { UploadId: await this.id, PartNumber: ++this.partsBegun };
    const bytes = Buffer.concat(this.held);
    this.held = [];
    this.heldBytes = 0;
    this.sending = sendBody(
      this.bucket,
      this.path,
      bytes,
      (body) => (sdk, address) => new sdk.UploadPartCommand({ ...address, ...part, ...body }),
    ).then((response) => this.parts.push({ PartNumber: part.PartNumber, ETag: response?.ETag }));
    this.sending.catch(() => {});
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      const partBytes = sizeOfPart(this.partsBegun);
      const piece = bytes.subarray(at, at + partBytes - this.heldBytes);
      this.held.push(piece);
      this.heldBytes += piece.length;
      at += piece.length;
      if (this.heldBytes === partBytes) await this.sendPart();
    }
  }

  async finish(): Promise<string> {
    if (this.heldBytes > 0 || this.partsBegun === 0) await this.sendPart();
    await this.sending;
    return JSON.stringify({ UploadId: await this.id, Parts: this.parts, mark: this.mark } satisfies Receipt);
  }

  async abort(): Promise<void> {
    await this.sending.catch(() => {});
    await abortUpload(this.bucket, this.path, await this.id);
  }
}
