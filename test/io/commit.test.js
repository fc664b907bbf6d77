import { mkdirSync, readdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ownedName } from '../../dist/common/owner.js';
import { openDestination } from '../../dist/io/destination.js';
import { local } from '../../dist/stores/local.js';
import { areaOf } from '../../dist/stores/staging-area.js';
import { foldNamesUnder } from '../support/folding-disk.js';
import { folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const saveRows = (out, rows, overwrite = 'partitions') =>
  sc.parallelize(rows, 2).saveAsJsonlFile(out, { partitionBy: Object.keys(rows[0]).slice(1), overwrite });
const rowsIn = async (out) => (await sc.jsonlFile(out).collect()).sort((a, b) => a.id - b.id);

test('a save and a read list neither their siblings nor the other partitions of their table', async () => {
  const dir = folder();
  const [out, table] = [join(dir, 'out'), join(dir, 'table')];
  await saveRows(table, [
    { id: 1, day: 1 },
    { id: 2, day: 2 },
  ]);
  const list = vi.spyOn(local, 'list');
  onTestFinished(() => list.mockRestore());
  for (const overwrite of [false, true]) await sc.range(1).saveAsTextFile(out, { overwrite });
  await sc.range(1).saveAsTextFile(join(dir, 'one'), { singleFile: true });
  await saveRows(table, [{ id: 3, day: 2 }]);
  expect([
    await sc.textFile([out, `${out}/part-*`, join(dir, 'one')]).count(),
    await rowsIn(join(table, 'day=2')),
  ]).toEqual([3, [{ id: 3 }]]);
  const isCostly = (path) => path === dir || path === table || /(old|merging)\/table$|day=1/.test(path);
  expect(list.mock.calls.map(([path]) => path).filter(isCostly)).toEqual([]);
  expect(readdirSync(dir)).toEqual(['one', 'out', 'table']);
});

test('a job may read some partitions and replace others, but none that it reads, by any name', async () => {
  const dir = folder();
  const out = join(dir, 'out');
  await saveRows(
    out,
    [1, 2].map((day) => ({ id: day, day, city: 'a' })),
  );
  symlinkSync(join(out, 'day=1'), join(dir, 'link'));
  const copy = (from, ...places) =>
    sc
      .jsonlFile(join(dir, from))
      .flatMap(() => places.map(([day, city]) => ({ id: 10 + day, day, city })))
      .saveAsJsonlFile(out, { partitionBy: ['day', 'city'], overwrite: 'partitions' });
  await copy('out/day=1', [2, 'a'], [1, 'b']);
  for (const from of ['out/day=1', 'out', 'link', 'out/*/city=a/*'])
    await expect(copy(from, [3, 'a'], [1, 'a']), from).rejects.toThrow(
      /would destroy .*city=a.*, which this job reads/,
    );
  expect([(await rowsIn(out)).map(({ id }) => id), readdirSync(dir)]).toEqual([
    [1, 11, 12],
    ['link', 'out'],
  ]);
});

test('a task waits for a commit that has its table away', async () => {
  const out = join(folder({ 'out/day=1/a': 'plain', 'out/day=1/b.gz': gzipSync('inflated') }), 'out');
  const lines = sc.textFile(join(out, 'day=1'), 2);
  await lines.count();
  renameSync(out, areaOf(out));
  setTimeout(() => renameSync(areaOf(out), out), 200);
  expect(await lines.collect()).toEqual(['plain', 'inflated']);
});

test('a read of the parent finds an output that a commit takes away between two listings', async () => {
  const dir = folder({ 'out/a': 'row' });
  const [out, { list }] = [join(dir, 'out'), local];
  const staging = join(areaOf(out), `.${ownedName()}`);
  for (const step of ['new/out', 'old']) mkdirSync(join(staging, step), { recursive: true });
  let listings = 0;
  const spy = vi.spyOn(local, 'list').mockImplementation((path, isWanted) => {
    if (path === dir && ++listings === 3) {
      renameSync(out, join(staging, 'old/out'));
      setTimeout(() => renameSync(join(staging, 'old/out'), out), 30);
    }
    return list(path, isWanted);
  });
  onTestFinished(() => spy.mockRestore());
  expect([await sc.textFile(dir).collect(), listings > 3]).toEqual([['row'], true]);
});

describe('values that differ only in case or in how an accent is encoded', () => {
  const pairs = [
    ['Oslo', 'OSLO'],
    ['Malm\u00f6', 'Malmo\u0308'],
  ];

  test.each(pairs)('are refused where the disk would merge their folders: %s', async (first, second) => {
    const dir = folder();
    const out = join(dir, 'out');
    foldNamesUnder(dir);
    const rows = [
      { id: 1, city: first, day: 1 },
      { id: 2, city: second, day: 2 },
    ];
    const refusal = /takes the folder 'city=.*' for 'city=.*Map the values to one spelling/;
    await expect(saveRows(out, rows, false)).rejects.toThrow(refusal);
    expect(readdirSync(dir)).toEqual([]);
    for (let i = 0; i < 2; i++) await saveRows(out, [rows[0]]);
    for (const day of [1, 2]) await expect(saveRows(out, [{ ...rows[1], day }])).rejects.toThrow(refusal);
    expect([await rowsIn(out), readdirSync(dir)]).toEqual([[rows[0]], ['out']]);
  });

  test.runIf(process.platform === 'linux')('each keep their folder where the disk tells them apart', async () => {
    const out = join(folder(), 'out');
    const rows = pairs.flat().map((city, id) => ({ id, city }));
    for (const some of [rows.slice(0, 3), rows.slice(1)]) await saveRows(out, some);
    expect(await rowsIn(out)).toEqual(rows);
  });

  test("do not hide that a destination is the job's input", async () => {
    const dir = folder({ 'Data/a': 'precious', 't/day=a/x': '{}' });
    foldNamesUnder(dir);
    const [{ output }, parts] = [
      await openDestination(
        { destination: join(dir, 't'), overwrite: 'partitions' },
        ['day'],
        [join(dir, 't/DAY=A/x')],
      ),
      [{ name: 'day=a/part-00000' }],
    ];
    await expect(output.commit(parts, {})).rejects.toThrow('which this job reads');
    await expect(sc.textFile(join(dir, 'Data')).saveAsTextFile(join(dir, 'data'), { overwrite: true })).rejects.toThrow(
      'which this job reads',
    );
  });
});
