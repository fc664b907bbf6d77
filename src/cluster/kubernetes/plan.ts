// Kubernetes, as the driver sees it. Only the broker loads the client.
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { FiresteelError } from '../../common/errors.js';
import type { BrokerPlan } from '../broker.js';

const BROKER = fileURLToPath(new URL('./broker.js', import.meta.url));
const CLIENT = '@kubernetes/client-node';

export interface KubernetesSettings {
  /** The address in the master, if it has one. */
  server?: string;
  namespace?: string;
  image?: string;
  podTemplate?: string;
  /** In bytes. */
  ephemeralStorage?: number;
  appName: string;
}

export interface ExecutorSettings extends KubernetesSettings {
  appId: string;
  cores: number;
  memoryBytes: number;
}

export function checkClient(): void {
  try {
    import.meta.resolve(CLIENT);
  } catch {
    throw new FiresteelError('BAD_OPTION', `The master k8s needs its client. Install it with: npm install ${CLIENT}@1`);
  }
}

/** The name of the application's objects, short enough to leave its pods' names within 63 characters. */
export function newAppId(appName: string): string {
  const words = appName.toLowerCase().match(/[a-z0-9]+/g) ?? ['firesteel'];
  return `${words.join('-').slice(0, 30).replace(/-$/, '')}-${randomBytes(4).toString('hex')}`;
}

export function planKubernetes(settings: Omit<ExecutorSettings, 'appId'>): BrokerPlan {
  checkClient();
  return {
    title: 'Kubernetes',
    command: [process.execPath, BROKER],
    link: 'descriptor',
    settings: { ...settings, appId: newAppId(settings.appName) },
    explain: (output) => `The process that deals with Kubernetes has crashed, saying: ${output.trim().slice(0, 2000)}`,
  };
}
