// Finds the HTTP addresses of the NameNodes in Hadoop's core-site.xml and hdfs-site.xml.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { XMLParser } from 'fast-xml-parser';
import { FiresteelError, messageOf } from '../common/errors.js';

/** For a `scheme://authority` in lower case, the origins of the NameNodes that may answer for it. */
export type NameNodeTable = Record<string, string[]>;

/** An XML element, as the parser gives it: its children under its tag, and its attributes under `:@`. */
type Element = Record<string, Element[] | undefined> & { ':@'?: Record<string, string>; '#text'?: string };
type Settings = Map<string, { value: string; isFinal: boolean }>;

const DEFAULT_PORTS = { rpc: 8020, http: 9870, https: 9871 };
/** Of includes within includes, and of variables within variables. */
const MAX_DEPTH = 20;
const parser: XMLParser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  removeNSPrefix: true,
  parseTagValue: false,
});

/** A property's fields may be elements or attributes. */
function fieldOf(element: Element, tag: string): string | undefined {
  return element.property?.find((child) => tag in child)?.[tag]?.[0]?.['#text'] ?? element[':@']?.[tag];
}

function readElements(elements: Element[], file: string, settings: Settings, depth: number): void {
  for (const element of elements) {
    const [name, value] = [fieldOf(element, 'name'), fieldOf(element, 'value')];
    if (element.configuration) readElements(element.configuration, file, settings, depth);
    else if (element.include) {
      const href = element[':@']?.href ?? '';
      const included = href.startsWith('file:') ? fileURLToPath(href) : resolve(dirname(file), href);
      const fallback = element.include.find((child) => child.fallback)?.fallback;
      if (fallback !== undefined && !existsSync(included)) readElements(fallback, file, settings, depth);
      else readFile(included, settings, depth + 1);
    } else if (element.property && name && value && !settings.get(name)?.isFinal)
      settings.set(name, { value, isFinal: fieldOf(element, 'final') === 'true' });
  }
}

function readFile(file: string, settings: Settings, depth: number): void {
  try {
    if (depth > MAX_DEPTH) throw new Error('it includes itself');
    readElements(parser.parse(readFileSync(file, 'utf8'), true), file, settings, depth);
  } catch (error) {
    if (error instanceof FiresteelError) throw error;
    const remedy = 'Mend it, or set HADOOP_CONF_DIR to another folder.';
    throw new FiresteelError('BAD_OPTION', `Cannot read Hadoop's settings in ${file} (${messageOf(error)}). ${remedy}`);
  }
}

/** A value may name another setting, or `env.NAME` with or without a default. */
function settingOf(settings: Settings, key: string, depth = 0): string | undefined {
  return settings.get(key)?.value.replace(/\$\{([^}$\s]+)\}/g, (whole, name: string) => {
    const [, variable, fallback] = /^env\.(\w+)(?::?-(.*))?$/.exec(name) ?? [];
    if (variable !== undefined) return process.env[variable] || (fallback ?? whole);
    return (depth < MAX_DEPTH ? settingOf(settings, name, depth + 1) : undefined) ?? whole;
  });
}

function hostAndPort(address: string, defaultPort: number): [host: string, port: string] {
  const [, host, port = `${defaultPort}`] = /^(?:\w+:\/\/)?(.*?)(?::(\d+))?\/*$/s.exec(address.toLowerCase()) ?? [];
  return [host, port];
}

type NameNode = Record<'rpc' | 'http' | 'https', string>;

/** `suffix` ends the keys that hold its addresses. */
function nameNodeOf(settings: Settings, suffix: string, defaultRpc = ''): NameNode | undefined {
  const addressOf = (kind: keyof NameNode): string | undefined =>
    settingOf(settings, `dfs.namenode.${kind}-address${suffix}`);
  const [rpcHost, rpcPort] = hostAndPort(addressOf('rpc') ?? defaultRpc, DEFAULT_PORTS.rpc);
  const webAddress = (kind: 'http' | 'https'): string => {
    const [host, port] = hostAndPort(addressOf(kind) ?? '', DEFAULT_PORTS[kind]);
    // A NameNode that listens on every address is reached at the host of its RPC address.
    return `${['', '0.0.0.0', '[::]'].includes(host) ? rpcHost : host}:${port}`;
  };
  const node = { rpc: `${rpcHost}:${rpcPort}`, http: webAddress('http'), https: webAddress('https') };
  return node.http.startsWith(':') ? undefined : node;
}

/** A folder without the two files has no NameNodes. */
export function readNameNodes(folder: string): NameNodeTable {
  const settings: Settings = new Map();
  for (const name of ['core-site.xml', 'hdfs-site.xml'])
    if (existsSync(join(folder, name))) readFile(join(folder, name), settings, 0);
  const listOf = (key: string): string[] => settingOf(settings, key)?.match(/[^,\s]+/g) ?? [];
  const protocol = settingOf(settings, 'dfs.http.policy')?.toUpperCase() === 'HTTPS_ONLY' ? 'https' : 'http';
  const table: NameNodeTable = {};
  const add = (name: string, nodes: NameNode[], schemes = ['hdfs', 'webhdfs', 'swebhdfs']): void => {
    for (const scheme of nodes.length > 0 ? schemes : []) {
      const kind = scheme === 'hdfs' ? protocol : scheme === 'webhdfs' ? 'http' : 'https';
      table[`${scheme}://${name.toLowerCase()}`] ??= nodes.map((node) => `${kind}://${node[kind]}`);
    }
  };
  /** Any address of one NameNode leads to the others of its nameservice too. */
  const addAddresses = (nodes: NameNode[]): void => {
    for (const node of nodes) {
      const ownFirst = [node, ...nodes.filter((other) => other !== node)];
      add(node.rpc, ownFirst, ['hdfs']);
      add(node.rpc.replace(new RegExp(`:${DEFAULT_PORTS.rpc}$`), ''), ownFirst, ['hdfs']);
      add(node.http, ownFirst, ['webhdfs']);
      add(node.https, ownFirst, ['swebhdfs']);
    }
  };
  for (const service of listOf('dfs.nameservices')) {
    const ids = listOf(`dfs.ha.namenodes.${service}`);
    const suffixes = ids.length > 0 ? ids.map((id) => `.${service}.${id}`) : [`.${service}`];
    const nodes = suffixes.flatMap((suffix) => nameNodeOf(settings, suffix) ?? []);
    add(service, nodes);
    addAddresses(nodes);
  }
  const defaultFs = settingOf(settings, 'fs.defaultFS') ?? settingOf(settings, 'fs.default.name') ?? '';
  const name = /^hdfs:\/\/([^/]+)/i.exec(defaultFs)?.[1].toLowerCase();
  const single = table[`hdfs://${name}`] === undefined ? nameNodeOf(settings, '', name) : undefined;
  if (single !== undefined) {
    addAddresses([single]);
    add(name ?? single.rpc, [single], ['hdfs']);
  }
  if (table[`hdfs://${name}`] !== undefined) table['hdfs://'] = table[`hdfs://${name}`];
  return table;
}
