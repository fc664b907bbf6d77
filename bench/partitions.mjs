// Times one job with the default number of partitions and with others, on a kilobyte and on ten gigabytes.
import { linkSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Context } from 'firesteel';

async function time(sc, folder, partitions, runs) {
  const lines = sc.textFile(folder, partitions);
  let [best, answer] = [Infinity, 0];
  for (let run = 0; run < runs; run++) {
    const began = performance.now();
    const counts = lines.map((line) => [line.slice(0, 3), 1]).reduceByKey((a, b) => a + b);
    answer = await counts.values().max();
    best = Math.min(best, performance.now() - began);
  }
  return { partitions: await lines.getNumPartitions(), milliseconds: best, answers: [answer] };
}

/** Gives each input's name and its results, of which the first is the default's. The large one is links to one file. */
export async function* measurePartitions(inputs, scale) {
  const folder = mkdtempSync(join(inputs, 'links-'));
  const sc = new Context({ master: 'local[2]' });
  const timeAll = async (runs) => {
    const results = [];
    for (const partitions of [undefined, 500, 5000]) results.push(await time(sc, folder, partitions, runs));
    return results;
  };
  try {
    writeFileSync(join(folder, 'small'), 'some text\n'.repeat(100));
    yield ['1 KB', await timeAll(10)];
    const file = join(inputs, 'sort.txt');
    for (let i = 0; i * statSync(file).size < 1e10 * scale; i++) linkSync(file, join(folder, `copy-${i}`));
    yield [`${10 * scale} GB`, await timeAll(1)];
  } finally {
    await sc.stop();
    rmSync(folder, { recursive: true });
  }
}
