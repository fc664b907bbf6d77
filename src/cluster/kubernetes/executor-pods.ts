// An application's executor pods, and the Secret that owns them.
import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type V1OwnerReference,
  type V1Pod,
  type V1PodTemplateSpec,
  type V1Secret,
  Watch,
} from '@kubernetes/client-node';
import { messageOf } from '../../common/errors.js';
import { containerMegabytesOf } from '../../plan/memory.js';
import type { FromBroker } from '../broker.js';
import { SECRET_VARIABLE } from '../secret.js';
import { Client, inTime, saidBy, statusOf } from './client.js';
import { whyEnded, whyStuck, whyUnschedulable } from './diagnosis.js';
import type { ExecutorSettings } from './plan.js';
import { APP_LABEL, podOf, readTemplate } from './pod-spec.js';

const RETRY_MS = 1000;
const DELETE_TRIES = 10;
/** A watch is begun again this often, so one that has died without a word is not waited on for long. */
const WATCH_SECONDS = 60;

/** The address from which this machine calls the server. Connecting a UDP socket sends nothing. */
async function ownAddressFor(server: string): Promise<string> {
  const { address, family } = await lookup(new URL(server).hostname.replace(/^\[|\]$/g, ''));
  const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
  socket.connect(1, address);
  await once(socket, 'connect');
  const own = socket.address().address;
  socket.close();
  return own;
}

export class ExecutorPods {
  private readonly client: Client;
  private readonly template: V1PodTemplateSpec;
  private readonly labelSelector: string;
  /** The executors that have a pod and have not been reported as ended, by the pod's name. */
  private readonly live: Map<string, string> = new Map();
  /** The pods that a listing ought to have. */
  private readonly created: Set<string> = new Set();
  /** Pods that have been given up, until they are seen to be gone. */
  private readonly unwanted: Set<string> = new Set();
  private owner: V1OwnerReference | undefined;
  private lastNotice = '';

  constructor(
    private readonly settings: ExecutorSettings,
    private readonly send: (message: FromBroker) => void,
  ) {
    this.client = new Client(settings);
    this.template = readTemplate(settings.podTemplate);
    this.labelSelector = `${APP_LABEL}=${settings.appId}`;
  }

  /** A driver that runs in a pod of the same namespace owns the Secret. */
  private async ownPod(): Promise<V1Pod | undefined> {
    const { core, namespace } = this.client;
    const fieldSelector = `metadata.name=${process.env.HOSTNAME ?? hostname()}`;
    const { items } = await this.client.call('list pods', core.listNamespacedPod({ namespace, fieldSelector }));
    return process.env.KUBERNETES_SERVICE_HOST ? items[0] : undefined;
  }

  async open(secret: string): Promise<void> {
    const { core, namespace, server } = this.client;
    const { appId } = this.settings;
    const driver = await this.ownPod();
    const { name = '', uid = '' } = driver?.metadata ?? {};
    const ownerReferences = driver && [{ apiVersion: 'v1', kind: 'Pod', name, uid }];
    const metadata = { name: appId, labels: { [APP_LABEL]: appId }, ownerReferences };
    const create = (): Promise<V1Secret> =>
      core.createNamespacedSecret({ namespace, body: { metadata, immutable: true, stringData: { secret } } });
    // That of a broker which has died cannot be read, and so cannot be made the owner of more pods.
    const replace = (error: unknown): Promise<V1Secret> =>
      statusOf(error) === 409
        ? core.deleteNamespacedSecret({ namespace, name: appId }).then(create)
        : Promise.reject(error);
    const made = await this.client.call('create a Secret', create().catch(replace));
    this.owner = { apiVersion: 'v1', kind: 'Secret', name: made.metadata?.name ?? '', uid: made.metadata?.uid ?? '' };
    this.send({ type: 'opened', host: driver?.status?.podIP ?? (await ownAddressFor(server)) });
  }

  private podNameOf(name: string): string {
    return `${this.settings.appId}-${name}`;
  }

  async start(name: string, script: string): Promise<void> {
    const { core, namespace } = this.client;
    const { appId, image, cores, memoryBytes } = this.settings;
    const owner = this.owner as V1OwnerReference;
    const size = { cpu: `${cores}`, memory: `${containerMegabytesOf(memoryBytes)}Mi` };
    const body = podOf(this.template, {
      appId,
      role: 'executor',
      image,
      defaultImage: `node:${process.versions.node}-slim`,
      command: ['node', '-e', script],
      env: [{ name: SECRET_VARIABLE, valueFrom: { secretKeyRef: { name: owner.name, key: 'secret' } } }],
      resources: { requests: size, limits: size },
      ephemeralStorage: this.settings.ephemeralStorage,
    });
    Object.assign(body.metadata, { name: this.podNameOf(name), ownerReferences: [owner] });
    // The watch can tell of the pod before the answer comes.
    this.live.set(this.podNameOf(name), name);
    try {
      await inTime(core.createNamespacedPod({ namespace, body }));
      this.created.add(this.podNameOf(name));
    } catch (error) {
      if (!this.client.mayPass(error)) throw this.client.explain('create a pod', error);
      if (/exceeded quota/.test(saidBy(error))) return this.awaitQuota(name, script);
      this.report(this.podNameOf(name), `cannot have a pod: ${saidBy(error)}`);
    }
  }

  private awaitQuota(name: string, script: string): void {
    this.notice("an executor's pod waits for room in the namespace's quota.");
    const retry = (): unknown =>
      this.live.has(this.podNameOf(name)) &&
      this.start(name, script).catch((error) => this.send({ type: 'failed', message: messageOf(error) }));
    setTimeout(retry, 2 * RETRY_MS);
  }

  async stop(name: string): Promise<void> {
    this.live.delete(this.podNameOf(name));
    this.created.delete(this.podNameOf(name));
    await this.remove(this.podNameOf(name));
  }

  /** If it fails, the next listing finds the pod again. */
  private async remove(name: string): Promise<void> {
    const { core, namespace } = this.client;
    this.unwanted.add(name);
    try {
      await inTime(core.deleteNamespacedPod({ namespace, name }));
    } catch (error) {
      if (statusOf(error) === 403) this.notice(this.client.explain('delete a pod', error).message);
      if (statusOf(error) !== 404) return;
    }
    this.unwanted.delete(name);
  }

  private notice(message: string): void {
    if (message !== this.lastNotice) this.send({ type: 'notice', message });
    this.lastNotice = message;
  }

  private report(podName: string, reason: string): void {
    const name = this.live.get(podName);
    if (name !== undefined && this.live.delete(podName)) this.send({ type: 'ended', name, reason });
  }

  private inspect(pod: V1Pod, isDeleted = false): void {
    const reason = whyEnded(pod, 'executorMemory') ?? whyStuck(pod) ?? (isDeleted ? 'had its pod deleted' : undefined);
    if (reason !== undefined) this.report(pod.metadata?.name ?? '', reason);
    const waiting = whyUnschedulable(pod);
    const remedy = 'It waits for room. Add nodes, or lower executorCores or executorMemory.';
    if (waiting !== undefined && !isDeleted) this.notice(`an executor's pod ${waiting}. ${remedy}`);
  }

  /** Lists the pods and then watches them, again and again, so that nothing is missed while the server is away. */
  async follow(): Promise<never> {
    const { core, namespace, config } = this.client;
    const { labelSelector } = this;
    for (;;) {
      try {
        const missing = new Set(this.created);
        const { items, metadata } = await inTime(core.listNamespacedPod({ namespace, labelSelector }));
        for (const pod of items) missing.delete(pod.metadata?.name ?? '');
        for (const name of missing) this.report(name, 'had its pod deleted');
        for (const pod of items) this.inspect(pod);
        for (const name of this.unwanted) void this.remove(name);
        await new Promise((resolve, reject) => {
          const query = { labelSelector, resourceVersion: metadata?.resourceVersion, timeoutSeconds: WATCH_SECONDS };
          const watching = new Watch(config).watch(
            `/api/v1/namespaces/${namespace}/pods`,
            query,
            (change, pod) => change !== 'ERROR' && this.inspect(pod, change === 'DELETED'),
            (error) => (error ? reject(error) : resolve(undefined)),
          );
          watching.then((stream) => setTimeout(() => stream.abort(), 1500 * WATCH_SECONDS), reject);
        });
      } catch (error) {
        // Running executors need no server, so a job goes on without it.
        if (statusOf(error) === 401 || statusOf(error) === 403)
          this.notice(this.client.explain('watch pods', error).message);
      }
      await sleep(RETRY_MS);
    }
  }

  /** The pods would go with the Secret, but only when the garbage collector came round to them. */
  async close(): Promise<void> {
    const { core, namespace } = this.client;
    const { labelSelector, owner } = this;
    this.live.clear();
    for (let tries = 0; owner !== undefined && tries < DELETE_TRIES; tries++) {
      try {
        const { items } = await inTime(core.listNamespacedPod({ namespace, labelSelector }));
        await Promise.all(items.map(({ metadata }) => this.remove(metadata?.name ?? '')));
        await inTime(core.deleteNamespacedSecret({ namespace, name: owner.name }));
        return;
      } catch (error) {
        if (!this.client.mayPass(error)) return;
        await sleep(RETRY_MS * 2 ** tries);
      }
    }
  }
}
