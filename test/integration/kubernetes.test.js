// Executors and drivers on a real Kubernetes control plane, under the shipped RBAC and the `restricted` pod security level.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadAllYaml } from '@kubernetes/client-node';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { startKubernetes } from '../servers/kubernetes.js';
import { ANSWER, jobProject, killBroker, SLOW, submit } from '../support/deployed.js';
import { CLI, ownContext, ROOT, record } from '../support/helpers.js';

// What deploy/Dockerfile makes.
const image = mkdtempSync(join(tmpdir(), 'fs-image-'));
afterAll(() => rmSync(image, { recursive: true }));
mkdirSync(join(image, 'node_modules/.bin'), { recursive: true });
const links = { firesteel: ROOT, dayjs: join(ROOT, 'node_modules/dayjs'), '.bin/firesteel': CLI };
for (const [name, target] of Object.entries(links)) symlinkSync(target, join(image, 'node_modules', name));

const { port, kubeconfig, kubelet, core, batch, objects } = await startKubernetes({ 'my-job': image });
const IN_CLUSTER = ['--master', 'k8s', '--deploy-mode', 'cluster', '--image', 'my-job'];
let namespaces = 0;

async function newNamespace() {
  const namespace = `team-${namespaces++}`;
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await core.createNamespace({ body: { metadata: { name: namespace, labels } } });
  const bindings = ['driver', 'submitter'].map((name) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name },
    roleRef: { kind: 'Role', name: `firesteel-${name}` },
    subjects: [{ kind: 'User', name }],
  }));
  for (const object of [...loadAllYaml(readFileSync(join(ROOT, 'deploy/rbac.yaml'), 'utf8')), ...bindings])
    await objects.create({ ...object, metadata: { ...object.metadata, namespace } });
  await vi.waitFor(() => core.readNamespacedServiceAccount({ namespace, name: 'default' }), SLOW);
  const pods = async () => (await core.listNamespacedPod({ namespace })).items;
  const secrets = async () => (await core.listNamespacedSecret({ namespace })).items;
  const left = async () => [
    ...(await pods()),
    ...(await secrets()),
    ...(await batch.listNamespacedJob({ namespace })).items,
  ];
  const expectEmpty = async () => {
    await expect.poll(async () => (await left()).map(({ metadata }) => metadata.name), SLOW).toEqual([]);
    expect(kubelet.running()).toEqual([]);
  };
  const as = (user, serverPort) => ({ KUBECONFIG: kubeconfig(user, namespace, serverPort) });
  return { namespace, pods, secrets, expectEmpty, as };
}

/** A way to the API server that can be cut. */
async function unreliableLink() {
  const link = { sockets: [], isCut: false };
  const server = createServer((socket) => {
    const upstream = connect(port, '127.0.0.1');
    socket.pipe(upstream).pipe(socket);
    for (const end of [socket, upstream]) link.sockets.push(end.on('error', () => {}));
    if (link.isCut) link.cut();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  link.cut = () => {
    link.isCut = true;
    for (const socket of link.sockets.splice(0)) socket.destroy();
  };
  onTestFinished(() => void server.close());
  return Object.assign(link, { port: server.address().port });
}

test('client mode replaces pods that are OOMKilled, or are deleted while the server is away, and leaves nothing', async () => {
  const { namespace, pods, secrets, expectEmpty, as } = await newNamespace();
  const template = 'metadata: {labels: {team: data}}\nspec: {containers: [{env: [{name: A, value: b}]}]}';
  const [dir, link] = [jobProject({ 'pod.yaml': template }), await unreliableLink()];
  const flags = ['--master', `k8s://https://127.0.0.1:${link.port}`, '--pod-template', 'pod.yaml'];
  const job = submit(dir, [...flags, 'job.ts', dir], as('driver', link.port));
  const [first, second] = await job.reached(2);
  const [[pod], [secret]] = [await pods(), await secrets()];
  const size = { cpu: '1', memory: '512Mi' };
  expect(pod).toMatchObject({
    metadata: { labels: { team: 'data' }, ownerReferences: [{ uid: secret.metadata.uid }] },
    spec: {
      containers: [
        { env: [{ name: 'A' }, {}], resources: { requests: { ...size, 'ephemeral-storage': '8Gi' }, limits: size } },
      ],
    },
  });
  expect(JSON.stringify(pod)).not.toContain(atob(secret.data.secret));
  kubelet.kill(first, 'OOMKilled');
  await job.reached(3);
  link.cut();
  await core.deleteNamespacedPod({ namespace, name: second });
  await expect.poll(kubelet.running, SLOW).not.toContain(second);
  link.isCut = false;
  await job.reached(4);
  const [{ metadata }] = await pods();
  kubelet.kill(metadata.name, 'OOMKilled');
  await job.reached(5);
  job.open();
  const { status, stdout, stderr } = await job.done;
  expect([status, JSON.parse(stdout)]).toEqual([0, [ANSWER]]);
  expect(stderr.match(/was OOMKilled at its pod's memory limit of 512Mi/g)).toHaveLength(2);
  await expectEmpty();
});

test('a job waits for its quota, and nothing is left when its broker and then its driver are killed', async () => {
  const { namespace, expectEmpty, as } = await newNamespace();
  await core.createNamespacedResourceQuota({
    namespace,
    body: { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } },
  });
  await vi.waitUntil(
    async () => (await core.readNamespacedResourceQuota({ namespace, name: 'none' })).status.used,
    SLOW,
  );
  const dir = jobProject();
  const job = submit(dir, ['--master', 'k8s', 'job.ts', dir], as('driver'));
  await expect.poll(() => job.output.stderr, SLOW).toContain("waits for room in the namespace's quota");
  await core.deleteNamespacedResourceQuota({ namespace, name: 'none' });
  await job.reached(2);
  killBroker(job);
  await job.reached(4);
  job.child.kill('SIGKILL');
  await expectEmpty();
});

test('pods are added while tasks wait, and removed when they are idle', async () => {
  const { pods, expectEmpty, as } = await newNamespace();
  vi.stubEnv('KUBECONFIG', as('driver').KUBECONFIG);
  const sc = ownContext({ master: 'k8s', numExecutors: 1, minExecutors: 0, maxExecutors: 3, executorIdleMs: 1000 });
  const added = record(sc, 'executorAdded');
  const stopping = new AbortController();
  const stalls = sc.withSignal(stopping.signal, () => sc.range(0, 9, 1, 9).foreach(() => new Promise(() => {})));
  await expect.poll(() => added.length, SLOW).toBe(3);
  expect(await pods()).toHaveLength(3);
  stopping.abort();
  await expect(stalls).rejects.toThrow();
  await expect.poll(pods, SLOW).toEqual([]);
  expect(await sc.range(100).sum()).toBe(4950);
  await sc.stop();
  await expectEmpty();
});

test('cluster mode runs the driver as a Job, through a killed executor and a dropped log', async () => {
  const { pods, secrets, expectEmpty, as } = await newNamespace();
  const [dir, link] = [jobProject(), await unreliableLink()];
  const args = ['$(HOSTNAME) $$ "a b"', '--master'];
  const job = submit(
    dir,
    [...IN_CLUSTER, '--ephemeral-storage', '3g', 'job.ts', dir, ...args],
    as('submitter', link.port),
  );
  const [victim] = await job.reached(2);
  const driver = (await pods()).find(({ metadata }) => metadata.labels['firesteel/role'] === 'driver');
  expect((await secrets()).map(({ metadata }) => metadata.ownerReferences[0].uid)).toContain(driver.metadata.uid);
  const disk = { 'ephemeral-storage': '3Gi' };
  expect((await pods()).map(({ spec }) => spec.containers[0].resources)).toMatchObject(
    Array(3).fill({ requests: disk, limits: disk }),
  );
  kubelet.kill(victim);
  await job.reached(3);
  await expect.poll(() => job.output.stdout, SLOW).toContain('SIGKILL');
  link.cut();
  job.open();
  await expect.poll(kubelet.running, SLOW).toEqual([]);
  link.isCut = false;
  const { status, stdout } = await job.done;
  const lines = stdout.split('\n').filter((line) => !line.includes('retrying'));
  expect([status, ...lines]).toEqual([
    0,
    expect.stringContaining('killed by SIGKILL'),
    JSON.stringify([ANSWER, ...args]),
    '',
  ]);
  await expectEmpty();
});

test('a driver pod that is killed takes its executors along, and is replaced only when supervised', async () => {
  const { pods, expectEmpty, as } = await newNamespace();
  const killDriver = async () => {
    const driver = (await pods()).find(({ metadata }) => metadata.labels['firesteel/role'] === 'driver');
    kubelet.kill(driver.metadata.name, 'OOMKilled');
  };
  let dir = jobProject();
  let job = submit(dir, [...IN_CLUSTER, 'job.ts', dir], as('submitter'));
  await job.reached(2);
  await killDriver();
  expect(await job.done).toMatchObject({
    status: 137,
    stderr: expect.stringMatching(/driver was OOMKilled.*--driver-memory/),
  });
  await expectEmpty();

  dir = jobProject();
  job = submit(dir, [...IN_CLUSTER, '--supervise', 'job.ts', dir], as('submitter'));
  await job.reached(2);
  await killDriver();
  await job.reached(4);
  job.open();
  expect(await job.done).toMatchObject({ status: 0, stdout: `${JSON.stringify([ANSWER])}\n` });
  await expectEmpty();
});

test("cluster mode sends --files, gives the job's exit status, and removes the Job on Ctrl-C", async () => {
  const { expectEmpty, as } = await newNamespace();
  const dir = jobProject({
    'data/status.txt': '42',
    'base.json': '{ "compilerOptions": { "useDefineForClassFields": false } }',
    'tsconfig.json': '{ "extends": "./base.json", "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
    'exits.ts': `import { DAYS } from '@/days.ts';
      if (process.env.NEVER) await import('./missing.js');
      class Rate { value; }
      console.log(DAYS, Object.keys(new Rate()), new Date(0).getHours());
      import { readFileSync } from 'node:fs'; import { Context, SparkFiles } from 'firesteel';
      const read = () => Number(readFileSync(SparkFiles.get('data') + '/status.txt', 'utf8'));
      process.exit(await new Context({ numExecutors: 1 }).range(1).map(read).first());`,
  });
  expect(
    await submit(dir, [...IN_CLUSTER, '--files', 'data', 'exits.ts'], { ...as('submitter'), TZ: 'Asia/Tokyo' }).done,
  ).toMatchObject({
    status: 42,
    stdout: '90 [] 9\n',
  });
  const job = submit(dir, [...IN_CLUSTER, `local://${dir}/job.ts`, dir], as('submitter'));
  await job.reached(2);
  job.child.kill('SIGINT');
  expect((await job.done).status).toBe(130);
  await expectEmpty();
});

test('a Job whose log cannot be read is kept', async () => {
  const { namespace, pods, as } = await newNamespace();
  const role = await objects.read({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'Role',
    metadata: { namespace, name: 'firesteel-submitter' },
  });
  await objects.replace({ ...role, rules: role.rules.slice(0, -1) });
  const { stderr } = await submit(
    jobProject({ 'hi.mjs': 'console.log(1)' }),
    [...IN_CLUSTER, 'hi.mjs'],
    as('submitter'),
  ).done;
  expect([stderr, (await pods()).length]).toEqual([expect.stringContaining('log cannot be read (Forbidden)'), 1]);
});

test('what keeps a pod from running is said in words', async () => {
  const { expectEmpty, as } = await newNamespace();
  const dir = jobProject({ 'root.yaml': 'spec: {securityContext: {runAsUser: 0}}', 'broken.yaml': 'spec: [' });
  const cases = [
    [as('stranger'), [], /cannot list resource "pods".*deploy\/rbac\.yaml/],
    [as('nobody'), [], /Unauthorized\. Log in/],
    [as('driver'), ['--image', 'mistyped'], /cannot pull the image mistyped \(ImagePullBackOff/],
    [as('driver'), ['--pod-template', 'root.yaml'], /violates PodSecurity.*Check the podTemplate/],
    [as('driver'), ['--pod-template', 'broken.yaml'], /Cannot use the podTemplate broken\.yaml/],
    [as('driver'), IN_CLUSTER, /cannot create resource "jobs"/],
    [as('submitter'), [...IN_CLUSTER, '--image', 'mistyped'], /driver cannot pull the image mistyped/],
    [as('submitter'), [...IN_CLUSTER, '--service-account', 'none'], /serviceaccount "none" not found/],
  ];
  const results = cases.map(([env, flags]) => submit(dir, ['--master', 'k8s', ...flags, 'job.ts', dir], env).done);
  expect(await Promise.all(results)).toMatchObject(
    cases.map(([, , text]) => ({ status: 1, stderr: expect.stringMatching(text) })),
  );
  const job = submit(dir, ['--master', 'k8s', '--executor-cores', '64', 'job.ts', dir], as('driver'));
  await expect.poll(() => job.output.stderr, SLOW).toMatch(/unschedulable, with 64 CPU.*Insufficient cpu/);
  job.child.kill('SIGINT');
  await expectEmpty();
});
