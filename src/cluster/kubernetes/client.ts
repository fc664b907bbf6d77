// Finds the cluster and its credentials, and words the errors of its API.
import { STATUS_CODES } from 'node:http';
import { type ApiException, BatchV1Api, CoreV1Api, KubeConfig } from '@kubernetes/client-node';
import { FiresteelError, messageOf } from '../../common/errors.js';
import { oneLine } from '../../common/text.js';
import type { KubernetesSettings } from './plan.js';

/** What the client makes up when it finds no configuration. */
const PLACEHOLDER_CONTEXT = 'loaded-context';
const REQUEST_MS = 30_000;

function configOf(server: string | undefined): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromDefault();
  } catch (error) {
    throw new FiresteelError(
      'BAD_OPTION',
      `Cannot read the kubeconfig: ${oneLine(messageOf(error))}. Check KUBECONFIG.`,
    );
  }
  const current = config.currentContext === PLACEHOLDER_CONTEXT ? null : config.getCurrentCluster();
  if (server === undefined) {
    if (current) return config;
    const remedy = 'Set KUBECONFIG, choose a context with `kubectl config use-context`, or run in a pod.';
    throw new FiresteelError('BAD_OPTION', `The master k8s finds no cluster. ${remedy}`);
  }
  const isThere = (name: string): boolean => {
    const address = config.getCluster(name)?.server ?? '';
    return URL.canParse(address) && new URL(address).href === new URL(server).href;
  };
  if (current && isThere(current.name)) return config;
  const context = config.contexts.find(({ cluster }) => current !== null && isThere(cluster));
  if (context !== undefined) config.setCurrentContext(context.name);
  // A pod's own cluster has several names, and only that cluster has a certificate from its authority.
  else if (current?.name === 'inCluster' && server.startsWith('https:')) Object.assign(current, { server });
  // Another cluster's credentials are not for it. `kubectl proxy` needs none.
  else
    config.loadFromClusterAndUser(
      { name: 'given', server, skipTLSVerify: server.startsWith('http:') },
      { name: 'nobody' },
    );
  return config;
}

export function statusOf(error: unknown): number | undefined {
  const { code, statusCode = code } = error as { code?: unknown; statusCode?: number };
  return typeof statusCode === 'number' ? statusCode : undefined;
}

/** What the server said, or else what went wrong on the way. */
export function saidBy(error: unknown): string {
  try {
    return JSON.parse((error as ApiException<string>).body).message;
  } catch {
    return STATUS_CODES[statusOf(error) ?? 0] ?? oneLine(messageOf(error));
  }
}

/** The client has no time limit of its own. */
export async function inTime<T>(request: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late: Promise<never> = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error('no answer came')), REQUEST_MS);
  });
  return Promise.race([request, late]).finally(() => clearTimeout(timer));
}

export class Client {
  readonly config: KubeConfig;
  readonly server: string;
  readonly namespace: string;
  readonly core: CoreV1Api;
  readonly batch: BatchV1Api;

  constructor({ server, namespace }: KubernetesSettings) {
    this.config = configOf(server);
    this.server = this.config.getCurrentCluster()?.server as string;
    this.namespace = namespace ?? this.config.getContextObject(this.config.currentContext)?.namespace ?? 'default';
    this.core = this.config.makeApiClient(CoreV1Api);
    this.batch = this.config.makeApiClient(BatchV1Api);
  }

  /** Whether trying again could help. A quota is refused as a permission is, but frees up. */
  mayPass(error: unknown): boolean {
    const status = statusOf(error) ?? 500;
    return status >= 500 || status === 429 || status === 409 || /exceeded quota/.test(saidBy(error));
  }

  /** `action` completes "Cannot …". */
  explain(action: string, error: unknown): FiresteelError {
    if (error instanceof FiresteelError) return error;
    const said = saidBy(error).replace(/\.$/, '');
    const remedies: [boolean, string][] = [
      [statusOf(error) === undefined, 'Check the address, and that your kubeconfig has a context for it.'],
      [
        statusOf(error) === 401 || said.includes('system:anonymous'),
        'Log in, or renew the credentials in your kubeconfig.',
      ],
      [
        /cannot \w+ resource|^Forbidden$/.test(said),
        "Grant the Role in firesteel's deploy/rbac.yaml, or choose another namespace.",
      ],
      [said.startsWith('namespaces '), 'Create it, or choose another with the namespace option.'],
      [/ephemeral-storage/.test(said), 'Set ephemeralStorage to a size that the namespace allows.'],
      [true, 'Check the podTemplate, and the policies of the namespace.'],
    ];
    const [, remedy] = remedies.find(([applies]) => applies) ?? [];
    return new FiresteelError(
      'EXECUTOR_FAILED',
      `Cannot ${action} in Kubernetes at ${this.server}: ${said}. ${remedy}`,
    );
  }

  async call<T>(action: string, request: Promise<T>): Promise<T> {
    return inTime(request).catch((error) => Promise.reject(this.explain(action, error)));
  }
}
