import { setImmediate } from 'node:timers/promises';
import type { ComponentStats } from '../api/events.js';
import type { Bolt, BoltOptions, ComponentOptions, Execute, Spout, TopologyOptions } from '../api/topology.js';
import { type Call, capture, checkSetUp, currentSetUp, showCall } from '../closure/capture.js';
import { DRIVER_ONLY, type Shipment, withDependencies } from '../closure/parcel.js';
import { isPlainObject } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { Context } from '../context.js';
import {
  badArgument,
  called,
  checkBoolean,
  checkFunction,
  checkNames,
  checkOptions,
  checkWhole,
} from '../rdd/arguments.js';
import { Component, Connector, Subscription } from './components.js';
import { kernels } from './connectors/index.js';
import { ACKERS, type ComponentPlan, DEFAULT_STREAM, type Plan, type Streams } from './protocol.js';
import { checkSubscriptions, streamsOf } from './stream-names.js';
import { Supervisor } from './supervisor.js';

/** Each is a thread, with a heap of its own. */
const MAX_PARALLELISM = 1000;
const MAX_TASKS = 10_000;
const MAX_MS = 2 ** 30;
const SPOUT_HOOKS = ['next', 'state', 'open', 'ack', 'fail', 'onGiveUp', 'close'];
const BOLT_HOOKS = ['execute', 'state', 'open', 'tick', 'close', 'manualAck'];

/** The first of the `names` is required. */
function ship(call: Call, kind: 'spout' | 'bolt', given: unknown, names: string[]): Shipment {
  if (given instanceof Connector && given.kind === kind) return given.ship(call);
  if (!isPlainObject(given))
    throw badArgument(call, `a plain object with a \`${names[0]}\` function, or a connector for a ${kind}`, given);
  const hooks = checkOptions(call, given, names);
  for (const name of names)
    if (name !== 'manualAck' && (name === names[0] || hooks[name] !== undefined)) checkFunction(call, hooks[name]);
  return capture(call, [kernels.plainHooks, names, ...names.map((name) => hooks[name])]);
}

/** `given` is hooks or a connector, and has been checked. The spouts among the connectors have only the default stream. */
function streamsFor(call: Call, kind: 'spout' | 'bolt', given: unknown, { streams }: ComponentOptions): Streams {
  if (streams !== undefined) {
    checkNames(call, 'streams', streams);
    return { names: [DEFAULT_STREAM, ...streams], known: 'declared' };
  }
  if (!(given instanceof Connector)) return streamsOf(kind, given as Record<string, unknown>);
  return kind === 'spout' ? { names: [DEFAULT_STREAM], known: 'all' } : { names: [], known: 'some' };
}

/** A graph of spouts and bolts, which handles one tuple at a time until it is stopped. Build it, and then `start()`. */
export class Topology {
  /** Its name. */
  readonly name: string;
  private readonly plan: Plan;
  private readonly ackers: number;
  private readonly stopsOnSigterm: boolean;
  private readonly members: Set<unknown> = new Set();
  private readonly parallelism: Map<string, number> = new Map();
  private readonly shipments: Map<string, Shipment[]> = new Map();
  private supervisor: Supervisor | undefined;
  private isAwaited = false;

  constructor(
    private readonly sc: Context,
    options: TopologyOptions = {},
  ) {
    const call = called('Topology');
    if (!(sc instanceof Context)) throw badArgument(call, 'a Context', sc);
    checkOptions(call, options, ['name', 'ackers', 'timeoutMs', 'maxPending', 'maxAttempts', 'stopOnSigterm']);
    const {
      name = showCall(call),
      ackers = 1,
      timeoutMs = 30_000,
      maxPending = 4000,
      maxAttempts = 10,
      stopOnSigterm = true,
    } = options;
    this.name = String(name);
    this.ackers = checkWhole(call, 'ackers', ackers, 0, MAX_PARALLELISM);
    this.stopsOnSigterm = checkBoolean(call, 'stopOnSigterm', stopOnSigterm);
    this.plan = {
      name: this.name,
      components: [],
      edges: [],
      hasHolder: false,
      timeoutMs: checkWhole(call, 'timeoutMs', timeoutMs, 1, MAX_MS),
      maxPending: checkWhole(call, 'maxPending', maxPending, 1, 1e7),
      maxAttempts: checkWhole(call, 'maxAttempts', maxAttempts, 1, Number.MAX_SAFE_INTEGER),
    };
  }

  /** @internal */
  get [DRIVER_ONLY](): [string, string] {
    return [
      'the Topology',
      'A task cannot use it. To stop when the input ends, call out.end(), and await topology.spoutsDone().',
    ];
  }

  private add<T, Named>(
    call: Call,
    plan: Omit<ComponentPlan, 'tasks'>,
    shipment: Shipment,
    options: ComponentOptions,
  ): Component<T, Named> {
    const { name } = plan;
    if (this.supervisor !== undefined)
      throw new FiresteelError(
        'BAD_ARGUMENT',
        `${showCall(call)} comes after start(). Build the whole topology first.`,
      );
    if (typeof name !== 'string' || name === '' || name.startsWith('__') || this.shipments.has(name))
      throw badArgument(call, 'a name of its own, which does not start with two underscores', name);
    if (withDependencies([shipment]).some(({ handles }) => handles.some(({ kind }) => kind === 'accumulator')))
      throw new FiresteelError(
        'CANNOT_SHIP',
        `${showCall(call)} uses an accumulator, which only jobs can. Emit to a bolt with global() instead.`,
      );
    const { parallelism = 1, tasks = parallelism } = options;
    checkWhole(call, 'tasks', tasks, checkWhole(call, 'parallelism', parallelism, 1, MAX_PARALLELISM), MAX_TASKS);
    this.parallelism.set(name, parallelism);
    this.shipments.set(name, [shipment]);
    this.plan.components.push({ ...plan, tasks, parcel: shipment.parcel.id });
    const component = new Component<T, Named>(name);
    this.members.add(component);
    return component;
  }

  /** Adds a source of tuples. To give it a type, annotate `out`, as in `next(out: SpoutOutput<string>)`. */
  spout<T, Named = object, Id = unknown, State = undefined, Opened = undefined>(
    name: string,
    spout: Spout<T, Named, Id, State, Opened> | Connector<never, T, Named>,
    options: ComponentOptions = {},
  ): Component<T, Named> {
    const call = called('spout');
    checkOptions(call, options, ['parallelism', 'tasks', 'streams']);
    const shipment = ship(call, 'spout', spout, SPOUT_HOOKS);
    return this.add(
      call,
      { name, kind: 'spout', streams: streamsFor(call, 'spout', spout, options) },
      shipment,
      options,
    );
  }

  /** Adds a step that takes the tuples of `inputs`. To give what it emits a type, annotate `out`, as in `out: Output<string>`. */
  bolt<
    Inputs extends readonly Subscription<unknown>[],
    Out = unknown,
    Named = object,
    State = undefined,
    Opened = undefined,
  >(
    name: string,
    inputs: readonly [...Inputs],
    bolt:
      | Execute<TupleOf<Inputs[number]>, Out, Named>
      | Bolt<TupleOf<Inputs[number]>, Out, Named, State, Opened>
      | Connector<TupleOf<Inputs[number]>, Out, Named>,
    options: BoltOptions = {},
  ): Component<Out, Named> {
    const call = called('bolt');
    const { tickMs, concurrency = 1 } = checkOptions(call, options, [
      'parallelism',
      'tasks',
      'streams',
      'tickMs',
      'concurrency',
    ]);
    const isOwn = (input: unknown): boolean => input instanceof Subscription && this.members.has(input.from);
    if (!Array.isArray(inputs) || inputs.length === 0 || !inputs.every(isOwn))
      throw badArgument(
        call,
        'an array of streams of this topology, each with a grouping, as in [lines.shuffle()]',
        inputs,
      );
    const hooks = typeof bolt === 'function' ? { execute: bolt } : bolt;
    const shipment = ship(call, 'bolt', hooks, BOLT_HOOKS);
    if (!(hooks instanceof Connector) && (tickMs === undefined) !== ((hooks as Bolt<never>).tick === undefined))
      throw badArgument(call, '`tick` and `tickMs` together', tickMs);
    if (tickMs !== undefined) checkWhole(call, 'tickMs', tickMs, 1, MAX_MS);
    const plan = {
      name,
      kind: 'bolt',
      streams: streamsFor(call, 'bolt', hooks, options),
      tickMs,
      concurrency: checkWhole(call, 'concurrency', concurrency, 1, 1e6),
    } as const;
    const component = this.add<Out, Named>(call, plan, shipment, options);
    this.plan.hasHolder ||=
      hooks instanceof Connector ? tickMs !== undefined : Boolean((hooks as Bolt<never>).manualAck);
    for (const { from, stream, grouping, key } of inputs) {
      this.plan.edges.push({ from: from.name, stream, to: name, grouping, parcel: key?.parcel.id });
      if (key !== undefined) this.shipments.get(from.name)?.push(key);
    }
    return component;
  }

  /** Opens every task, and then lets the spouts begin. From then on it keeps Node alive. */
  async start(): Promise<void> {
    const { plan, sc } = this;
    if (this.supervisor !== undefined)
      throw new FiresteelError('BAD_ARGUMENT', 'A Topology starts only once. Make a new one.');
    if (plan.components.length === 0)
      throw new FiresteelError('BAD_ARGUMENT', `${this.name} has no spout. Add one before start().`);
    checkSubscriptions(plan);
    if (this.ackers > 0) plan.components.push({ name: ACKERS, kind: 'acker', tasks: this.ackers });
    checkSetUp(currentSetUp(), [...this.shipments.values()].flat(), sc.driver.app.setUps);
    const supervisor = new Supervisor(sc.driver, plan, this.shipments);
    this.supervisor = supervisor;
    const stop = (): void => void supervisor.stop().catch(() => {});
    if (this.stopsOnSigterm) process.once('SIGTERM', stop);
    const unlisten = sc.on('contextEnd', () => supervisor.finish());
    const ended = supervisor.ended.promise.finally(() => {
      unlisten();
      process.off('SIGTERM', stop);
    });
    ended.catch(() => {});
    await supervisor.start(this.parallelism);
    // A failure that nothing is waiting for is an unhandled rejection.
    void ended.catch((error) => setImmediate().then(() => this.isAwaited || Promise.reject(error)));
  }

  private running(method: string): Supervisor {
    if (this.supervisor !== undefined) return this.supervisor;
    throw new FiresteelError('BAD_ARGUMENT', `${method}() comes after start().`);
  }

  /** Gives components other numbers of threads. The spouts pause while the tasks that have to move do so, with their state. */
  async rebalance(parallelism: Readonly<Record<string, number>>): Promise<void> {
    const call = called('rebalance');
    const wanted = new Map(Object.entries(checkOptions(call, parallelism, [...this.parallelism.keys()])));
    for (const { name, tasks } of this.plan.components) {
      const count = wanted.has(name) ? checkWhole(call, name, wanted.get(name) as number, 1, MAX_PARALLELISM) : 0;
      if (count > tasks)
        throw badArgument(call, `at most a thread for each of the ${tasks} \`tasks\` that ${name} was given`, count);
    }
    const supervisor = this.running('rebalance');
    if (supervisor.isOver) throw new FiresteelError('STOPPED', `${this.name} has stopped, so it cannot be rebalanced.`);
    await supervisor.rebalance(wanted);
  }

  /** The figures of each component, as of the last second. */
  stats(): ComponentStats[] {
    return this.running('stats').view();
  }

  /** Settles when every spout has ended and its tuples are done, or the topology has stopped. It rejects if that fails. */
  async spoutsDone(): Promise<void> {
    await this.running('spoutsDone').exhausted.promise.catch((error) => {
      this.isAwaited = true;
      throw error;
    });
  }

  /** Settles when the topology has stopped. It rejects if it fails. */
  async awaitTermination(): Promise<void> {
    this.isAwaited = true;
    await this.running('awaitTermination').ended.promise;
  }

  /** Pauses the spouts, finishes what is under way, and closes each component after those that feed it. The Context goes on. */
  async stop(): Promise<void> {
    this.isAwaited = true;
    await this.supervisor?.stop();
  }

  /** Stops it at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}

/** The type of a subscription's tuples. */
type TupleOf<S> = S extends Subscription<infer T> ? T : never;
