// Installs real servers and peers on first use, and runs them on loopback. It needs Java 17, Maven, Python 3 and micromamba.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { afterAll, vi } from 'vitest';

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'firesteel-tests');
export const run = (command, ...args) =>
  execFileSync(command, args, { stdio: ['ignore', 'pipe', 'pipe'], encoding: 'utf8', maxBuffer: 2 ** 28 });

export function installed(name, install) {
  const path = join(CACHE, name);
  if (!existsSync(`${path}.done`)) {
    rmSync(path, { recursive: true, force: true });
    mkdirSync(CACHE, { recursive: true });
    install(path);
    writeFileSync(`${path}.done`, '');
  }
  return path;
}

export const pythonWith = (name, requirement) =>
  installed(name, (path) => {
    run('python3', '-m', 'venv', path);
    run(join(path, 'bin/pip'), 'install', '-q', requirement);
  });

export const jarsOf = (name, pom) =>
  installed(name, (path) =>
    run(
      'mvn',
      '-q',
      '-B',
      '-f',
      join(import.meta.dirname, pom),
      'dependency:copy-dependencies',
      `-DoutputDirectory=${path}`,
    ),
  );

export const pyarrow = (script, ...args) =>
  run(join(pythonWith('pyarrow', 'pyarrow'), 'bin/python'), '-c', script, ...args);
export const spark = (...args) => run(join(import.meta.dirname, '../../bench/spark'), 'submit', ...args);

/** Starts a server for the tests of a file. */
export function serve(argsFor, env) {
  const data = mkdtempSync(join(tmpdir(), 'fs-server-'));
  // A file whose set-up fails runs no hooks.
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...argsFor(data)], {
    cwd: data,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'pipe'],
  });
  const output = { text: '', data, child };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output.text = (output.text + chunk).slice(-10_000);
    });
  }
  child.on('close', () => Object.assign(output, { hasEnded: true }));
  afterAll(async () => {
    if (child.kill('SIGKILL')) await once(child, 'close');
    rmSync(data, { recursive: true, force: true });
  });
  return output;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export const PATIENT = { timeout: 120_000, interval: 200 };

/** MinIO, or moto where conda-forge has no build of that. It has a bucket named `data`. */
export async function startS3(kind = process.arch === 'x64' ? 'minio' : 'moto') {
  const [port, consolePort] = [await freePort(), await freePort()];
  const [accessKeyId, secretAccessKey] = ['test-key', 'test-secret'];
  if (kind === 'minio') {
    const home = installed('minio', (path) =>
      run('micromamba', 'create', '-qy', '-p', path, '-c', 'conda-forge', 'minio-server'),
    );
    const env = {
      MINIO_ROOT_USER: accessKeyId,
      MINIO_ROOT_PASSWORD: secretAccessKey,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
    };
    serve(
      (data) => [
        join(home, 'bin/minio'),
        'server',
        data,
        '--address',
        `127.0.0.1:${port}`,
        '--console-address',
        `127.0.0.1:${consolePort}`,
        '--certs-dir',
        join(data, '.certs'),
      ],
      env,
    );
  } else {
    const home = pythonWith('moto', 'moto[server]');
    serve(() => [join(home, 'bin/moto_server'), '-H', '127.0.0.1', '-p', `${port}`]);
  }
  const endpoint = `http://127.0.0.1:${port}`;
  const client = new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId, secretAccessKey },
  });
  await vi.waitFor(() => client.send(new CreateBucketCommand({ Bucket: 'data' })), PATIENT);
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
  return { root: 's3://data', port, client, env };
}

export const JAVA = ['java', '-Xmx1g', '-XX:TieredStopAtLevel=1', '--add-opens=java.base/java.lang=ALL-UNNAMED'];

/** Runs one of the Java files here, and gives its folder and the port that it prints. */
export async function serveHadoop(source, ...args) {
  const jars = jarsOf('hadoop', 'pom.xml');
  const output = serve((data) => [...JAVA, '-cp', `${jars}/*`, join(import.meta.dirname, source), data, ...args]);
  const printed = () => /^port (\d+)$/m.exec(output.text)?.[1];
  await vi.waitUntil(() => printed() ?? output.hasEnded, PATIENT);
  if (printed() === undefined) throw new Error(output.text);
  return { port: printed(), data: output.data, output };
}

/** A NameNode and two DataNodes, with blocks of 4 MB. */
export async function startHdfs() {
  const rpcPort = await freePort();
  const { port } = await serveHadoop('Hdfs.java', rpcPort);
  return { root: `webhdfs://127.0.0.1:${port}`, port, rpcPort, env: {} };
}
