// firesteel itself, with its packages, for hosts that have only Node. `cluster/bootstrap.ts` unpacks it.
import { join, parse, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { dependenciesOf } from '../closure/program/packages.js';
import type { EngineIndex } from '../cluster/bootstrap.js';
import { OWN_ROOT } from '../common/mirror.js';
import type { MirrorEntry } from '../plan/messages.js';
import { MirrorSender } from './mirror-sender.js';

const DRIVER_ONLY = ['esbuild', 'tsx', 'commander', 'get-tsconfig', '@kubernetes/client-node'];
const UNUSED = /\.([cm]?ts|map|md)$/;

function* entries(): Generator<MirrorEntry> {
  const [sender, root] = [new MirrorSender(UNUSED), resolve(OWN_ROOT, '..')];
  yield* sender.tree(join(root, 'package.json'));
  yield* sender.tree(resolve(OWN_ROOT));
  for (const name of dependenciesOf(root)) if (!DRIVER_ONLY.includes(name)) yield* sender.packageNamed(name, root);
}

function portable(path: string): string {
  return path.slice(parse(path).root.length).replaceAll(sep, '/');
}

async function archive(): Promise<Uint8Array> {
  const sizes: Map<string, number> = new Map();
  const links: EngineIndex['links'] = [];
  const parts: Uint8Array[] = [];
  for (const entry of entries()) {
    const path = portable(entry.path);
    if (entry.type === 'mirrorLink') links.push([path, portable(entry.target)]);
    if (entry.type !== 'mirrorFile') continue;
    sizes.set(path, (sizes.get(path) ?? 0) + entry.bytes.length);
    parts.push(Buffer.from(entry.bytes));
  }
  const index: EngineIndex = { agent: portable(join(OWN_ROOT, 'cluster/agent.js')), files: [...sizes], links };
  return promisify(gzip)(Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...parts]), { level: 1 });
}

let made: Promise<Uint8Array> | undefined;

export function engineArchive(): Promise<Uint8Array> {
  made ??= archive();
  return made;
}
