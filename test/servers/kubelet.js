// Plays the kubelet of one node, where no container runtime can run. A pod's first container is a process with mounts and
// a process tree of its own. An image is a working folder and a PATH.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from 'vitest';

const NODE = 'node-0';
const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
const UNSHARE = ['--user', '--map-root-user', '--mount', '--pid', '--kill-child', '--mount-proc'];
/** The shell stands for the pod's first process. Every volume but /tmp is under /var/run. */
const PAUSE = 'mount --bind "$0" /var/run && { "$@" & wait $! 2>/dev/null; }';

const childOf = (pid) => Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10);
const expanded = (text, env) => text.replace(/\$\$|\$\((\w+)\)/g, (all, name) => (name ? (env[name] ?? all) : '$'));

/** A kubelet stamps lines in the time zone of its node. */
const inNodeZone = (time) => new Date(Date.parse(time) + 8 * 3_600_000).toISOString().replace('Z', '000000+08:00');

export async function startKubelet({ core, tls, dir, images, apiPort }) {
  /** By the pod's uid. */
  const containers = new Map();
  const named = (name) => [...containers.values()].findLast(({ pod }) => pod.metadata.name === name);

  async function secretOf(namespace, name) {
    const { data } = await core.readNamespacedSecret({ namespace, name });
    return (key) => Buffer.from(data[key], 'base64');
  }

  async function mount({ metadata: { namespace }, spec }, root) {
    for (const { name, mountPath } of spec.containers[0].volumeMounts.filter((one) => one.mountPath !== '/tmp')) {
      const { secret, projected } = spec.volumes.find((volume) => volume.name === name);
      const put = (path, bytes) => {
        const file = join(root, mountPath.replace('/var/run', ''), path);
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, bytes);
      };
      if (projected) {
        const request = { namespace, name: spec.serviceAccountName, body: { spec: { audiences: [] } } };
        put('token', (await core.createNamespacedServiceAccountToken(request)).status.token);
        put('ca.crt', tls.cert);
        put('namespace', namespace);
      } else for (const { key, path } of secret.items) put(path, (await secretOf(namespace, secret.secretName))(key));
    }
  }

  async function launch(pod) {
    const { name, namespace } = pod.metadata;
    const [{ image, command, env: variables = [] }] = pod.spec.containers;
    const cwd = image.startsWith('node:') ? '/' : images[image];
    const container = { pod, lines: [], state: { waiting: { reason: 'ImagePullBackOff', message: 'not found' } } };
    if (cwd === undefined) return container;
    const [root, TMPDIR] = ['run-', 'tmp-'].map((prefix) => mkdtempSync(join(dir, prefix)));
    await mount(pod, root);
    const env = { PATH: `${cwd}/node_modules/.bin:${PATH}`, TMPDIR, HOSTNAME: name };
    Object.assign(env, { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: apiPort });
    for (const { name: variable, value = '', valueFrom: { secretKeyRef: from } = {} } of variables)
      env[variable] = from ? `${(await secretOf(namespace, from.name))(from.key)}` : expanded(value, env);
    const args = [...UNSHARE, 'bash', '-c', PAUSE, root, ...command.map((word) => expanded(word, env))];
    const child = spawn('unshare', args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of [child.stdout, child.stderr])
      createInterface(stream).on('line', (text) => container.lines.push([new Date().toISOString(), text]));
    child.on('close', (status) => {
      const exitCode = status ?? 137;
      const message =
        exitCode === 0
          ? undefined
          : container.lines
              .slice(-5)
              .map(([, text]) => text)
              .join('\n');
      container.state = {
        terminated: { exitCode, message, reason: container.reason ?? (exitCode ? 'Error' : 'Completed') },
      };
    });
    return Object.assign(container, { child, state: { running: {} } });
  }

  /** Signals a pod's command. */
  function signal(container, name) {
    try {
      if (container.state.running) process.kill(childOf(childOf(container.child.pid)), name);
    } catch {
      // It has yet to start, or has just ended.
    }
  }

  async function sync(pod) {
    const { uid, name, namespace, deletionTimestamp } = pod.metadata;
    if (!containers.has(uid)) {
      const never = { pod, lines: [], state: { terminated: { exitCode: 137 } } };
      containers.set(uid, deletionTimestamp ? never : await launch(pod));
    }
    const container = containers.get(uid);
    if (deletionTimestamp && container.state.waiting) container.state = { terminated: { exitCode: 137 } };
    const { state } = container;
    if (state !== container.reported) {
      const phase = state.terminated
        ? state.terminated.exitCode
          ? 'Failed'
          : 'Succeeded'
        : state.running
          ? 'Running'
          : 'Pending';
      const [{ name: own, image }] = pod.spec.containers;
      const containerStatuses = [{ name: own, image, imageID: '', ready: phase === 'Running', restartCount: 0, state }];
      const status = { ...pod.status, phase, podIP: '127.0.0.1', containerStatuses };
      await core.replaceNamespacedPodStatus({ namespace, name, body: { ...pod, status } });
      container.reported = state;
    }
    if (deletionTimestamp && state.running) signal(container, 'SIGTERM');
    else if (deletionTimestamp) await core.deleteNamespacedPod({ namespace, name, gracePeriodSeconds: 0 });
  }

  const logs = createServer(tls, async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://node');
    const container = named(pathname.split('/')[3]);
    const since = Date.parse(searchParams.get('sinceTime')) || 0;
    response.flushHeaders();
    for (let sent = 0, isLast = false; !isLast && !response.destroyed; await sleep(50)) {
      isLast = !container.state.running || searchParams.get('follow') !== 'true';
      for (const [time, text] of container.lines.slice(sent))
        if (Date.parse(time) >= since)
          response.write(`${searchParams.get('timestamps') === 'true' ? `${inNodeZone(time)} ` : ''}${text}\n`);
      sent = container.lines.length;
    }
    response.end();
  });
  await once(logs.listen(0, '127.0.0.1'), 'listening');
  const capacity = { cpu: '8', memory: '16Gi', 'ephemeral-storage': '100Gi', pods: '100' };
  const status = {
    capacity,
    allocatable: capacity,
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: logs.address().port } },
  };
  await core.createNode({ body: { metadata: { name: NODE }, status } });

  let isStopped = false;
  const syncing = (async () => {
    for (; !isStopped; await sleep(200)) {
      const { items } = await core.listPodForAllNamespaces({ fieldSelector: `spec.nodeName=${NODE}` });
      // A conflict, or a Secret that is not there yet, is tried again in the next round.
      for (const pod of items) await sync(pod).catch(() => {});
    }
  })();
  afterAll(async () => {
    isStopped = true;
    await syncing;
    for (const { child } of containers.values()) child?.kill('SIGKILL');
    logs.close().closeAllConnections();
  });
  return {
    /** The names of the pods whose commands are running. */
    running: () => [...containers.values()].filter(({ state }) => state.running).map(({ pod }) => pod.metadata.name),
    /** Kills a pod's command, and reports it with this reason. */
    kill: (name, reason) => signal(Object.assign(named(name), { reason }), 'SIGKILL'),
  };
}
