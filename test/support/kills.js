import { expect } from 'vitest';
import { folder, node, ownContext, ROOT } from './helpers.js';

/** Kills a driver at one step of its commit after another, until it has none left. `list` gives all that is in a folder. */
export async function killAtEachStep(dir, mode, list) {
  const [sc, out, scratch] = [ownContext(), `${dir}/out`, folder()];
  const old = sc.parallelize(
    ['a', 'b'].map((k) => ({ k, age: 'old' })),
    2,
  );
  const outcomes = ['a old,b old', `${mode === 'whole' ? '' : 'a old,'}b new,c new`];
  const debris = async () => (await list(dir)).filter((path) => path.includes('firesteel-'));
  const seen = new Set();
  for (let step = 0, isKilled = true; isKilled; step++) {
    // In turn, the executor is left to clear up, and the next use is.
    for (const alone of [[], ['alone']]) {
      await old.saveAsJsonlFile(out, { partitionBy: ['k'], overwrite: true });
      expect(await debris()).toEqual([]);
      const { signal, stderr } = await node(ROOT, ['test/support/killed-save.js', out, mode, step, ...alone], {
        FIRESTEEL_LOCAL_DIR: scratch,
      });
      isKilled = signal === 'SIGKILL';
      expect(stderr).toBe('');
      if (alone.length === 0) expect(await debris()).toEqual([]);
      const rows = `${await sc
        .jsonlFile(step % 2 === 0 ? out : dir)
        .map(({ k, age }) => `${k} ${age}`)
        .collect()}`;
      expect(outcomes, `step ${step}`).toContain(rows);
      if (isKilled) seen.add(rows);
    }
  }
  expect([...seen]).toEqual(outcomes);
}
