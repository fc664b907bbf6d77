import { expect, test } from 'vitest';
import { storeOf } from '../../dist/stores/index.js';
import { readText, writeWhole } from '../../dist/stores/store.js';
import { startHdfs, startS3 } from '../servers/servers.js';
import { sharedContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const [s3, hdfs] = [await startS3(process.env.S3_SERVER), await startHdfs()];
Object.assign(process.env, s3.env);
const sc = sharedContext();

test('rows that were received before a failure are kept on S3, and a damaged checkpoint there is refused by name', async () => {
  const checkpointDir = `${s3.root}/received`;
  async function run(received, output) {
    const { ssc, tick } = manual(sc, { checkpointDir });
    async function* items() {
      yield* received;
    }
    ssc.iterableStream(items(), { maxRowsPerBatch: 2 }).foreachRDD(output);
    await ssc.start();
    await tick(2).finally(() => ssc.stop());
  }
  await expect(run([1, 2, 3], () => Promise.reject(new Error('the sink is down')))).rejects.toThrow('is down');
  const rows = [];
  await run([], async (rdd) => rows.push(...(await rdd.collect())));
  expect(rows).toEqual([1, 2, 3]);

  const [store, path] = [await storeOf(checkpointDir), `${checkpointDir}/checkpoint.json`];
  await writeWhole(store, path, (await readText(store, await store.stat(path))).slice(0, 100));
  await expect(run([], () => {})).rejects.toThrow(`${path} is damaged`);
});

test.each([
  ['S3', s3],
  ['HDFS', hdfs],
])('on %s, a file that is written again is continued if it is longer, and else is read again', async (_, { root }) => {
  const store = await storeOf(root);
  await store.mkdir?.(`${root}/in`);
  const { ssc, gather, tick } = manual(sc);
  const outputs = [undefined, 'continue', 'reread'].map((onReplace) =>
    gather(ssc.textFileStream(`${root}/in`, { onReplace })),
  );
  await ssc.start();
  // The two texts of the same size differ only where the ends that are compared do not reach.
  const textWith = (middle) => `${'-\n'.repeat(3000)}${middle}\n${'-\n'.repeat(3000)}`;
  for (const text of [textWith('a'), textWith('b'), `${textWith('b')}c\n`]) {
    await store.remove(`${root}/in/table`);
    await writeWhole(store, `${root}/in/table`, text);
    await tick();
  }
  expect(outputs.map((batches) => batches.flat().join('').replaceAll('-', ''))).toEqual(['abc', 'ac', 'abbc']);
});
