// Module hooks for a submitted job. They run on Node's loader thread, around those of tsx.
import { readFileSync } from 'node:fs';
import type { ResolveHook } from 'node:module';
import { codeOf } from '../common/errors.js';

const USER_TYPESCRIPT = /^file:(?!.*\/node_modules\/).*\.tsx?(\?|$)/;
const USES_COMMONJS = /\b(require\s*[(.]|module\.exports|exports\.\w|__dirname|__filename)/;
const AWAITS_AT_TOP = /^(?=\S)(?!.*(?:\basync\b|\/\/|\*)).*\bawait\b/m;

export const resolve: ResolveHook = async (specifier, context, next) => {
  try {
    const resolved = await next(specifier, context);
    if (!USER_TYPESCRIPT.test(resolved.url) || resolved.format?.startsWith('module')) return resolved;
    // `npm init` makes a CommonJS package, where a job could not await its actions at the top level.
    const source = readFileSync(new URL(resolved.url), 'utf8');
    return USES_COMMONJS.test(source) && !AWAITS_AT_TOP.test(source) ? resolved : { ...resolved, format: 'module' };
  } catch (error) {
    // A job outside any project gets the firesteel that is running it.
    if (specifier !== 'firesteel' || codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error;
    return { url: new URL('../index.js', import.meta.url).href, shortCircuit: true };
  }
};
