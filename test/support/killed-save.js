// Saves over an output, and kills itself just before the given step that changes the store. With `alone`, its executor
// dies with it, and so cannot clear up.
import { Context } from 'firesteel';
import { storeOf } from '../../dist/stores/index.js';

const [out, mode, step, alone] = process.argv.slice(2);
const sc = new Context({ master: 'local[1]' });
const [executor] = await sc
  .range(1)
  .map(() => process.pid)
  .collect();
const store = await storeOf(out);
let steps = 0;
for (const name of ['rename', 'publish', 'put', 'removeFile', 'remove'].filter((method) => method in store)) {
  const original = store[name].bind(store);
  let turn = Promise.resolve();
  // One at a time, so that each step before the kill has had its effect.
  store[name] = (...args) => {
    const done = turn.then(() => {
      if (steps++ === Number(step))
        for (const pid of alone ? [executor, process.pid] : [process.pid]) process.kill(pid, 'SIGKILL');
      return original(...args);
    });
    turn = done.catch(() => {});
    return done;
  };
}
const rows = sc.parallelize(
  ['b', 'c'].map((k) => ({ k, age: 'new' })),
  2,
);
await rows.saveAsJsonlFile(out, { partitionBy: ['k'], overwrite: mode === 'whole' || mode });
