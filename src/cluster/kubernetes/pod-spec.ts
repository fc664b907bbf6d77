// Lays firesteel's container over the user's pod template, with safe defaults for whatever that leaves out.
import { readFileSync } from 'node:fs';
import { loadYaml, type V1Container, type V1Pod, type V1PodTemplateSpec } from '@kubernetes/client-node';
import { FiresteelError, messageOf } from '../../common/errors.js';
import { MB, oneLine } from '../../common/text.js';

export const APP_LABEL = 'firesteel/app';
const ROLE_LABEL = 'firesteel/role';
/** The user `node` of Node's own images. */
const USER_ID = 1000;
const STORAGE = 'ephemeral-storage';
/** GKE Autopilot gives a container that asks for nothing 1 GiB, and a pod at most 10, which leaves two for sidecars. */
const DEFAULT_STORAGE = { executor: '8Gi', driver: '2Gi' };

export function readTemplate(path: string | undefined): V1PodTemplateSpec {
  if (path === undefined) return {};
  let problem = 'it has to be a Pod, with `spec` or `metadata` at its top';
  try {
    const { kind = 'Pod', metadata, spec } = loadYaml<V1Pod>(readFileSync(path, 'utf8'));
    if (kind === 'Pod' && (spec || metadata) && Array.isArray(spec?.containers ?? [])) return { metadata, spec };
  } catch (error) {
    problem = oneLine(messageOf(error));
  }
  throw new FiresteelError('BAD_OPTION', `Cannot use the podTemplate ${path}: ${problem}.`);
}

/** Kubernetes would expand `$(NAME)` in a command or a variable. */
export function literal(text: string): string {
  return text.replaceAll('$', '$$$$');
}

export interface Own {
  appId: string;
  role: 'driver' | 'executor';
  /** From the option, which wins over the template. */
  image: string | undefined;
  defaultImage?: string;
  command: string[];
  env: NonNullable<V1Container['env']>;
  resources: Record<'requests' | 'limits', Record<string, string>>;
  /** In bytes. From the option, which wins over the template. */
  ephemeralStorage: number | undefined;
}

/** The default for scratch files is a request with no limit, so that a pod may use more where its node has it. */
function resourcesOf({ resources }: V1Container, own: Own, needsScratch: boolean): V1Container['resources'] {
  const usual = needsScratch && { [STORAGE]: DEFAULT_STORAGE[own.role] };
  const given = own.ephemeralStorage !== undefined && { [STORAGE]: `${Math.ceil(own.ephemeralStorage / MB)}Mi` };
  return {
    ...resources,
    requests: { ...own.resources.requests, ...usual, ...resources?.limits, ...resources?.requests, ...given },
    limits: { ...own.resources.limits, ...resources?.limits, ...given },
  };
}

/** The template's first container is firesteel's, and any others run beside it. */
export function podOf({ metadata, spec }: V1PodTemplateSpec, own: Own): Required<V1PodTemplateSpec> {
  const [first = { name: own.role }, ...others]: V1Container[] = spec?.containers ?? [];
  const hasOwnUser = (spec?.securityContext?.runAsUser ?? spec?.securityContext?.runAsNonRoot) !== undefined;
  const needsScratch = !first.volumeMounts?.some(({ mountPath }) => mountPath === '/tmp');
  const container: V1Container = {
    ...first,
    securityContext: {
      allowPrivilegeEscalation: first.securityContext?.privileged === true,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      ...first.securityContext,
    },
    name: first.name ?? own.role,
    image: own.image ?? first.image ?? own.defaultImage,
    command: own.command.map(literal),
    args: undefined,
    env: [...(first.env ?? []), ...own.env],
    resources: resourcesOf(first, own, needsScratch),
    volumeMounts: [
      ...(first.volumeMounts ?? []),
      ...(needsScratch ? [{ name: 'firesteel-tmp', mountPath: '/tmp' }] : []),
    ],
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  return {
    metadata: {
      annotations: metadata?.annotations,
      labels: { ...metadata?.labels, [APP_LABEL]: own.appId, [ROLE_LABEL]: own.role },
    },
    spec: {
      automountServiceAccountToken: own.role === 'driver',
      enableServiceLinks: false,
      // So Node is not the first process, which has to reap orphans and gets no default handling of signals.
      shareProcessNamespace: !spec?.hostPID,
      ...spec,
      securityContext: {
        ...(!hasOwnUser && { runAsUser: USER_ID, runAsGroup: USER_ID }),
        runAsNonRoot: (first.securityContext?.runAsUser ?? spec?.securityContext?.runAsUser) !== 0,
        seccompProfile: { type: 'RuntimeDefault' },
        ...spec?.securityContext,
      },
      restartPolicy: 'Never',
      containers: [container, ...others],
      volumes: [...(spec?.volumes ?? []), ...(needsScratch ? [{ name: 'firesteel-tmp', emptyDir: {} }] : [])],
    },
  };
}
