// The deploy mode `cluster`: runs the driver as a Job, passes its log on, and gives its exit status.
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Job, V1Pod, V1Secret } from '@kubernetes/client-node';
import { FiresteelError } from '../../common/errors.js';
import { GB, notify } from '../../common/text.js';
import { containerMegabytesOf } from '../../plan/memory.js';
import { Client, inTime, statusOf } from './client.js';
import { containerStatusOf, whyEnded, whyStuck, whyUnschedulable } from './diagnosis.js';
import { type KubernetesSettings, newAppId } from './plan.js';
import { PodLog } from './pod-log.js';
import { APP_LABEL, literal, podOf, readTemplate } from './pod-spec.js';

/** Where the driver finds the files that it was sent. */
export const SENT_FOLDER = '/var/run/firesteel';
/** The job's own files are copied to where they find the packages of the image. Its first argument is among them. */
const COPY_AND_SUBMIT = `dir=$(mktemp -d) && cp -RL ${SENT_FOLDER}/job/. "$dir" && ln -s "$PWD/node_modules" "$dir" &&
export TSX_TSCONFIG_PATH=\${TSX_TSCONFIG_PATH:+$dir/$TSX_TSCONFIG_PATH} && job=$dir/$1 && shift && exec firesteel submit $0 "$job" "$@"`;
const POLL_MS = 500;
/** How long a Job may have no pod before its events are asked why. */
const PATIENCE_MS = 5000;
/** How long a finished Job stays, if the command that would remove it has gone. */
const KEPT_SECONDS = 3600;
const MAX_LOG_TRIES = 4;
const MAX_LOST_PODS = 6;

export interface DriverSettings extends KubernetesSettings {
  serviceAccount: string;
  memoryBytes: number | undefined;
  isSupervised: boolean;
  /** By their paths in `SENT_FOLDER`. The job's own are in `job`. */
  files: Map<string, Buffer>;
  /** Its path among those, or in the image. */
  job: { path: string; isSent: boolean };
  args: string[];
  env: Record<string, string>;
}

export class DriverJob {
  private readonly client: Client;
  private readonly name: string;
  private lastNotice = '';
  /** Its log is the only copy of its output, so a Job whose log could not be read stays. */
  private isKept = false;

  constructor(private readonly settings: DriverSettings) {
    this.client = new Client(settings);
    this.name = newAppId(settings.appName);
  }

  private manifest(): V1Job {
    const { image, podTemplate, serviceAccount, memoryBytes = GB, isSupervised, files, job, args, env } = this.settings;
    const memory = `${containerMegabytesOf(memoryBytes)}Mi`;
    const flags = [`--driver-memory=${Math.floor(memoryBytes / 1024)}k`, ...(isSupervised ? ['--supervise'] : [])];
    const submit = job.isSent ? ['sh', '-c', COPY_AND_SUBMIT, flags.join(' ')] : ['firesteel', 'submit', ...flags];
    const template = podOf(readTemplate(podTemplate), {
      appId: this.name,
      role: 'driver',
      image,
      command: [...submit, job.path, ...args],
      env: Object.entries(env).map(([name, value]) => ({ name, value: literal(value) })),
      resources: { requests: { cpu: '500m', memory }, limits: { cpu: '2', memory } },
      ephemeralStorage: this.settings.ephemeralStorage,
    });
    const { spec } = template;
    const [container] = spec.containers;
    if (container.image === undefined) {
      const remedy = "Build one from firesteel's deploy/Dockerfile, and give it as --image.";
      throw new FiresteelError('BAD_OPTION', `--deploy-mode cluster needs an image with your packages. ${remedy}`);
    }
    Object.assign(spec, { serviceAccountName: serviceAccount, automountServiceAccountToken: true });
    if (files.size > 0) {
      const items = [...files.keys()].map((path, i) => ({ key: `${i}`, path }));
      spec.volumes?.push({ name: 'firesteel-job', secret: { secretName: this.name, items } });
      container.volumeMounts?.push({ name: 'firesteel-job', mountPath: SENT_FOLDER, readOnly: true });
    }
    // The supervisor in the pod restarts a driver that fails, and the Job replaces a pod that is lost or killed.
    const supervision = {
      backoffLimit: MAX_LOST_PODS,
      podFailurePolicy: {
        rules: [
          { action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] },
          { action: 'FailJob', onExitCodes: { containerName: container.name, operator: 'NotIn', values: [137, 143] } },
        ],
      },
    };
    return {
      metadata: { name: this.name, labels: { [APP_LABEL]: this.name } },
      spec: { template, ttlSecondsAfterFinished: KEPT_SECONDS, ...(isSupervised ? supervision : { backoffLimit: 0 }) },
    };
  }

  /** When `signal` fires, the Job is removed. */
  async run(signal: AbortSignal): Promise<number | undefined> {
    const { core, batch, namespace } = this.client;
    const { name } = this;
    const job = await this.client.call('create a Job', batch.createNamespacedJob({ namespace, body: this.manifest() }));
    const cancelled = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
    try {
      const contents = [...this.settings.files.values()];
      const body: V1Secret = {
        metadata: {
          name,
          ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: job.metadata?.uid ?? '' }],
        },
        data: Object.fromEntries(contents.map((bytes, i) => [i, bytes.toString('base64')])),
      };
      if (contents.length > 0)
        await this.client.call('create a Secret', core.createNamespacedSecret({ namespace, body }));
      notify(`the driver is the Job ${name} in the namespace ${namespace}.`);
      return signal.aborted ? undefined : await Promise.race([this.follow(), cancelled]);
    } finally {
      if (!this.isKept) await this.remove();
    }
  }

  private async remove(): Promise<void> {
    const [{ batch, namespace }, { name }] = [this.client, this];
    await inTime(batch.deleteNamespacedJob({ namespace, name, propagationPolicy: 'Background' })).catch((error) => {
      if (statusOf(error) !== 404) notify(this.client.explain(`delete the Job ${name}`, error).message);
    });
  }

  private notice(message: string): void {
    if (message !== this.lastNotice) notify(message);
    this.lastNotice = message;
  }

  /** Waits out a server that is away, since the driver goes on without this command. */
  private async ask<T>(action: string, request: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await inTime(request());
      } catch (error) {
        if (statusOf(error) === 404) throw new FiresteelError('STOPPED', `The Job ${this.name} has been deleted.`);
        if (!this.client.mayPass(error)) throw this.client.explain(action, error);
        this.notice(`waiting for Kubernetes at ${this.client.server}, which does not answer.`);
        await sleep(4 * POLL_MS);
      }
    }
  }

  private async follow(): Promise<number> {
    const { core, batch, namespace } = this.client;
    const labelSelector = `${APP_LABEL}=${this.name}`;
    const done: Set<string | undefined> = new Set();
    let log: PodLog | undefined;
    let [status, logTries] = [1, 0];
    for (let emptyMs = 0; ; await sleep(POLL_MS)) {
      const job = await this.ask('read the Job', () => batch.readNamespacedJob({ namespace, name: this.name }));
      const { items } = await this.ask('list pods', () => core.listNamespacedPod({ namespace, labelSelector }));
      const pods = items.filter(({ metadata }) => !done.has(metadata?.name));
      const [pod] = pods.sort((a, b) => Number(a.metadata?.creationTimestamp) - Number(b.metadata?.creationTimestamp));
      if (pod === undefined) {
        const failure = job.status?.conditions?.find(({ type }) => type === 'Failed' || type === 'FailureTarget');
        if (failure !== undefined && done.size === 0) notify(`the Job has lost its pod (${failure.message}).`);
        if (failure !== undefined) return status;
        if (job.status?.succeeded) {
          notify("the Job has succeeded, but its pod was removed before all of the driver's log was read.");
          return 0;
        }
        emptyMs += POLL_MS;
        if (emptyMs % PATIENCE_MS === 0) await this.checkEvents(job);
        continue;
      }
      this.checkStart(pod, done.size === 0);
      const { running, terminated } = containerStatusOf(pod)?.state ?? {};
      if (log?.pod.metadata?.name !== pod.metadata?.name) log = new PodLog(this.client, pod);
      const problem = (running ?? terminated) && (await log?.passOn(terminated === undefined));
      if (terminated && problem && ++logTries < MAX_LOG_TRIES) continue;
      if (terminated && problem) {
        const command = `kubectl logs -n ${namespace} ${pod.metadata?.name}`;
        notify(`the driver's log cannot be read (${problem}). The Job is kept for an hour: try ${command}`);
        this.isKept = true;
      }
      const reason = whyEnded(pod, '--driver-memory');
      if (reason === undefined) continue;
      done.add(pod.metadata?.name);
      status = terminated?.exitCode ?? 1;
      if (status === 0) return 0;
      // The log has said why a driver ended by itself.
      if (!reason.startsWith('ended with')) notify(`the driver ${reason}.`);
      if (!this.settings.isSupervised) return status;
    }
  }

  /** What has worked for one pod is worth waiting for. */
  private checkStart(pod: V1Pod, isFirst: boolean): void {
    const [stuck, waiting] = [whyStuck(pod), whyUnschedulable(pod)];
    if (stuck !== undefined && isFirst) throw new FiresteelError('BAD_OPTION', `The driver ${stuck}.`);
    if (stuck !== undefined) this.notice(`the next driver ${stuck}.`);
    if (waiting !== undefined) this.notice(`the driver's pod ${waiting}. It waits for room.`);
  }

  /** Only an event says why a Job cannot make its pod. */
  private async checkEvents({ metadata }: V1Job): Promise<void> {
    const { core, namespace } = this.client;
    const fieldSelector = `involvedObject.uid=${metadata?.uid},reason=FailedCreate`;
    const { items } = await this.ask('list events', () => core.listNamespacedEvent({ namespace, fieldSelector }));
    const said = items.at(-1)?.message;
    if (said === undefined) return;
    const remedy = "Apply firesteel's deploy/rbac.yaml, or check --service-account and --pod-template.";
    if (/exceeded quota/.test(said)) this.notice("the driver's pod waits for room in the namespace's quota.");
    else throw new FiresteelError('BAD_OPTION', `The driver's pod cannot be made: ${said}. ${remedy}`);
  }
}
