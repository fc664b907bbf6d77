// `firesteel submit --deploy-mode cluster`: gathers what the driver needs from this machine, and hands it to Kubernetes.
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { getTsconfig } from 'get-tsconfig';
import { importGraphOf } from '../closure/program/import-graph.js';
import { checkClient } from '../cluster/kubernetes/plan.js';
import { FiresteelError } from '../common/errors.js';
import { KB, showSize } from '../common/text.js';
import { parseMaster } from '../driver/masters.js';
import { manifestFor } from '../driver/mirror-sender.js';
import { OPTION_NAMES, variableOf } from '../driver/options.js';
import { resolveSettings } from '../driver/settings.js';
import { applyFlags, type ContextFlags, driverMemoryOf } from './context-flags.js';

const IN_IMAGE = 'local://';
/** What a Secret holds. */
const MAX_SENT_BYTES = 1000 * KB;

/** The job, then any tsconfig, and what it imports, by their paths from the folder that has them all. */
function sourcesOf(job: string, tsconfig: string | undefined): [name: string, path: string][] {
  const own = [job, ...Object.keys(importGraphOf(job, job)).map((name) => resolve(dirname(job), name))];
  const paths = [...new Set([job, tsconfig ?? job, ...own, ...own.flatMap((path) => manifestFor(path) ?? [])])];
  let root = dirname(job);
  while (paths.some((path) => relative(root, path).split(sep)[0] === '..')) root = dirname(root);
  return paths.map((path) => [relative(root, path), path]);
}

function filesAt(path: string): [name: string, path: string][] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats === undefined)
    throw new FiresteelError('BAD_INPUT', `There is no file at ${resolve(path)}. Check the path.`);
  if (!stats.isDirectory()) return [[basename(path), path]];
  const inner = readdirSync(path).flatMap((name) => filesAt(join(path, name)));
  return inner.map(([name, file]) => [join(basename(path), name), file]);
}

function portable(path: string): string {
  return path.replaceAll(sep, '/');
}

function readAll(sent: Record<string, [name: string, path: string][]>): Map<string, Buffer> {
  const files = Object.entries(sent).flatMap(([folder, list]) =>
    list.map(([name, path]) => [join(folder, name), path]),
  );
  const sizeBytes = files.reduce((sum, [, path]) => sum + statSync(path).size, 0);
  if (sizeBytes <= MAX_SENT_BYTES) return new Map(files.map(([name, path]) => [portable(name), readFileSync(path)]));
  throw new FiresteelError(
    'TOO_LARGE',
    `The job's own files and --files come to ${showSize(sizeBytes)}, and cluster mode sends up to 1 MB. ` +
      `Put the large ones in the image, and name them as in ${IN_IMAGE}/app/job.ts.`,
  );
}

export async function submitToCluster(job: string, args: string[], flags: ContextFlags): Promise<never> {
  process.env[variableOf('appName')] ||= basename(job);
  applyFlags(flags);
  const settings = resolveSettings({}, process.env);
  const master = parseMaster(settings.master);
  if (master?.kind !== 'kubernetes') {
    const remedy = 'Leave it out, to run the driver on this machine; --supervise still restarts it.';
    throw new FiresteelError(
      'BAD_OPTION',
      `--deploy-mode cluster works only on Kubernetes, not on ${settings.master}. ${remedy}`,
    );
  }
  checkClient();
  const { DriverJob, SENT_FOLDER } = await import('../cluster/kubernetes/driver-job.js');
  const isSent = (path: string): boolean => !path.startsWith(IN_IMAGE);
  const tsconfig = isSent(job) ? getTsconfig(process.env.TSX_TSCONFIG_PATH) : null;
  const sources = isSent(job) ? sourcesOf(realpathSync(job), tsconfig?.path) : [];
  const { podTemplate, files: added } = settings;
  const files = readAll({
    job: sources,
    files: added.filter(isSent).flatMap(filesAt),
    template: podTemplate === undefined ? [] : filesAt(podTemplate),
  });
  const TSX_TSCONFIG_PATH = tsconfig && portable(sources[1][0]);
  // With what it extends, which the image may not have.
  if (tsconfig) files.set(`job/${TSX_TSCONFIG_PATH}`, Buffer.from(JSON.stringify(tsconfig.config)));
  const { timeZone, locale } = Intl.DateTimeFormat().resolvedOptions();
  const surroundings = { TSX_TSCONFIG_PATH, TZ: process.env.TZ ?? timeZone, LANG: `${locale.replace('-', '_')}.UTF-8` };
  const inPod = {
    master: 'k8s',
    files: added
      .map((path) => (isSent(path) ? `${SENT_FOLDER}/files/${basename(path)}` : path.slice(IN_IMAGE.length)))
      .join(),
    podTemplate: podTemplate && `${SENT_FOLDER}/template/${basename(podTemplate)}`,
    driverHost: undefined,
  };
  const values = OPTION_NAMES.map((name) => [
    variableOf(name),
    name in inPod ? inPod[name as keyof typeof inPod] : process.env[variableOf(name)],
  ]);
  const driver = new DriverJob({
    ...settings,
    server: master.server,
    serviceAccount: flags.serviceAccount as string,
    memoryBytes: driverMemoryOf(flags),
    isSupervised: flags.supervise === true,
    files,
    job: { path: isSent(job) ? portable(sources[0][0]) : job.slice(IN_IMAGE.length), isSent: isSent(job) },
    args,
    env: Object.fromEntries([...values, ...Object.entries(surroundings)].filter(([, value]) => value)),
  });
  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const)
    process.once(signal, () => stopping.abort(128 + constants.signals[signal]));
  process.stdout.on('error', () => stopping.abort(128 + constants.signals.SIGPIPE));
  const status = (await driver.run(stopping.signal)) ?? stopping.signal.reason;
  await new Promise((flushed) => process.stdout.write('', flushed));
  process.exit(status);
}
