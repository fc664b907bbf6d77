// Says in words why a pod has ended, or has yet to start. Each reason completes "the executor …" or "the driver …".
import type { V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';

const CANNOT_PULL = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const CANNOT_CREATE = ['CreateContainerConfigError', 'CreateContainerError'];

function tidy(message = ''): string {
  return message.trim().replace(/\s+/g, ' ').replace(/\.$/, '').slice(-600);
}

/** That of firesteel's own container. */
export function containerStatusOf({ spec, status }: V1Pod): V1ContainerStatus | undefined {
  return status?.containerStatuses?.find(({ name }) => name === spec?.containers[0].name);
}

/** Why it is not going to start unless someone steps in. */
export function whyStuck({ status }: V1Pod): string | undefined {
  for (const { image, state } of [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]) {
    const { reason = '', message } = state?.waiting ?? {};
    const remedy = "Check its name, and the podTemplate's imagePullSecrets";
    if (CANNOT_PULL.includes(reason)) return `cannot pull the image ${image} (${reason}: ${tidy(message)}). ${remedy}`;
    if (CANNOT_CREATE.includes(reason))
      return `cannot have its container made (${tidy(message)}). Check the podTemplate`;
  }
  return undefined;
}

export function whyUnschedulable({ spec, status }: V1Pod): string | undefined {
  const condition = status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  if (condition === undefined || spec?.nodeName) return undefined;
  const { cpu, memory, 'ephemeral-storage': storage } = spec?.containers[0].resources?.requests ?? {};
  const disk = storage === undefined ? '' : `, and ${storage} of ephemeralStorage`;
  return `is unschedulable, with ${cpu} CPU and ${memory} of memory${disk} (${tidy(condition.message?.split(' preemption:')[0])})`;
}

function whyTerminated(pod: V1Pod, { reason, exitCode, message }: V1ContainerStateTerminated, option: string): string {
  const limit = pod.spec?.containers[0].resources?.limits?.memory;
  if (reason === 'OOMKilled')
    return `was OOMKilled at its pod's memory limit of ${limit}. Hold less in Buffers and child processes, or raise ${option}`;
  if (reason === 'StartError' || reason === 'ContainerCannotRun')
    return `cannot be run in its image (${tidy(message)}). Use one that has Node on the PATH`;
  if (exitCode === 137) return 'was killed by SIGKILL in its pod';
  return `ended with status ${exitCode}${message?.trim() ? `, saying: ${tidy(message)}` : ''}`;
}

/** Undefined if it has not ended. `option` is the one that gives it more memory. */
export function whyEnded(pod: V1Pod, option: string): string | undefined {
  const { phase, reason, message, conditions } = pod.status ?? {};
  const terminated = containerStatusOf(pod)?.state?.terminated;
  if (terminated === undefined && phase !== 'Failed' && phase !== 'Succeeded') return undefined;
  const disruption = conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  if (reason === 'Evicted' && /ephemeral|emptydir/i.test(message ?? ''))
    return `was evicted for the size of its scratch files (${tidy(message)}). Raise ephemeralStorage`;
  if (reason ?? disruption)
    return `lost its pod (${reason ?? disruption?.reason}: ${tidy(message ?? disruption?.message)})`;
  return terminated === undefined
    ? 'lost its pod, whose init container failed'
    : whyTerminated(pod, terminated, option);
}
