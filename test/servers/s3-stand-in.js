// A small S3 in memory, which enforces the documented rules of services that cannot run here. It checks no signatures.
import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';

const escaped = (text) => `${text}`.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const xmlOf = (value) =>
  typeof value === 'object'
    ? Object.entries(value)
        .flatMap(([tag, inner]) => [inner ?? []].flat().map((item) => `<${tag}>${xmlOf(item)}</${tag}>`))
        .join('')
    : escaped(value);
const reply = (xml) => ({ body: xmlOf(xml) });
export const refusal = (status, Code, Message = Code) => ({ status, body: xmlOf({ Error: { Code, Message } }) });

function operationOf(method, key, query) {
  if (query.has('uploads')) return method === 'POST' ? 'createUpload' : 'listUploads';
  if (query.has('uploadId')) return { PUT: 'uploadPart', POST: 'completeUpload', DELETE: 'abortUpload' }[method];
  if (query.has('session')) return 'createSession';
  return key === '' ? 'list' : method.toLowerCase();
}

/**
 * Serves any bucket's name for the running test, and points the environment at itself. The `rules` are:
 * - `equalParts`, as R2: all the parts of an upload but the last have one size, and that is no larger
 * - `directory`, as a directory bucket: a prefix ends in a slash, no Content-MD5, and listings in no order
 * - `objectLock`: every body comes with a checksum
 * - `region`: a request that is signed for another is redirected
 *
 * `intercept(request, carryOut)` may be replaced. It gives the response, or nothing to drop the connection.
 */
export async function startS3StandIn({ equalParts, directory, objectLock, region, pageSize = 1000 } = {}) {
  const [objects, uploads] = [new Map(), new Map()];
  const set = (key, body, metadata = {}) =>
    objects.set(key, { body: Buffer.from(body), etag: `"${hash('md5', body)}"`, metadata, at: new Date() });
  const rank = (key) => (directory ? hash('md5', key) : key);

  const operations = {
    createSession: () => {
      const Expiration = new Date(Date.now() + 300_000).toISOString();
      const Credentials = { AccessKeyId: 'a', SecretAccessKey: 'b', SessionToken: 'c', Expiration };
      return reply({ CreateSessionResult: { Credentials } });
    },
    list({ query }) {
      const [prefix, after] = [query.get('prefix') ?? '', query.get('continuation-token') ?? ''];
      const rolledUp = (key) => (query.has('delimiter') && key.slice(0, key.indexOf('/', prefix.length) + 1)) || key;
      const names = [...new Set([...objects.keys()].filter((key) => key.startsWith(prefix)).map(rolledUp))];
      const left = names.filter((name) => rank(name) > after).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
      const page = left.slice(0, Math.min(pageSize, query.get('max-keys') ?? 1000));
      const isFolder = (name) => query.has('delimiter') && name !== prefix && name.endsWith('/');
      const contentsOf = (Key, { body, etag, at } = objects.get(Key)) => ({
        Key,
        Size: body.length,
        ETag: etag,
        LastModified: at.toISOString(),
      });
      standIn.namesListed += page.length;
      return reply({
        ListBucketResult: {
          IsTruncated: page.length < left.length,
          NextContinuationToken: page.length < left.length ? rank(page.at(-1)) : undefined,
          Contents: page.filter((name) => !isFolder(name)).map((name) => contentsOf(name)),
          CommonPrefixes: page.filter(isFolder).map((Prefix) => ({ Prefix })),
        },
      });
    },
    head: (request) => ({ ...operations.get(request), body: undefined }),
    get({ key, headers }) {
      if (!objects.has(key)) return refusal(404, 'NoSuchKey');
      const { body, etag, metadata, at } = objects.get(key);
      if ((headers['if-match'] ?? etag) !== etag) return refusal(412, 'PreconditionFailed');
      const [first = 0, last = body.length] = headers.range?.match(/\d+/g).map(Number) ?? [];
      const part = body.subarray(first, last + 1);
      return {
        headers: { ...metadata, etag, 'last-modified': at.toUTCString(), 'content-length': part.length },
        body: part,
      };
    },
    put({ key, headers, body }) {
      const etag = objects.get(key)?.etag;
      if (headers['if-match'] && !etag) return refusal(404, 'NoSuchKey');
      if ((headers['if-none-match'] && etag) || (headers['if-match'] ?? etag) !== etag)
        return refusal(412, 'PreconditionFailed');
      set(key, body);
      return {};
    },
    delete: ({ key }) => ({ status: 204, found: objects.delete(key) }),
    createUpload({ key, headers }) {
      const UploadId = randomUUID();
      const metadata = Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith('x-amz-meta-')));
      uploads.set(UploadId, { key, metadata, parts: [] });
      return reply({ InitiateMultipartUploadResult: { UploadId } });
    },
    uploadPart({ query, body }, { parts }) {
      parts[query.get('partNumber') - 1] = body;
      return { headers: { etag: `"${hash('md5', body)}"` } };
    },
    completeUpload({ query }, { key, metadata, parts }) {
      const fits = ({ length }, i) =>
        length === parts[0].length || (i === parts.length - 1 && length < parts[0].length);
      if (equalParts && !parts.every(fits)) return refusal(400, 'InvalidPart', 'The parts differ in size');
      set(key, Buffer.concat(parts), metadata);
      uploads.delete(query.get('uploadId'));
      return reply({ CompleteMultipartUploadResult: { Key: key } });
    },
    abortUpload: ({ query }) => ({ status: 204, found: uploads.delete(query.get('uploadId')) }),
    listUploads: () =>
      reply({
        ListMultipartUploadsResult: { Upload: [...uploads].map(([UploadId, { key }]) => ({ UploadId, Key: key })) },
      }),
  };

  function carryOut(request) {
    const { operation, query, headers, body } = request;
    const md5 = headers['content-md5'];
    if (region && request.region !== region)
      return { ...refusal(301, 'PermanentRedirect'), headers: { 'x-amz-bucket-region': region } };
    if (directory && /[^/]$/.test(query.get('prefix') ?? ''))
      return refusal(400, 'InvalidRequest', 'A prefix has to end in a delimiter');
    if (directory && md5) return refusal(501, 'NotImplemented', 'Content-MD5 is not supported');
    if (md5 && md5 !== hash('md5', body, 'base64')) return refusal(400, 'BadDigest');
    if (objectLock && /^(put|uploadPart)$/.test(operation) && !md5)
      return refusal(400, 'InvalidRequest', 'A checksum is required');
    const upload = uploads.get(query.get('uploadId'));
    return query.has('uploadId') && !upload ? refusal(404, 'NoSuchUpload') : operations[operation](request, upload);
  }

  const standIn = { objects, uploads, set, requests: [], namesListed: 0, intercept: (_, usual) => usual() };
  const server = createServer(async (inbound, outbound) => {
    const { method, url, headers } = inbound;
    // At an IP address, the SDK puts a second slash after the name of a directory bucket.
    const [, path = '', search] = /^\/[^/?]*(?:\/([^?]*))?(?:\?(.*))?$/.exec(url.replace('--x-s3//', '--x-s3/'));
    const [key, query] = [decodeURIComponent(path), new URLSearchParams(search)];
    const request = {
      operation: operationOf(method, key, query),
      key,
      query,
      headers,
      body: await buffer(inbound),
      region: headers.authorization.split('/')[2],
    };
    standIn.requests.push(request);
    const response = await standIn.intercept(request, () => carryOut(request));
    if (response === undefined) outbound.destroy();
    else outbound.writeHead(response.status ?? 200, response.headers).end(response.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const env = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}`,
    AWS_ACCESS_KEY_ID: 'test-key',
    AWS_SECRET_ACCESS_KEY: 'test-secret',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return standIn;
}
