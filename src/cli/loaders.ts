// Teaches Node to load the user's files, for `firesteel submit` and `firesteel shell`.
import { Module, register } from 'node:module';
import { resolveSync, type SyncResolveHook } from './hooks.js';

type RegisterHooks = (hooks: { resolve: SyncResolveHook }) => void;

/**
 * The releases from which tsx uses `registerHooks`, which had faults before. Our hooks must be of the same kind
 * as those of tsx, since Node runs all hooks of one kind before any of the other.
 */
const FIRST_WITH_SYNC_HOOKS: Record<string, string> = { 22: '22.22.3', 24: '24.11.1', 25: '25.1.0' };

function hasSoundSyncHooks(version: string): boolean {
  const first = FIRST_WITH_SYNC_HOOKS[Number.parseInt(version, 10)] ?? '26.0.0';
  return version.localeCompare(first, 'en', { numeric: true }) >= 0;
}

/** Registers the hooks of `hooks.ts`. Node 26 warns of `register`, and Node 20 has nothing else. */
export function registerModuleHooks(): void {
  const { registerHooks } = Module as { registerHooks?: RegisterHooks };
  if (registerHooks && hasSoundSyncHooks(process.versions.node)) registerHooks({ resolve: resolveSync });
  else register('./hooks.js', import.meta.url);
}

/** The same, and lets `import` and `require` load TypeScript, with the path aliases of the nearest tsconfig.json. */
export async function registerTypeScript(): Promise<void> {
  registerModuleHooks();
  process.setSourceMapsEnabled(true);
  (await import('tsx/cjs/api')).register();
  (await import('tsx/esm/api')).register();
}
