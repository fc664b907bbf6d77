import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { keyFromEnvironment } from '../../dist/cluster/secret.js';
import { parseAddress } from '../../dist/net/address.js';
import { Channel, MAX_FRAME_BYTES } from '../../dist/net/channel.js';
import { connectSecurely, SecureServer } from '../../dist/net/secure.js';
import { executorPids, listeningContext, processList, SECRET, startAgent } from '../support/cluster.js';
import { add, folder, ownContext, record } from '../support/helpers.js';

const header = (length) => Buffer.from(new Uint32Array([length]).buffer);
const closing = (socket) =>
  new Promise((resolve) =>
    socket
      .on('error', () => {})
      .resume()
      .on('close', resolve),
  );
const shuffleSum = (sc) => sc.range(0, 120_000, 1, 4).repartition(4).reduce(add);

/** The addresses on which a process listens, as Linux writes them. */
function listenersOf(pid) {
  const links = readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  const sockets = links.filter(existsSync).map((link) => readlinkSync(link));
  const rows = ['tcp', 'tcp6'].flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'));
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter((cells) => cells[3] === '0A' && sockets.includes(`socket:[${cells[9]}]`))
    .map((cells) => cells[1].split(':'));
}

test('a wrong secret, garbage and an oversized frame are each refused, and the job goes on', async () => {
  const { sc, address } = await listeningContext(1);
  const added = record(sc, 'executorAdded');
  const flag = join(folder(), 'go');
  const job = sc
    .range(0, 10, 1, 1)
    .map((x) => {
      while (!existsSync(flag));
      return x;
    })
    .reduce(add);

  const { status, stderr } = await startAgent(address, [], { FIRESTEEL_SECRET: 'a wrong one' }).done;
  expect([status, stderr]).toEqual([1, expect.stringContaining('a different FIRESTEEL_SECRET')]);
  for (const garbage of ['GET / HTTP/1.1\r\n\r\n', randomBytes(100_000), header(2 ** 28)]) {
    await closing(connect(parseAddress(address)).end(garbage));
  }
  for (const frame of [header(2 ** 28), header(2 ** 32 - 1), Buffer.concat([header(3), Buffer.from('abc')])]) {
    const socket = await connectSecurely(parseAddress(address), keyFromEnvironment());
    socket.write(frame);
    // The driver would hang up on a silent socket too, in the end. This one is never silent.
    const chatter = setInterval(() => socket.write('.'), 500);
    await closing(socket).finally(() => clearInterval(chatter));
  }
  writeFileSync(flag, '');
  expect([await job, added]).toEqual([45, []]);
});

test('a long message goes in frames, and a frame past the limit ends the connection', async () => {
  const key = randomBytes(32);
  const received = [];
  const { promise, resolve } = deferred();
  const server = new SecureServer(key, (socket) =>
    new Channel(socket, (message) => received.push(message)).closed.then(resolve),
  );
  onTestFinished(() => server.close());
  const channel = new Channel(await connectSecurely(await server.listen('127.0.0.1', 0), key), () => {});
  const bytes = randomBytes(3 * MAX_FRAME_BYTES);
  channel.send({ type: 'long', bytes });
  channel.socket.write(header(MAX_FRAME_BYTES + 1));
  expect((await promise).message).toContain('a frame of more than');
  expect(received.map((message) => bytes.equals(message.bytes))).toEqual([true]);
});

function deferred() {
  const result = {};
  result.promise = new Promise((resolve) => Object.assign(result, { resolve }));
  return result;
}

test('neither the secret nor the rows can be read on the wire, in a command line or in a log', async () => {
  const { sc, address } = await listeningContext(0);
  const traffic = [];
  const tap = createServer((inbound) => {
    const outbound = connect(parseAddress(address));
    for (const socket of [inbound, outbound]) socket.on('data', (chunk) => traffic.push(chunk)).on('error', () => {});
    inbound.pipe(outbound).pipe(inbound);
  });
  onTestFinished(() => void tap.close());
  await once(tap.listen(0, '127.0.0.1'), 'listening');
  const agent = startAgent(`127.0.0.1:${tap.address().port}`);
  const printed = await sc.parallelize(['plain text'], 1).pipe('env').collect();
  expect(await sc.parallelize(['plain text']).collect()).toEqual(['plain text']);
  const everything = [Buffer.concat(traffic), printed, processList(), agent.output.stderr].join();
  expect([traffic.length > 0, everything.includes(SECRET), everything.includes('plain text')]).toEqual([
    true,
    false,
    false,
  ]);
});

test.runIf(process.platform === 'linux')(
  'local masters listen on loopback or not at all, with private folders',
  async () => {
    const localDir = folder();
    const [alone] = await executorPids(ownContext(), 1);
    const sc = ownContext({ master: 'local-cluster[2,1,256]', localDir });
    const listeners = (await executorPids(sc, 2)).flatMap(listenersOf);
    expect([listenersOf(alone), listeners.map(([host]) => host)]).toEqual([[], ['0100007F', '0100007F']]);
    expect(statSync(join(localDir, readdirSync(localDir)[0])).mode & 0o777).toBe(0o700);

    const lost = record(sc, 'executorLost');
    for (const [, port] of listeners) {
      const service = { host: '127.0.0.1', port: Number.parseInt(port, 16) };
      await expect(connectSecurely(service, randomBytes(32))).rejects.toThrow();
      await closing(connect(service).end(randomBytes(1000)));
    }
    expect([await shuffleSum(sc), lost]).toEqual([7_199_940_000, []]);
  },
);
