import { StreamingContext } from 'firesteel/streaming';
import { onTestFinished } from 'vitest';
import { folder } from './helpers.js';
import { manual } from './streams.js';

/** Reads a folder into `lines`, by batch, so that a replay replaces what its batch gave. `restart` starts a new program. */
export async function logReader(sc, dir, { isManual = true, onBatch = () => {}, ...options } = {}) {
  const [checkpointDir, batches] = [folder(), []];
  let running;
  async function restart(whileStopped = () => {}) {
    await running?.ssc.stop();
    await whileStopped();
    running = isManual
      ? manual(sc, { checkpointDir })
      : { ssc: new StreamingContext(sc, { checkpointDir, batchMs: 5 }) };
    running.ssc.textFileStream(dir, options).foreachRDD(async (rdd, batch) => {
      await onBatch(batch);
      batches[batch.id] = await rdd.collect();
    });
    await running.ssc.start();
  }
  onTestFinished(() => running.ssc.stop());
  await restart();
  return { restart, tick: (count) => running.tick(count), lines: () => batches.flat().sort() };
}
