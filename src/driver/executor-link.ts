// The driver's side of the conversation with one executor.
import type { Handle, Parcel } from '../closure/parcel.js';
import { LocalExecutor } from '../cluster/local-executor.js';
import { KB, MB } from '../common/text.js';
import type { ExecutorConfig, FromExecutor } from '../plan/messages.js';
import { pack } from '../plan/wire.js';
import type { TaskSet } from '../scheduler/stage.js';
import type { Launch } from '../scheduler/task-scheduler.js';
import { type Application, handlesOf, planOf, shipmentsOf, specOf } from './stage-plan.js';

/** A larger parcel is sent once, and kept as a file for all the stages that use it. */
const INLINE_PARCEL_BYTES = 32 * KB;
const NO_BYTES = new Uint8Array(0);

export interface LinkListener {
  onMessage(message: Exclude<FromExecutor, { type: 'resultBatch' }>): void;
  onExit(reason: string): void;
  /** The executor is holding this many more bytes for objects of the driver's. */
  onHeld(bytes: number): void;
}

export class ExecutorLink {
  readonly process: LocalExecutor;
  /** The parts of large results that have come so far, by batch and file. */
  private readonly parts: Map<number, Map<string, Uint8Array[]>> = new Map();
  /** The parcels and handles that the executor has. */
  private readonly held: WeakSet<Parcel | Handle> = new WeakSet();
  private readonly unreachable: FinalizationRegistry<{ parcels: number[]; handles: number[] }>;

  constructor(
    config: ExecutorConfig,
    private readonly app: Application,
    private readonly listener: LinkListener,
  ) {
    this.process = new LocalExecutor(config, {
      onMessage: (message) => this.receive(message),
      onExit: listener.onExit,
    });
    this.unreachable = new FinalizationRegistry((ids) => this.process.send({ type: 'forget', ...ids }));
  }

  private receive(message: FromExecutor): void {
    if (message.type === 'resultBatch') {
      const files: Map<string, Uint8Array[]> = this.parts.get(message.batchId) ?? new Map();
      if (!files.has(message.file)) this.parts.set(message.batchId, files.set(message.file, []));
      files.get(message.file)?.push(message.batch);
      return;
    }
    if (message.type === 'batchEnded') {
      for (const outcome of message.outcomes) {
        if (outcome.status !== 'succeeded') continue;
        const batches = this.parts.get(message.batchId)?.get(outcome.output.file ?? '');
        if (batches !== undefined) Object.assign(outcome.output, { batches, file: undefined });
      }
      this.parts.delete(message.batchId);
    }
    this.listener.onMessage(message);
  }

  launch({ set, batchId, tasks, isFirst }: Launch & { type: 'launch' }): void {
    if (isFirst) this.openSet(set);
    this.process.send({ type: 'runBatch', batchId, setId: set.id, tasks: tasks.map((task) => specOf(set, task)) });
  }

  private openSet(set: TaskSet): void {
    const shipments = shipmentsOf(set.stage, this.app.setUps);
    const plan = planOf(set, shipments, this.app, this.process.env);
    plan.parcels = plan.parcels.map((parcel) =>
      parcel.bytes.length > INLINE_PARCEL_BYTES ? this.sendOnce(parcel) : parcel,
    );
    for (const handle of handlesOf(shipments)) {
      if (this.held.has(handle)) continue;
      this.held.add(handle);
      this.unreachable.register(handle, { parcels: [], handles: [handle.id] });
      this.listener.onHeld(0);
    }
    const { id, sink } = set.stage.target;
    const cache = sink.kind === 'cache' ? { exchangeId: id, level: sink.level } : undefined;
    this.process.send({
      type: 'openSet',
      setId: set.id,
      plan: pack(plan),
      cache,
      cwd: process.cwd(),
      timeZone: process.env.TZ,
    });
  }

  private sendOnce(parcel: Parcel): Parcel {
    if (!this.held.has(parcel)) {
      for (let at = 0; at < parcel.bytes.length; at += MB) {
        this.process.send({ type: 'appendParcel', parcel: parcel.id, bytes: parcel.bytes.subarray(at, at + MB) });
      }
      this.held.add(parcel);
      this.unreachable.register(parcel, { parcels: [parcel.id], handles: [] });
      this.listener.onHeld(parcel.bytes.length);
    }
    return { ...parcel, bytes: NO_BYTES };
  }
}
