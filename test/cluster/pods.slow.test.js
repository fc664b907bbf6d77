// The parts of Kubernetes support that need no control plane.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { KubeConfig } from '@kubernetes/client-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { whyEnded } from '../../dist/cluster/kubernetes/diagnosis.js';
import { PodLog } from '../../dist/cluster/kubernetes/pod-log.js';
import { podOf } from '../../dist/cluster/kubernetes/pod-spec.js';

const START_MS = Date.parse('2026-12-31T23:59:58Z');

test.each([
  ['Z', 0],
  ['+08:00', 480],
  ['-03:30', -210],
])('a log stamped %s is passed on whole and once, wherever its connections end', async (zone, minutes) => {
  // Lines share a stamp, and standard error is stamped a little before the line above it.
  const offsetsMs = [0, 500, 500, 1001, 999, 2000, 2000, 7000, 6990, 7000];
  const lineOf = (offsetMs, i) =>
    `${new Date(START_MS + offsetMs + minutes * 60_000).toISOString().replace('Z', zone)} line ${i}\n`;
  let written = 0;
  const server = createServer(({ url }, response) => {
    const sinceMs = Date.parse(new URL(url, 'http://server').searchParams.get('sinceTime')) || 0;
    const lines = offsetsMs
      .slice(0, written)
      .flatMap((offsetMs, i) => (START_MS + offsetMs >= sinceMs ? lineOf(offsetMs, i) : []));
    const unfinished = written < offsetsMs.length ? lineOf(offsetsMs[written], written).slice(0, -3) : '';
    response.end(lines.join('') + unfinished);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'c', server: `http://127.0.0.1:${server.address().port}`, skipTLSVerify: true },
    { name: 'u' },
  );
  const log = new PodLog(
    { config, namespace: 'n' },
    { metadata: { name: 'p' }, spec: { containers: [{ name: 'c' }] } },
  );
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  for (; written <= offsetsMs.length; written++) expect(await log.passOn(written < offsetsMs.length)).toBe(undefined);
  expect(write.mock.calls.flat()).toEqual(offsetsMs.map((_, i) => `line ${i}\n`));
});

test.each([
  ['executor', {}, undefined, ['8Gi', undefined]],
  ['driver', {}, undefined, ['2Gi', undefined]],
  ['executor', { resources: { limits: { 'ephemeral-storage': '1Gi' } } }, undefined, ['1Gi', '1Gi']],
  ['executor', { resources: { limits: { 'ephemeral-storage': '1Gi' } } }, 50 * 2 ** 30, ['51200Mi', '51200Mi']],
  ['executor', { volumeMounts: [{ name: 'disk', mountPath: '/tmp' }] }, undefined, [undefined, undefined]],
])(
  'ephemeral storage is from the option, the template or the default: %#',
  (role, container, ephemeralStorage, sizes) => {
    const own = { role, ephemeralStorage, command: [], env: [], resources: { requests: {}, limits: {} } };
    const { requests, limits } = podOf({ spec: { containers: [container] } }, own).spec.containers[0].resources;
    expect([requests['ephemeral-storage'], limits['ephemeral-storage']]).toEqual(sizes);
  },
);

test('an eviction for scratch files names the option', () => {
  const message = 'Pod ephemeral local storage usage exceeds the total limit of containers 8Gi. ';
  expect(whyEnded({ status: { phase: 'Failed', reason: 'Evicted', message } }, 'executorMemory')).toMatch(
    /8Gi\)\. Raise ephemeralStorage/,
  );
});
