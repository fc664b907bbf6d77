import { show } from '../common/text.js';
import { Context, FiresteelError, type Paths, RDD, type Row } from '../index.js';
import {
  badArgument,
  called,
  captureFunctions,
  checkChoice,
  checkOptions,
  checkRange,
  checkSwitches,
  checkWhole,
} from '../rdd/arguments.js';
import { connectedComponents } from './components.js';
import { badRow, isId } from './ids.js';
import { mostlyDistinctEnds } from './numbering.js';
import { pageRank } from './page-rank.js';
import { pregel, withCopies } from './pregel.js';
import { shortestPaths } from './shortest-paths.js';
import { triangleCount } from './triangles.js';
import type {
  Edge,
  EdgeContext,
  EdgeListOptions,
  PageRankOptions,
  PregelOptions,
  ShortestPathsOptions,
  Triplet,
  VertexId,
} from './types.js';

function checkedEdges<E, Id>(name: string, edges: RDD<Edge<E, Id>>): RDD<Edge<E, Id>> {
  if (!(edges instanceof RDD)) throw badArgument(called(name), 'an RDD of edges', edges);
  return edges.map((edge) => {
    if (isId(edge?.srcId) && isId(edge.dstId) && typeof edge.srcId === typeof edge.dstId)
      return { srcId: edge.srcId, dstId: edge.dstId, attr: edge.attr };
    throw badRow(edge, '{ srcId, dstId, attr }');
  });
}

/** Each vertex that has an edge, once. */
function endsOf<Id extends VertexId>(edges: RDD<Edge<unknown, Id>>): RDD<[Id, number]> {
  return counted(edges.mapPartitions(mostlyDistinctEnds));
}

function counted<Id>(ids: RDD<Id>): RDD<[Id, number]> {
  return ids.map((id): [Id, number] => [id, 1]).reduceByKey((a, b) => a + b);
}

/** A directed graph with a value of type `V` on each vertex, and of type `E` on each edge. It is as lazy as its RDDs are. */
export class Graph<V, E, Id extends VertexId = number> {
  /** Each id once, with its value. */
  readonly vertices: RDD<[Id, V]>;
  /** The edges, both ends of which are among the vertices. */
  readonly edges: RDD<Edge<E, Id>>;

  private constructor(vertices: RDD<[Id, V]>, edges: RDD<Edge<E, Id>>) {
    this.vertices = vertices;
    this.edges = edges;
  }

  /** A vertex that only an edge names gets `defaultAttr`. Without that it is an error, as is an id that comes twice. */
  static from<V, E, Id extends VertexId>(
    vertices: RDD<readonly [Id, V]>,
    edges: RDD<Edge<E, Id>>,
    ...fallback: [defaultAttr?: NoInfer<V>]
  ): Graph<V, E, Id> {
    if (!(vertices instanceof RDD)) throw badArgument(called('Graph.from'), 'an RDD of vertices', vertices);
    const checked = checkedEdges('Graph.from', edges).cache();
    const given = vertices.map((row): [Id, V] => {
      if (Array.isArray(row) && row.length === 2 && isId(row[0])) return row as [Id, V];
      throw badRow(row, '[id, value]');
    });
    const all = given.cogroup(endsOf(checked)).map(([id, [attrs]]): [Id, V] => {
      if (attrs.length === 1 || (attrs.length === 0 && fallback.length > 0))
        return [id, (attrs.length > 0 ? attrs[0] : fallback[0]) as V];
      const problem =
        attrs.length > 1 ? 'twice. Use reduceByKey to choose one' : 'only in an edge. Add it, or give a default value';
      throw new FiresteelError('BAD_ROW', `The graph has the vertex ${show(id)} ${problem}.`);
    });
    return new Graph(all.cache(), checked);
  }

  /** The graph of some edges, in which every vertex has the value `defaultAttr`. */
  static fromEdges<E, Id extends VertexId, V = undefined>(edges: RDD<Edge<E, Id>>, defaultAttr?: V): Graph<V, E, Id> {
    const checked = checkedEdges('Graph.fromEdges', edges).cache();
    return new Graph(
      endsOf(checked)
        .mapValues(() => defaultAttr as Row)
        .cache() as RDD<[Id, V]>,
      checked,
    );
  }

  /** The same, from pairs of ids. Every edge has the value 1. */
  static fromEdgeTuples<Id extends VertexId, V = undefined>(
    pairs: RDD<readonly [Id, Id] | readonly Id[]>,
    defaultAttr?: V,
  ): Graph<V, number, Id> {
    if (!(pairs instanceof RDD)) throw badArgument(called('Graph.fromEdgeTuples'), 'an RDD of pairs of ids', pairs);
    const edges = pairs.map((pair) => {
      if (Array.isArray(pair) && pair.length === 2) return { srcId: pair[0], dstId: pair[1], attr: 1 };
      throw badRow(pair, '[srcId, dstId]');
    });
    return Graph.fromEdges(edges, defaultAttr);
  }

  /** Reads an edge list whose ids are bigints. */
  static edgeListFile(
    sc: Context,
    paths: Paths,
    options: EdgeListOptions & Record<'ids', 'bigint'>,
  ): Graph<number, number, bigint>;
  /** Reads files with two whole numbers on each line. Lines that are blank, or start with `#` or `%`, are passed over. It reads Matrix Market too. */
  static edgeListFile(sc: Context, paths: Paths, options?: EdgeListOptions): Graph<number, number>;
  static edgeListFile(sc: Context, paths: Paths, options: EdgeListOptions = {}): unknown {
    const call = called('Graph.edgeListFile');
    if (!(sc instanceof Context)) throw badArgument(call, 'a Context', sc);
    const { ids = 'number', minPartitions } = checkOptions(call, options, ['ids', 'weighted', 'minPartitions']);
    checkChoice(call, 'ids', ids, ['number', 'bigint']);
    checkSwitches(call, options, 'weighted');
    const read = <T>(gives: 'edges' | 'vertices'): RDD<T> =>
      sc.files(call, paths, { minPartitions }, 'edgeList', { ids, weighted: options.weighted ?? false, gives });
    const edges = read<Edge<number, VertexId>>('edges').cache();
    const all = edges.zipPartitions(read<VertexId>('vertices'), function* (own, declared): Generator<VertexId> {
      yield* mostlyDistinctEnds(own);
      yield* declared;
    });
    return new Graph(
      counted(all)
        .mapValues(() => 1)
        .cache(),
      edges,
    );
  }

  /** Each edge, with the values of its vertices. */
  get triplets(): RDD<Triplet<V, E, Id>> {
    return this.edges
      .keyBy(({ srcId }) => srcId)
      .join(this.vertices)
      .map(([srcId, [{ dstId, attr }, srcAttr]]): [Id, [Id, E, V]] => [dstId, [srcId, attr, srcAttr]])
      .join(this.vertices)
      .map(([dstId, [[srcId, attr, srcAttr], dstAttr]]) => ({ srcId, dstId, attr, srcAttr, dstAttr }));
  }

  /** How many ends of edges each vertex has. One that has none is left out. */
  get degrees(): RDD<[Id, number]> {
    return counted(this.edges.flatMap(({ srcId, dstId }): Id[] => [srcId, dstId]));
  }

  /** The same, for the edges that point to it. */
  get inDegrees(): RDD<[Id, number]> {
    return counted(this.edges.map(({ dstId }) => dstId));
  }

  /** The same, for the edges that leave it. */
  get outDegrees(): RDD<[Id, number]> {
    return counted(this.edges.map(({ srcId }) => srcId));
  }

  /** Keeps its vertices and edges once they have been computed. A graph that has just been made does already. */
  cache(): this {
    for (const rdd of [this.vertices, this.edges]) rdd.persist(rdd.getStorageLevel());
    return this;
  }

  /** Frees what `cache` kept, which graphs that were made from this one may share. */
  unpersist(): this {
    for (const rdd of [this.vertices, this.edges]) rdd.unpersist();
    return this;
  }

  /** Gives each vertex a new value. */
  mapVertices<U extends Row>(f: (id: Id, attr: V) => U): Graph<U, E, Id> {
    captureFunctions(called('mapVertices'), f);
    const vertices = this.vertices.mapPartitions(function* (rows): Generator<[Id, U]> {
      for (const [id, attr] of rows) yield [id, f(id, attr)];
    }, true);
    return new Graph(vertices, this.edges);
  }

  /** Gives each edge a new value. */
  mapEdges<U extends Row>(f: (edge: Edge<E, Id>) => U): Graph<V, U, Id> {
    captureFunctions(called('mapEdges'), f);
    return new Graph(
      this.vertices,
      this.edges.map((edge) => ({ srcId: edge.srcId, dstId: edge.dstId, attr: f(edge) })),
    );
  }

  /** The same, with the values of its vertices to go by. */
  mapTriplets<U extends Row>(f: (triplet: Triplet<V, E, Id>) => U): Graph<V, U, Id> {
    captureFunctions(called('mapTriplets'), f);
    return new Graph(
      this.vertices,
      this.triplets.map((edge) => ({ srcId: edge.srcId, dstId: edge.dstId, attr: f(edge) })),
    );
  }

  /** Turns every edge round. */
  reverse(): Graph<V, E, Id> {
    return new Graph(
      this.vertices,
      this.edges.map(({ srcId, dstId, attr }) => ({ srcId: dstId, dstId: srcId, attr })),
    );
  }

  /** Keeps the vertices that pass `keepsVertex`, and the edges between those that pass `keepsEdge`. Either may be left out. */
  subgraph(
    keepsEdge?: (triplet: Triplet<V, E, Id>) => unknown,
    keepsVertex?: (id: Id, attr: V) => unknown,
  ): Graph<V, E, Id> {
    captureFunctions(called('subgraph'), ...[keepsEdge, keepsVertex].filter((f) => f !== undefined));
    const vertices =
      keepsVertex === undefined ? this.vertices : this.vertices.filter(([id, attr]) => keepsVertex(id, attr));
    const { triplets } = new Graph(vertices, this.edges);
    const kept = keepsEdge === undefined ? triplets : triplets.filter(keepsEdge);
    return new Graph(
      vertices,
      kept.map(({ srcId, dstId, attr }) => ({ srcId, dstId, attr })),
    );
  }

  /** Gives a new value to each vertex that `table` has a row for. */
  joinVertices<U>(table: RDD<readonly [Id, U]>, f: (id: Id, attr: V, value: U) => V): Graph<V, E, Id> {
    captureFunctions(called('joinVertices'), f);
    return this.joined(table, (id, attr, values) => (values.length === 0 ? attr : f(id, attr, values[0])));
  }

  /** Gives a new value to every vertex, from its row in `table` or else `undefined`. */
  outerJoinVertices<U, W extends Row>(
    table: RDD<readonly [Id, U]>,
    f: (id: Id, attr: V, value: U | undefined) => W,
  ): Graph<W, E, Id> {
    captureFunctions(called('outerJoinVertices'), f);
    return this.joined(table, (id, attr, values) => f(id, attr, values[0]));
  }

  private joined<U, W>(table: RDD<readonly [Id, U]>, f: (id: Id, attr: V, values: U[]) => W): Graph<W, E, Id> {
    const vertices = this.vertices.cogroup(table).mapPartitions(function* (rows): Generator<[Id, W]> {
      for (const [id, [attrs, values]] of rows) {
        if (attrs.length === 0) continue;
        if (values.length < 2) yield [id, f(id, attrs[0], values)];
        else
          throw new FiresteelError(
            'BAD_ROW',
            `The table has several rows for the vertex ${show(id)}. Use reduceByKey to make them one.`,
          );
      }
    }, true);
    return new Graph(vertices, this.edges);
  }

  /** Lets each edge send messages to its vertices, and merges those of each. A vertex that gets none is left out. */
  aggregateMessages<M extends Row>(
    send: (edge: EdgeContext<V, E, M, Id>) => void,
    merge: (a: M, b: M) => M,
  ): RDD<[Id, M]> {
    captureFunctions(called('aggregateMessages'), send);
    const messages = this.triplets.flatMap(({ srcId, dstId, attr, srcAttr, dstAttr }) => {
      const sent: [Id, M][] = [];
      const sendToSrc = (message: M): void => void sent.push([srcId, message]);
      const sendToDst = (message: M): void => void sent.push([dstId, message]);
      send({ srcId, dstId, attr, srcAttr, dstAttr, sendToSrc, sendToDst });
      return sent;
    });
    return messages.reduceByKey(merge);
  }

  /**
   * Every vertex receives `initialMessage`. Then, round after round, the edges of the vertices that received something
   * `send` pairs of an id and a message, and each vertex that has any receives their `merge`.
   */
  async pregel<M>(
    initialMessage: M,
    receive: (id: Id, attr: V, message: M) => V,
    send: (triplet: Triplet<V, E, Id>) => Iterable<readonly [Id, NoInfer<M>]> | undefined,
    merge: (a: M, b: M) => M,
    options: PregelOptions = {},
  ): Promise<Graph<V, E, Id>> {
    const call = called('pregel');
    captureFunctions(call, receive, send, merge);
    const { maxIterations = Infinity, activeDirection = 'either' } = checkOptions(call, options, [
      'maxIterations',
      'activeDirection',
    ]);
    checkWhole(call, 'maxIterations', maxIterations, 0, Infinity);
    checkChoice(call, 'activeDirection', activeDirection, ['out', 'in', 'both', 'either']);
    const first = { vertices: this.vertices.mapValues((attr): [V, M] => [attr, initialMessage]), edges: this.edges };
    const program = { receive, send: withCopies(send), merge, maxIterations, activeDirection };
    return new Graph(await pregel(first, program, (id, [attr, message]) => receive(id, attr, message)), this.edges);
  }

  /** Gives each vertex its PageRank. The ranks add up to the number of vertices. A number is the `tolerance`. */
  async pageRank(options: PageRankOptions | number = {}): Promise<Graph<number, E, Id>> {
    const call = called('pageRank');
    if (typeof options === 'number' && options >= 1)
      throw badArgument(call, 'a tolerance below 1, or { rounds }', options);
    const given = typeof options === 'number' ? { tolerance: options } : options;
    const {
      rounds,
      tolerance = rounds === undefined ? 1e-4 : undefined,
      resetProb = 0.15,
    } = checkOptions(call, given, ['rounds', 'tolerance', 'resetProb']);
    if (tolerance !== undefined) checkRange(call, 'tolerance', tolerance, 1e-12, Infinity);
    checkRange(call, 'resetProb', resetProb, 0.001, 1);
    // By then the changes have shrunk to less than rounding makes them.
    const most = checkWhole(call, 'rounds', rounds ?? Math.ceil(60 / resetProb), 0);
    return new Graph(await pageRank(this, most, tolerance, resetProb), this.edges);
  }

  /** Gives each vertex the lowest id in its component. The direction of edges does not matter. */
  async connectedComponents(): Promise<Graph<Id, E, Id>> {
    return new Graph(await connectedComponents(this), this.edges);
  }

  /** Gives each vertex a Map of its distances to those of the `landmarks` that it can reach along the edges. */
  async shortestPaths(
    landmarks: readonly Id[],
    options: ShortestPathsOptions<E> = {},
  ): Promise<Graph<Map<Id, number>, E, Id>> {
    const call = called('shortestPaths');
    if (!Array.isArray(landmarks) || !landmarks.every(isId)) throw badArgument(call, 'an array of ids', landmarks);
    const { weight = (): number => 1 } = checkOptions(call, options, ['weight']);
    captureFunctions(call, weight);
    return new Graph(await shortestPaths<E, Id>(this, [...landmarks] as Id[], weight), this.edges);
  }

  /** Gives each vertex the number of triangles that it is in. Directions, loops and repeated edges do not matter. */
  async triangleCount(): Promise<Graph<number, E, Id>> {
    return new Graph(await triangleCount(this), this.edges);
  }
}
