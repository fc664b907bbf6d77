// The scripts that V8 has loaded: their addresses, text and source maps.
import type { Debugger } from 'node:inspector';
import { setTimeout } from 'node:timers';
import { fileURLToPath } from 'node:url';
import { OWN_ROOT } from '../common/mirror.js';
import { post, session } from './inspector.js';

export interface Script {
  id: string;
  url: string;
  /** The file, where the script has one. */
  path: string;
  isModule: boolean;
  isInMainContext: boolean;
  contextId: number;
  startLine: number;
  startColumn: number;
  sourceMapUrl: string;
  source?: string;
  lineStarts?: number[];
}

const PACKAGE_ROOT = /^.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+[\\/]/;

const byId: Map<string, Script> = new Map();
const byUrl: Map<string, Script> = new Map();
const unread: Script[] = [];

export function pathOf(url: string): string {
  // tsx runs a CommonJS file that an ES module imports from a data URL, which ends with the file's path.
  if (url.startsWith('data:')) return decodeURIComponent(/\?filePath=([^?&]*)$/.exec(url)?.[1] ?? 'data').split('?')[0];
  return url.startsWith('file://') ? fileURLToPath(url) : url;
}

/** The folder of the installed package that holds `path`, if one does. */
export function packageRootOf(path: string): string | undefined {
  if (!path.startsWith(OWN_ROOT)) return PACKAGE_ROOT.exec(path)?.[0];
  // These libraries use the RDD API as a program does, and their closures travel as a program's do.
  return /^(graph|ml|mapreduce)[\\/]/.test(path.slice(OWN_ROOT.length)) ? undefined : OWN_ROOT;
}

export function isNodeInternal(script: Script): boolean {
  return script.url.startsWith('node:');
}

/** Enabling the debugger lists every script, which takes 20 ms or more, so it stays on for a run of captures. */
const DEBUGGER_LINGER_MS = 500;
let disabling: NodeJS.Timeout | undefined;

function note({ params }: { params: Debugger.ScriptParsedEventDataType }): void {
  if (byId.has(params.scriptId)) return;
  const script: Script = {
    id: params.scriptId,
    url: params.url,
    path: pathOf(params.url),
    isModule: params.isModule === true,
    isInMainContext: (params.executionContextAuxData as { isDefault?: boolean } | undefined)?.isDefault === true,
    contextId: params.executionContextId,
    startLine: params.startLine,
    startColumn: params.startColumn,
    sourceMapUrl: params.sourceMapURL ?? '',
  };
  byId.set(script.id, script);
  if (script.url === '') return;
  if (Number(script.id) > Number(byUrl.get(script.url)?.id ?? -1))
    byUrl.set(script.url, script).set(script.path, script);
  if (!isNodeInternal(script) && packageRootOf(script.path) === undefined) unread.push(script);
}

/** Turns the debugger on, and brings the list of scripts up to date. It pauses nowhere unless it is asked to. */
export function enableDebugger(): void {
  if (disabling === undefined) {
    session().on('Debugger.scriptParsed', note);
    post('Debugger.enable');
    post('Debugger.setSkipAllPauses', { skip: true });
    disabling = setTimeout(() => {
      session().off('Debugger.scriptParsed', note);
      post('Debugger.disable');
      disabling = undefined;
    }, DEBUGGER_LINGER_MS).unref();
  }
  // The text of a user's script is taken at once, since V8 may collect a script that has finished.
  for (const script of unread.splice(0)) read(script);
}

function read(script: Script): void {
  try {
    const reply = post<Debugger.GetScriptSourceReturnType>('Debugger.getScriptSource', { scriptId: script.id });
    // An inline source map is most of the text, and would slow every search of it.
    script.source = reply.scriptSource.replace(/\/\/# sourceMappingURL=data:[\w/;=,+-]*(?=[\s}]*$)/, '');
  } catch {
    // It has been collected already, so none of its functions can be captured.
  }
}

export function scriptById(id: string): Script | undefined {
  if (!byId.has(id)) enableDebugger();
  return byId.get(id);
}

const unknownUrls: Set<string> = new Set();

export function scriptByUrl(url: string): Script | undefined {
  if (!byUrl.has(url) && !unknownUrls.has(url)) {
    enableDebugger();
    unknownUrls.add(url);
  }
  return byUrl.get(url);
}

/** Goes up when more scripts have been listed. */
export function scriptCount(): number {
  return byUrl.size;
}

/** The latest script of each address, in the order that they were loaded. */
export function allScripts(): Script[] {
  enableDebugger();
  return [...new Set(byUrl.values())].sort((a, b) => Number(a.id) - Number(b.id));
}

export function textOf(script: Script): string {
  if (script.source === undefined) {
    enableDebugger();
    read(script);
  }
  return script.source ?? '';
}

function lineStartsOf(script: Script): number[] {
  script.lineStarts ??= [0, ...Array.from(textOf(script).matchAll(/\r\n|[\n\r\u2028\u2029]/g), endOfMatch)];
  return script.lineStarts;
}

function endOfMatch(match: RegExpExecArray): number {
  return match.index + match[0].length;
}

/** The index in the script's text of a position, whose line and column count from zero. */
export function offsetOf(script: Script, line: number, column: number): number {
  const index = line - script.startLine;
  return lineStartsOf(script)[index] + column - (index === 0 ? script.startColumn : 0);
}

export function positionOf(script: Script, offset: number): { line: number; column: number } {
  const starts = lineStartsOf(script);
  let index = 0;
  for (let end = starts.length; end - index > 1; ) {
    const middle = (index + end) >> 1;
    if (starts[middle] <= offset) index = middle;
    else end = middle;
  }
  return { line: index + script.startLine, column: offset - starts[index] + (index === 0 ? script.startColumn : 0) };
}
