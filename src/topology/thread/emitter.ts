// Sends a thread's tuples to the tasks that their groupings choose, and its acks to the ackers.
//
//   tuple   the edge, the task it is for, the task it is from, the value, the number of its ties, and each tie
import type { FailureReport } from '../../api/events.js';
import { ByteWriter } from '../../codec/bytes.js';
import { hashBytes } from '../../codec/hash.js';
import { writeKey } from '../../codec/key.js';
import { isObject } from '../../codec/objects.js';
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { ServiceHost } from '../../executor/service-worker.js';
import type { Place } from '../../plan/services.js';
import { HashRouter } from '../../shuffle/routers.js';
import { isMisspelling, mismatch } from '../mismatches.js';
import {
  ACKERS,
  type Edge,
  type FromThread,
  type Letter,
  type Plan,
  ROOTS_PER_THREAD,
  type Routes,
  type Streams,
} from '../protocol.js';
import { Link } from './link.js';
import { Acks, type Tie, writeChildTies } from './trees.js';

/** Names may come from the tuples, and so be countless. */
const MAX_UNHEARD = 10_000;

interface Outlet extends Edge {
  id: number;
  router: HashRouter;
  keyOf: (tuple: unknown) => unknown;
  /** By task. There is none for a task whose thread is being replaced. */
  links: (Link | undefined)[];
  /** The tasks that are taken in turn. */
  choices: number[];
  turn: number;
  isUsed: boolean;
}

function keyFunctionOf(key: unknown, { to }: Edge): Outlet['keyOf'] {
  if (!Array.isArray(key)) return key as Outlet['keyOf'];
  const fieldOf = (tuple: unknown, name: string): unknown => {
    if (isObject(tuple) && name in tuple) return tuple[name];
    throw new FiresteelError(
      'BAD_ROW',
      `${to} groups by the field ${name}, which the tuple ${show(tuple)} does not have.`,
    );
  };
  return key.length === 1 ? (tuple) => fieldOf(tuple, key[0]) : (tuple) => key.map((name) => fieldOf(tuple, name));
}

export class Emitter {
  /** Whether any link has no room, so that no more should be emitted. */
  isFull = false;
  hasRoutes = false;
  /** While it is set, it gets the component and the index of each task that a tuple is sent to. */
  onTarget: ((component: string, task: number) => void) | undefined;
  private readonly outlets: Map<string, Outlet[]> = new Map();
  private readonly links: Map<number, Link> = new Map();
  private readonly places: Map<number, Place> = new Map();
  private readonly key: ByteWriter = new ByteWriter();
  private readonly acks: Acks[];
  private ackers: (Place | undefined)[] = [];
  private isFlushDue = false;
  private readonly streams: Streams | undefined;
  /** Streams with no subscriber that have been found to be no mistake. */
  private readonly unheard: Set<string> = new Set();
  /** Once tuples have gone astray, none is acked, so that their source gives them again. */
  private isMiswired = false;

  constructor(
    private readonly host: ServiceHost,
    plan: Plan,
    private readonly component: string,
    readonly place: Place,
  ) {
    const tasksOf = (wanted: string): number => plan.components.find(({ name }) => name === wanted)?.tasks ?? 0;
    this.streams = plan.components.find(({ name }) => name === component)?.streams;
    this.acks = Array.from({ length: tasksOf(ACKERS) }, () => new Acks());
    for (const [id, edge] of plan.edges.entries()) {
      if (edge.from !== component) continue;
      const keyOf = keyFunctionOf(edge.parcel === undefined ? undefined : host.open(edge.parcel)[0], edge);
      const outlet = {
        ...edge,
        id,
        keyOf,
        router: new HashRouter(tasksOf(edge.to)),
        links: [],
        choices: [],
        turn: place.serviceId,
        isUsed: false,
      };
      this.outlets.set(edge.stream, [...(this.outlets.get(edge.stream) ?? []), outlet]);
    }
  }

  get isTracking(): boolean {
    return this.acks.length > 0;
  }

  get isSettled(): boolean {
    return [...this.links.values()].every(({ isSettled }) => isSettled);
  }

  /** What was waiting for a thread that has gone is dropped. */
  setRoutes(routes: Routes): void {
    const [placesOf, { links, host, place: from }] = [new Map(routes), this];
    const post = (to: Place, upTo: number, bytes: Uint8Array): void =>
      host.mail(to, { type: 'tuples', from, upTo, bytes } satisfies Letter);
    this.places.clear();
    for (const place of routes.flatMap(([, places]) => places)) if (place) this.places.set(place.serviceId, place);
    for (const id of links.keys()) if (!this.places.has(id)) links.delete(id);
    for (const outlet of [...this.outlets.values()].flat()) {
      const places = placesOf.get(outlet.to) ?? [];
      for (const place of places)
        if (place && !links.has(place.serviceId)) links.set(place.serviceId, new Link(place, host.classes, post));
      outlet.links = places.map((place) => (place ? links.get(place.serviceId) : undefined));
      const near = [...places.keys()].filter((task) => places[task]?.executorId === from.executorId);
      outlet.choices = outlet.grouping !== 'shuffle' && near.length > 0 ? near : [...places.keys()];
    }
    this.ackers = placesOf.get(ACKERS) ?? [];
    this.hasRoutes = routes.length > 0;
    this.flush();
  }

  /** `direct` is the task that `emitDirect` has named. */
  emit(stream: string, from: number, tuple: unknown, ties: Tie[], direct?: number): void {
    const outlets = this.outlets.get(stream);
    if (outlets === undefined) {
      if (!this.unheard.has(stream)) this.checkUnheard(stream);
      return;
    }
    let isTaken = false;
    for (let i = 0; i < outlets.length; i++) {
      const outlet = outlets[i];
      if ((outlet.grouping === 'direct') !== (direct !== undefined)) continue;
      isTaken = true;
      outlet.isUsed = true;
      if (outlet.grouping === 'all') for (const task of outlet.links.keys()) this.send(outlet, task, from, tuple, ties);
      else this.send(outlet, this.taskFor(outlet, tuple, direct), from, tuple, ties);
    }
    if (isTaken) return;
    const [used, wanted] = direct === undefined ? ['emit', 'emitDirect'] : ['emitDirect', 'emit'];
    throw new FiresteelError(
      'BAD_ARGUMENT',
      `${this.component} calls ${used}, but the subscriptions to its stream ${stream} need ${wanted}.`,
    );
  }

  /** Fails the topology if a stream that has no subscriber is a mistake. This is for names that the source does not spell out. */
  private checkUnheard(stream: string): void {
    const { names = [], known } = this.streams ?? {};
    const isMeant = ({ stream: wanted, isUsed }: Outlet): boolean =>
      !isUsed && !names.includes(wanted) && isMisspelling(String(stream), wanted);
    const quiet = [...this.outlets.values()].flat().find(isMeant);
    const message =
      known === 'declared' && !names.includes(stream)
        ? `${this.component} emits on the stream ${show(stream)}, which is not among its \`streams\`. Correct the name, or add it there.`
        : quiet && mismatch(quiet, stream);
    if (this.unheard.size >= MAX_UNHEARD) this.unheard.clear();
    this.unheard.add(stream);
    if (message === undefined) return;
    this.isMiswired = true;
    this.host.tell({ type: 'fatal', failure: { message } } satisfies FromThread);
  }

  private taskFor(outlet: Outlet, tuple: unknown, direct: number | undefined): number {
    const { grouping, router, choices } = outlet;
    if (grouping === 'fields') {
      const { key } = this;
      key.length = 0;
      writeKey(key, outlet.keyOf(tuple));
      return router.route(key, 0, hashBytes(key.view, 0, key.length));
    }
    if (grouping === 'global') return 0;
    if (direct === undefined) {
      outlet.turn = (outlet.turn + 1) % choices.length;
      return choices[outlet.turn];
    }
    if (Number.isInteger(direct) && direct >= 0 && direct < router.count) return direct;
    throw new FiresteelError(
      'BAD_ARGUMENT',
      `emitDirect needs a task of ${outlet.to} from 0 to ${router.count - 1}, but got ${show(direct)}.`,
    );
  }

  private send(outlet: Outlet, task: number, from: number, tuple: unknown, ties: Tie[]): void {
    const link = outlet.links[task];
    this.onTarget?.(outlet.to, task);
    // The tuple is lost, and its trees must not seem whole.
    if (link === undefined) {
      writeChildTies(new ByteWriter(), ties);
      return;
    }
    const { out } = link.values;
    const start = out.length;
    out.count(outlet.id);
    out.count(task);
    out.count(from);
    try {
      link.values.write(tuple, 'tuple');
    } catch (error) {
      out.length = start;
      throw error;
    }
    writeChildTies(out, ties);
    if (link.isFull) {
      link.flush();
      this.isFull ||= link.isFull;
    }
    this.flushSoon();
  }

  ack(tie: Tie): void {
    const { acks } = this;
    if (this.isMiswired) return;
    acks[acks.length === 1 ? 0 : tie.root % acks.length].add(tie);
    this.flushSoon();
  }

  /** Mails the spout of a tree, if that is still there. */
  tellSpout(root: number, letter: Letter): void {
    const spout = this.places.get(Math.floor(root / ROOTS_PER_THREAD));
    if (spout !== undefined) this.host.mail(spout, letter);
  }

  fail({ root }: Tie, failure: FailureReport): void {
    this.tellSpout(root, { type: 'failed', root, failure });
  }

  private flushSoon(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    setImmediate(() => {
      this.isFlushDue = false;
      this.flush();
    });
  }

  flush(): void {
    this.isFull = false;
    for (const link of this.links.values()) {
      link.flush();
      this.isFull ||= link.isFull;
    }
    for (const [i, acks] of this.acks.entries()) {
      const [bytes, acker] = [acks.take(), this.ackers[i]];
      if (bytes !== undefined && acker) this.host.mail(acker, { type: 'acks', bytes } satisfies Letter);
    }
  }

  credit(letter: Letter & { type: 'credit' }): void {
    this.links.get(letter.serviceId)?.credit(letter);
    this.flush();
  }

  checkLinks(): void {
    for (const link of this.links.values()) link.check();
  }
}
