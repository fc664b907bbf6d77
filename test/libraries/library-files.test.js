// Matrix Market files, and where the errors of edge lists and LIBSVM files point.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Graph } from 'firesteel/graph';
import { libsvmFile } from 'firesteel/ml';
import { expect, test } from 'vitest';
import { folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const matrix = (kind, ...lines) => [`%%MatrixMarket matrix ${kind}`, '% a note', '', ...lines, ''].join('\n');
const REAL = matrix('coordinate real general', ' 5  5  3', '1 2 0.5', '% another', '3 1 -2e1', '3 3 7');

const graphOf = (contents, options, name = 'a.mtx') =>
  Graph.edgeListFile(sc, join(folder({ [name]: contents }), name), options);
const edgesOf = (graph) => graph.edges.map(({ srcId, dstId, attr }) => `${srcId}>${dstId} ${attr}`).collect();

test.each([
  ['in one piece', REAL, 1],
  ['cut inside its header', REAL, 12],
  ['from Windows', `\ufeff${REAL.replaceAll('\n', '\r\n')}`, 3],
  ['in UTF-16', Buffer.from(`\ufeff${REAL}`, 'utf16le'), 3],
  ['with a note in Latin-1', Buffer.from(REAL.replace('note', 'noté'), 'latin1'), 1],
  ['with one % and another name', REAL.slice(1), 2, 'a.txt'],
  ['compressed', gzipSync(REAL), 2, 'a.mtx.gz'],
])('a Matrix Market file %s gives its entries, and all its vertices', async (_, contents, minPartitions, name) => {
  const graph = graphOf(contents, { weighted: true, minPartitions }, name);
  expect(await edgesOf(graph)).toEqual(['1>2 0.5', '3>1 -20', '3>3 7']);
  expect((await graph.vertices.keys().collect()).sort()).toEqual([1, 2, 3, 4, 5]);
});

test.each([
  ['real symmetric', ['2 1 4', '2 2 5'], true, ['2>1 4', '1>2 4', '2>2 5']],
  ['Integer Skew-Symmetric', ['2 1 4'], true, ['2>1 4', '1>2 -4']],
  ['integer skew-symmetric', ['2 1 4'], false, ['2>1 1', '1>2 1']],
  ['pattern symmetric', ['2 1'], true, ['2>1 1', '1>2 1']],
  ['complex hermitian', ['2 1 3 4'], false, ['2>1 1', '1>2 1']],
])('a matrix that is %s has edges both ways', async (kind, lines, weighted, edges) => {
  const contents = matrix(`coordinate ${kind}`, `2 2 ${lines.length}`, ...lines);
  expect(await edgesOf(graphOf(contents, { weighted }))).toEqual(edges);
});

test('each file has its own header, and ids may be bigints', async () => {
  const dir = folder({ 'a.mtx': matrix('coordinate pattern symmetric', '3 3 1', '2 1'), 'b.txt': '7 7 2\n' });
  const graph = Graph.edgeListFile(sc, dir, { ids: 'bigint' });
  expect(await edgesOf(graph)).toEqual(['2>1 1', '1>2 1', '7>7 1']);
  expect((await graph.vertices.keys().collect()).sort()).toEqual([1n, 2n, 3n, 7n]);
});

test.each([
  [matrix('array real general', '1 1', '4'), /a\.mtx:1: .*array format/],
  [matrix('coordinate real lower', '1 1 0'), /a\.mtx:1: .*should be such as/],
  [matrix('coordinate real general', '2 3 1', '1 3 1'), /a\.mtx:4: .*not square/],
  [matrix('coordinate real general'), /a\.mtx ends before its size line/],
  [matrix('coordinate complex general', '2 2 1', '1 2 3 4'), /a\.mtx has complex values/],
  [REAL.replace('3 1 -2e1', '3 0 1'), /a\.mtx:7: .*not from 1 to 5/],
  [REAL.replace('3 3 7', '3 3'), /a\.mtx:8: .*and a value/],
  [REAL.replace('3 3 7\n', ''), /a\.mtx has 2 entries, and its size line says 3/],
  [REAL + REAL, /a\.mtx has 7 entries/],
  ['5 5 1\n1 2 1\n', /a\.mtx has no Matrix Market banner/],
])('a matrix that gives no graph is refused, %#', async (contents, message) => {
  await expect(edgesOf(graphOf(contents, { weighted: true, minPartitions: 3 }))).rejects.toThrow(message);
});

test.each(['1 x', '1,2,"1,234"', '%%MatrixMarket matrix coordinate real general'])(
  'the line %s of an edge list is named by its file and number',
  async (line) => {
    const contents = `${'1 2 3\r\n'.repeat(500)}${line}\n1 2 3\n`;
    await expect(edgesOf(graphOf(contents, { weighted: true, minPartitions: 4 }, 'b'))).rejects.toThrow(/\/b:501: /);
  },
);

test('so is a bad line of a LIBSVM file', async () => {
  const lines = `# a note\n${'1 2:3\n'.repeat(500)}1 2:x\n`;
  for (const [name, contents] of Object.entries({ b: lines, 'b.gz': gzipSync(lines) })) {
    const dir = folder({ a: '1 1:1\n', [name]: contents });
    await expect(libsvmFile(sc, dir, { minPartitions: 4 })).rejects.toThrow(`${join(dir, name)}:502: the line '1 2:x'`);
  }
});
