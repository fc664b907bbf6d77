// Module hooks for the user's code. They are registered before those of tsx, which then keeps the format that they give.
// Node has two kinds of hook, so the same rules are given twice: `resolve` for `register`, and `resolveSync` for `registerHooks`.

import type { ResolveFnOutput, ResolveHook, ResolveHookContext } from 'node:module';
import { fileURLToPath } from 'node:url';
import { codeOf } from '../common/errors.js';
import { mayBeCommonJs } from './module-format.js';

export type SyncResolveHook = (
  specifier: string,
  context: ResolveHookContext,
  next: (specifier: string, context: ResolveHookContext) => ResolveFnOutput,
) => ResolveFnOutput;

const USER_TYPESCRIPT = /^file:(?!.*\/node_modules\/).*\.tsx?(\?|$)/;

/** Makes the user's TypeScript an ES module, unless it is written as CommonJS. */
function withFormat(resolved: ResolveFnOutput): ResolveFnOutput {
  if (!USER_TYPESCRIPT.test(resolved.url) || resolved.format?.startsWith('module')) return resolved;
  return mayBeCommonJs(fileURLToPath(resolved.url)) ? resolved : { ...resolved, format: 'module' };
}

/** Code outside any project gets the firesteel that is running it. */
function isMissingFiresteel(specifier: string, error: unknown): boolean {
  return /^firesteel(\/|$)/.test(specifier) && codeOf(error) === 'ERR_MODULE_NOT_FOUND';
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  try {
    return withFormat(await next(specifier, context));
  } catch (error) {
    if (!isMissingFiresteel(specifier, error)) throw error;
    return next(specifier, { ...context, parentURL: import.meta.url });
  }
};

export const resolveSync: SyncResolveHook = (specifier, context, next) => {
  // This kind of hook also sees `require`, for which tsx compiles to CommonJS.
  if (![...context.conditions].includes('import')) return next(specifier, context);
  try {
    return withFormat(next(specifier, context));
  } catch (error) {
    if (!isMissingFiresteel(specifier, error)) throw error;
    return next(specifier, { ...context, parentURL: import.meta.url });
  }
};
