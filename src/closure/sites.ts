// Places in the user's code, mapped back through source maps to the file and line that they wrote.
import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { basename, isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { OWN_ROOT } from '../common/mirror.js';
import { noteStack } from './program/progress.js';
import { pathOf, type Script, scriptByUrl } from './scripts.js';

/** A position as a stack trace gives it: the line and column count from one. */
export interface Site {
  url: string;
  line: number;
  column: number;
}

export function stackFrames(limit: number): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = limit;
    return new Error().stack as unknown as NodeJS.CallSite[];
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

const MAX_FRAMES = 32;
const OWN_URL = pathToFileURL(OWN_ROOT).href;

function urlOf(frame: NodeJS.CallSite | undefined): string {
  return frame?.getFileName() ?? frame?.getScriptNameOrSourceURL() ?? '';
}

/** Where the user's code called into firesteel. It also notes how far the program has got. */
export function callSite(): Site {
  const frames = stackFrames(MAX_FRAMES).filter((candidate) => {
    const url = urlOf(candidate);
    return url !== '' && !url.startsWith('node:') && !url.startsWith(OWN_URL) && !url.startsWith(OWN_ROOT);
  });
  noteStack(frames.map((frame) => ({ url: urlOf(frame), offset: frame.getPosition() })));
  const [frame] = frames;
  return { url: urlOf(frame), line: frame?.getLineNumber() ?? 0, column: frame?.getColumnNumber() ?? 0 };
}

const maps: WeakMap<Script, { map: SourceMap; base: URL } | undefined> = new WeakMap();

function loadMap(script: Script): { map: SourceMap; base: URL } | undefined {
  if (script.sourceMapUrl === '' || !isAbsolute(script.path)) return undefined;
  try {
    const own = pathToFileURL(script.path);
    const url = new URL(script.sourceMapUrl, own);
    const inline = url.protocol === 'data:';
    const json = inline ? Buffer.from(url.href.slice(url.href.indexOf(',') + 1), 'base64') : readFileSync(url);
    return { map: new SourceMap(JSON.parse(json.toString())), base: inline ? own : url };
  } catch {
    // A missing or broken map leaves the positions of the compiled file, which are still true.
    return undefined;
  }
}

export function originalSite(site: Site): Site {
  const script = site.url === '' ? undefined : scriptByUrl(site.url);
  if (script !== undefined && !maps.has(script)) maps.set(script, loadMap(script));
  const loaded = script && maps.get(script);
  const entry = loaded?.map.findEntry(site.line - 1, site.column - 1);
  if (loaded === undefined || entry === undefined || !('originalSource' in entry)) {
    return { ...site, url: pathOf(site.url) };
  }
  const source = entry.originalSource;
  return {
    url: isAbsolute(source) ? source : pathOf(new URL(source, loaded.base).href),
    line: entry.originalLine + 1,
    column: entry.originalColumn + 1,
  };
}

/** `job.ts:14`. */
export function showSite(site: Site): string {
  const { url, line } = originalSite(site);
  return url === '' ? 'an unknown place' : `${basename(url)}:${line}`;
}

const FRAME = /^(\s+at (?:async )?(?:.*? \()?)(.+):(\d+):(\d+)(\)?)$/;

/** A worker's stack trace as the user should see it: their own positions, without the engine's frames. */
export function originalStack(stack: string): string {
  const lines = stack.split('\n').flatMap((text) => {
    const [, before, url, line, column, after] = FRAME.exec(text) ?? [];
    if (url === undefined) return /^\s+at .*<anonymous>\)?$/.test(text) ? [] : [text];
    if (url.startsWith('firesteel:') || pathOf(url).startsWith(OWN_ROOT) || url.includes('piscina')) return [];
    if (url.startsWith('node:')) return url === 'node:internal/process/task_queues' ? [] : [text];
    const site = originalSite({ url, line: Number(line), column: Number(column) });
    return [`${before}${site.url}:${site.line}:${site.column}${after}`];
  });
  return lines.join('\n');
}
