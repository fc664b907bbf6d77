/** One task of a spout or a bolt. */
export interface Task<State = undefined, Opened = undefined> {
  /** The name of its component. */
  readonly component: string;
  /** Which of the component's tasks it is, from 0. */
  readonly index: number;
  /** How many the component has. */
  readonly count: number;
  /** What `state` made. It goes with the task when that is moved, and is lost if its thread dies. */
  state: State;
  /** What `open` returned. It stays on its thread. */
  readonly opened: Opened;
  /** Fires when the task is about to be closed. */
  readonly signal: AbortSignal;
  /** How many tasks another component has, for `emitDirect`. */
  tasksOf(component: string): number;
}

/** Takes the tuples of one stream. `Extra` is a spout's message id, or a bolt's further anchors. */
export interface StreamOutput<T, Extra> {
  /** Sends a copy of the tuple to the bolts that subscribe to the stream. */
  emit(tuple: T, extra?: Extra): void;
  /** Sends it to one task of each bolt that subscribes with `direct()`. */
  emitDirect(taskIndex: number, tuple: T, extra?: Extra): void;
}

/** What a spout emits to. A tuple with a message id is tracked, and is emitted again until its whole tree succeeds. */
export interface SpoutOutput<T, Named = object, Id = unknown> extends StreamOutput<T, Id> {
  /** One of its other streams. */
  to<Name extends keyof Named & string>(stream: Name): StreamOutput<Named[Name], Id>;
  /** Says that the task has nothing more. */
  end(): void;
}

/** A tuple that a bolt has been given, and has yet to ack or fail. */
export interface Anchor {
  /** The component that emitted it. */
  readonly source: string;
  /** The stream that it came on. */
  readonly stream: string;
  /** The index of the task that emitted it. */
  readonly sourceTask: number;
  /** Says that it is done. Only a bolt with `manualAck` needs to. */
  ack(): void;
  /** Fails its trees, so that their spouts emit them again. */
  fail(reason?: unknown): void;
}

/** What a bolt emits to. What it emits is anchored to the tuple that it was given, and to any further anchors. */
export interface Output<T, Named = object> extends StreamOutput<T, readonly Anchor[]>, Anchor {
  /** One of its other streams. */
  to<Name extends keyof Named & string>(stream: Name): StreamOutput<Named[Name], readonly Anchor[]>;
}

/** Why a tuple's tree has failed. */
export interface TupleFailure<Id = unknown> {
  /** Its message id. */
  id: Id;
  /** What a bolt threw or said, or that it timed out or a thread was lost. */
  reason: string;
  /** How often it has been emitted. */
  attempts: number;
}

/** What spouts and bolts share. Each function runs on the task's thread. */
export interface Lifecycle<State, Opened> {
  /** Makes a task's first state, which has to be data as a row is. */
  state?: () => State;
  /** Runs before a task's first tuple on each thread that it comes to. Make connections and the like here. */
  open?: (task: Task<State>) => Opened | Promise<Opened>;
}

/** A source of tuples. */
export interface Spout<T, Named = object, Id = unknown, State = undefined, Opened = undefined>
  extends Lifecycle<State, Opened> {
  /** Emits a tuple, a few, or none. It is called again and again while there is room, and is waited for. */
  next: (out: SpoutOutput<T, Named, Id>, task: Task<State, Opened>) => unknown;
  /** Hears that a tuple's whole tree is done. */
  ack?: (id: Id, task: Task<State, Opened>) => unknown;
  /** Hears of each failed attempt. The tuple is emitted again without its help. */
  fail?: (id: Id, failure: TupleFailure<Id>, task: Task<State, Opened>) => unknown;
  /** Takes a tuple that has failed `maxAttempts` times. Without it, such a tuple fails the topology. */
  onGiveUp?: (tuple: T | Named[keyof Named], failure: TupleFailure<Id>, task: Task<State, Opened>) => unknown;
  /** Runs when the topology stops, or the task is moved. */
  close?: (task: Task<State, Opened>, why: 'stop' | 'move') => unknown;
}

/** What a simple bolt is: its tuple is acked when it has settled, and failed if it throws. */
export type Execute<In, Out, Named = object, State = undefined, Opened = undefined> = (
  tuple: In,
  out: Output<Out, Named>,
  task: Task<State, Opened>,
) => unknown;

/** A step of a topology. */
export interface Bolt<In, Out = never, Named = object, State = undefined, Opened = undefined>
  extends Lifecycle<State, Opened> {
  /** Takes one tuple. */
  execute: Execute<In, Out, Named, State, Opened>;
  /** Runs every `tickMs`, between tuples. What it emits has only the anchors that it is given. */
  tick?: (out: Output<Out, Named>, task: Task<State, Opened>) => unknown;
  /** Runs when the task is moved, or when the topology stops and the bolts before it have closed. */
  close?: (task: Task<State, Opened>, why: 'stop' | 'move', out: Output<Out, Named>) => unknown;
  /** Leaves it to the bolt to call `out.ack()`, which it may do later. */
  manualAck?: boolean;
}

/** How much of a component runs at once. */
export interface ComponentOptions {
  /** Its threads. The default is 1. */
  parallelism?: number;
  /** Its tasks, which are shared among the threads, and are the most that it can be given later. The default is `parallelism`. */
  tasks?: number;
  /** All the names that it gives to `out.to`. With them, any other name is an error, and none of these is taken for a misspelling. */
  streams?: readonly string[];
}

/** The options of a bolt. */
export interface BoltOptions extends ComponentOptions {
  /** The time between ticks. */
  tickMs?: number;
  /** How many calls of an async bolt are under way on each thread. The default is 1, which keeps tuples in order. */
  concurrency?: number;
}

/** The options of a topology. */
export interface TopologyOptions {
  /** For messages and the dashboard. */
  name?: string;
  /** The threads that track trees. With 0, nothing is tracked and a tuple is acked as it is emitted. The default is 1. */
  ackers?: number;
  /** How long a tree may take before it fails, and how long each step of a drain may. The default is 30,000. */
  timeoutMs?: number;
  /** The most tuples that a spout's task has under way. Fewer are while they are slow. The default is 4,000. */
  maxPending?: number;
  /** How often a tuple is emitted before it goes to `onGiveUp`. The default is 10. */
  maxAttempts?: number;
  /** Whether `SIGTERM` to the driver stops the topology. The default is true. */
  stopOnSigterm?: boolean;
}

/** The options of `shellBolt`. */
export interface ShellBoltOptions {
  /** The names of the values of its input tuples, for libraries that give them to the program. */
  fields?: readonly string[];
  /** The program's `conf`. */
  conf?: Readonly<Record<string, unknown>>;
  /** Added to its environment. */
  env?: Readonly<Record<string, string>>;
  /** Its working folder. */
  cwd?: string;
}
