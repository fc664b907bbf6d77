import { join } from 'node:path';
import fc from 'fast-check';
import { Graph } from 'firesteel/graph';
import { expect, test } from 'vitest';
import { add, folder, ownContext, record, SEEDED, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const graphOf = (pairs, partitions = 3, on = sc) => Graph.fromEdgeTuples(on.parallelize(pairs, partitions), 0);
const valuesOf = async (graph) => new Map(await (await graph).vertices.collect());
const sorted = async (rdd) => (await rdd.collect()).map((row) => JSON.stringify(row)).sort();

/** Each algorithm in the plainest way. */
function references(pairs, landmark) {
  const ids = [...new Set(pairs.flat())];
  const each = (f) => new Map(ids.map((id) => [id, f(id)]));
  const [near, out] = [each(() => new Set()), each(() => 0)];
  for (const [a, b] of pairs) {
    if (a !== b) near.get(b).add(near.get(a).add(b) && a);
    out.set(a, out.get(a) + 1);
  }
  const [components, hops] = [each((id) => id), new Map([[landmark, 0]])];
  for (const low of ids.toSorted((a, b) => (a < b ? -1 : 1))) {
    const reached = new Set(components.get(low) === low ? [low] : []);
    for (const id of reached) for (const other of components.set(id, low) && near.get(id)) reached.add(other);
  }
  const into = each(() => []);
  for (const [a, b] of pairs) into.get(b).push(a);
  for (const [id, count] of hops) for (const from of into.get(id)) if (!hops.has(from)) hops.set(from, count + 1);
  let ranks = each(() => 1);
  for (let round = 0; round < 120; round++) {
    const dangling = ids.reduce((sum, id) => sum + (out.get(id) === 0 ? ranks.get(id) : 0), 0) / ids.length;
    ranks = each(
      (id) => 0.15 + 0.85 * into.get(id).reduce((sum, from) => sum + ranks.get(from) / out.get(from), dangling),
    );
  }
  const closed = (own) => own.flatMap((a) => own.filter((b) => near.get(a).has(b))).length / 2;
  const paths = each((id) => new Map(hops.has(id) ? [[landmark, hops.get(id)]] : []));
  return { components, paths, ranks, triangles: each((id) => closed([...near.get(id)])) };
}

async function expectLikeReferences(graph, pairs) {
  const wanted = references(pairs, pairs[0][1]);
  const running = [
    graph.connectedComponents(),
    graph.shortestPaths([pairs[0][1]]),
    graph.triangleCount(),
    graph.pageRank(1e-5),
  ];
  const [components, paths, triangles, ranks] = await Promise.all(running.map(valuesOf));
  const differing = (own, other) =>
    [...other].filter(([id, value]) => `${[own.get(id)].flatMap(entries)}` !== `${[value].flatMap(entries)}`);
  const entries = (value) => (value instanceof Map ? [...value] : value);
  expect([components, paths, triangles, ranks].map(({ size }) => size)).toEqual(Array(4).fill(wanted.ranks.size));
  expect([
    differing(components, wanted.components),
    differing(paths, wanted.paths),
    differing(triangles, wanted.triangles),
  ]).toEqual([[], [], []]);
  expect([...wanted.ranks].filter(([id, rank]) => !(Math.abs(ranks.get(id) / rank - 1) < 1e-3))).toEqual([]);
}

test('on random graphs, with loops, repeats and any type of id, the algorithms agree with plain ones', async () => {
  const names = fc.constantFrom(
    (n) => n - 3.5,
    (n) => `é${n}`,
    (n) => 2n ** 63n - BigInt(n),
  );
  const pairs = fc.array(fc.tuple(fc.nat(14), fc.nat(14)), { minLength: 1, maxLength: 30, size: 'max' });
  const check = (name, numbered) => {
    const named = numbered.map((pair) => pair.map(name));
    return expectLikeReferences(graphOf(named), named);
  };
  await fc.assert(fc.asyncProperty(names, pairs, check), { ...SEEDED, numRuns: 8 });
});

test('so they do on a graph of several blocks, when an executor is killed on the way', async () => {
  const cluster = ownContext({ master: 'local-cluster[2,1,512]' });
  const pairs = fc.sample(fc.noBias(fc.tuple(fc.nat(11_000), fc.nat(11_000))), { ...SEEDED, numRuns: 22_000 });
  const pid = await cluster
    .parallelize([0])
    .map(() => process.pid)
    .first();
  let jobs = 0;
  cluster.on('jobEnd', () => ++jobs === 55 && process.kill(pid, 'SIGKILL'));
  await expectLikeReferences(graphOf(pairs, 3, cluster), pairs);
  expect(jobs).toBeGreaterThan(55);
});

test('operators', async () => {
  const edges = sc
    .parallelize([
      ['a', 'b', 1],
      ['b', 'c', 2],
      ['a', 'c', 7],
    ])
    .map(([srcId, dstId, attr]) => ({ srcId, dstId, attr }));
  const graph = Graph.from(
    sc.parallelize([
      ['a', 10],
      ['b', 20],
      ['lone', 5],
    ]),
    edges,
    0,
  );
  const triplets = (own) =>
    sorted(own.triplets.map((t) => `${t.srcId}${t.srcAttr} ${t.attr} ${t.dstId}${t.dstAttr}`)).then((all) =>
      all.map(JSON.parse),
    );
  const changed = graph
    .mapVertices((_, n) => n + 1)
    .mapEdges(({ attr }) => -attr)
    .reverse();
  expect(await triplets(changed)).toEqual(['b21 -1 a11', 'c1 -2 b21', 'c1 -7 a11']);
  expect(
    await triplets(
      graph
        .subgraph(
          ({ attr }) => attr > 1,
          (id) => id !== 'b',
        )
        .mapTriplets(({ srcAttr }) => srcAttr),
    ),
  ).toEqual(['a10 10 c0']);
  const degrees = await Promise.all([graph.degrees, graph.inDegrees, graph.outDegrees].map((rdd) => rdd.collect()));
  expect(degrees.map(Object.fromEntries)).toEqual([
    { a: 2, b: 2, c: 2 },
    { b: 1, c: 2 },
    { a: 2, b: 1 },
  ]);
  const sums = graph.aggregateMessages((edge) => [edge.sendToDst(edge.srcAttr), edge.sendToSrc(edge.attr)], add);
  const objectOf = async (own) => Object.fromEntries(await valuesOf(own));
  expect(await objectOf(graph.joinVertices(sums, (_, __, sum) => sum))).toEqual({ a: 8, b: 12, c: 30, lone: 5 });
  expect(await objectOf(graph.outerJoinVertices(graph.inDegrees, (_, __, n) => n ?? 0))).toEqual({
    a: 0,
    b: 1,
    c: 2,
    lone: 0,
  });
  expect((await objectOf(graph.shortestPaths(['c'], { weight: (attr) => attr }))).a).toEqual(new Map([['c', 3]]));
  const { a, b } = await objectOf(graph.shortestPaths(['lone', 'c', 'a', 'b']));
  expect([a, b].map(Object.fromEntries)).toEqual([
    { a: 0, b: 1, c: 1 },
    { b: 0, c: 1 },
  ]);
  expect(await objectOf(graph.connectedComponents())).toEqual({ a: 'a', b: 'a', c: 'a', lone: 'lone' });
  const empty = graphOf([]);
  for (const result of [empty.pageRank(), empty.connectedComponents(), empty.triangleCount()])
    expect(await objectOf(result)).toEqual({});
});

test('a long chain is one component, in whatever order its edges come', async () => {
  const links = Array.from({ length: 1999 }, (_, i) => (i * 7919) % 1999).map((n) => [n + 1, n]);
  expect([...(await valuesOf(graphOf(links, 8).connectedComponents())).values()]).toEqual(Array(2000).fill(0));
});

test('pregel runs only what is active, and a long run keeps its lineage and caches small', async () => {
  const own = ownContext();
  const [received, sent, stages] = [own.accumulator(0), own.accumulator(0), record(own, 'stageStart')];
  const chain = graphOf(
    Array.from({ length: 100 }, (_, i) => [i, i + 1]),
    2,
    own,
  ).mapVertices((id) => (id === 0 ? 0 : Infinity));
  const receive = (_, hops, offered) => Math.min(hops, offered, received.add(1) ?? Infinity);
  const send = ({ srcAttr, dstAttr, dstId }) => sent.add(1) ?? (srcAttr + 1 < dstAttr ? [[dstId, srcAttr + 1]] : []);
  const result = await chain.pregel(Infinity, receive, send, Math.min, { activeDirection: 'out' });
  expect([...(await valuesOf(result))].filter(([id, hops]) => id !== hops)).toEqual([]);
  expect([received.value, sent.value]).toEqual([101 + 100, 100 + 99]);
  expect(stages.length).toBeLessThan(7 * 100);
  expect((await result.vertices.toDebugString()).split('\n').length).toBeLessThan(3);
  const stopped = await valuesOf(chain.pregel(Infinity, receive, send, Math.min, { maxIterations: 2 }));
  expect([stopped.get(2), stopped.get(3)]).toEqual([2, Infinity]);
});

test('functions may change what they are given, even a value that several edges share', async () => {
  const star = graphOf([
    [0, 1],
    [0, 2],
    [3, 1],
  ]).mapVertices((id) => [id]);
  const join = (a, b) => a.push(...b) >= 0 && a;
  const result = await star.pregel(
    [],
    (_, own, got) => join(got, own),
    ({ dstId, srcAttr }) => [[dstId, srcAttr.splice(0)]],
    join,
    { maxIterations: 1 },
  );
  expect(Object.fromEntries(await valuesOf(result))).toEqual({ 0: [0], 1: [0, 3, 1], 2: [0, 2], 3: [3] });
});

test('edge lists are read as people write them', async () => {
  const files = {
    a: '\ufeff# a note\r\n% another\n\n1 2\n 3\t4  0.5 x\n5.0,6\n"7"; "8";2\n,,\n',
    b: '1 2 0.5\n3,4,2e1,x\n',
    heading: 'from,to\n',
    large: '9007199254740993 1',
    comma: '1 2 0,5',
    decimal: '1 2.5',
    thousands: '4,"1,000"',
  };
  const dir = folder(files);
  const read = (name, options) => Graph.edgeListFile(sc, join(dir, name), options).edges.map(Object.values).collect();
  expect(await read('a')).toEqual([
    [1, 2, 1],
    [3, 4, 1],
    [5, 6, 1],
    [7, 8, 1],
  ]);
  expect(await read('b', { weighted: true })).toEqual([
    [1, 2, 0.5],
    [3, 4, 20],
  ]);
  expect(await read('large', { ids: 'bigint' })).toEqual([[9007199254740993n, 1n, 1]]);
  await expect(read('large')).rejects.toThrow("{ ids: 'bigint' }");
  await expect(read('heading')).rejects.toThrow(/heading:1: .*'from,to'.*Start a heading with #/);
  for (const name of ['decimal', 'thousands']) await expect(read(name)).rejects.toThrow('two whole numbers');
  await expect(read('comma', { weighted: true })).rejects.toThrow('has no weight');
});

test('mistakes are named', async () => {
  const [graph, seen] = [graphOf([[1, 2]]), []];
  const from = (vertices) => Graph.from(sc.parallelize(vertices), graph.edges).vertices.count();
  await expect(from([[1, 'a']])).rejects.toThrow('vertex 2 only in an edge');
  await expect(
    from([
      [1, 'a'],
      [2, 'b'],
      [2, 'c'],
    ]),
  ).rejects.toThrow('vertex 2 twice');
  await expect(graphOf([[1, NaN]]).degrees.count()).rejects.toThrow('NaN');
  await expect(
    graphOf([
      [1, 2],
      ['1', '2'],
    ]).connectedComponents(),
  ).rejects.toThrow('several types');
  await expect(graph.shortestPaths(['1'])).rejects.toThrow("The landmark '1' is not a vertex");
  await expect(graph.shortestPaths([1], { weight: () => -1 })).rejects.toThrow('a weight of 0 or more');
  await expect(graph.pageRank(10)).rejects.toThrow('{ rounds }');
  await expect(graph.pregel(0, add, () => [[9, 1]], add)).rejects.toThrow('9, which is not a vertex');
  await expect(graph.pregel(0, add, () => [2, 1], add)).rejects.toThrow('needs messages such as');
  expect(() => graph.mapVertices((id) => seen.push(id))).toThrow('`seen`');
});
