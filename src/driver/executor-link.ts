// The driver's side of the conversation with one executor.
import type { Socket } from 'node:net';
import { crc32 } from 'node:zlib';
import { currentSetUp } from '../closure/capture.js';
import { type Handle, type Parcel, type Shipment, withDependencies } from '../closure/parcel.js';
import { mainFile } from '../closure/program/user-scripts.js';
import { type Preparation, prepare } from '../closure/replay/preparation.js';
import type { Connection } from '../cluster/cluster.js';
import { envWithoutSecret } from '../cluster/secret.js';
import { KB, MB } from '../common/text.js';
import { pack } from '../net/channel.js';
import type { CodePlan, FromExecutor, Locations, Peer, StagePlan, ToExecutor } from '../plan/messages.js';
import type { Launch } from '../scheduler/launcher.js';
import type { TaskSet } from '../scheduler/stage.js';
import { derivedVariables, maySupply } from '../stores/index.js';
import { MirrorSender } from './mirror-sender.js';
import { loadsOf, moduleFilesOf } from './needs.js';
import { Outbox } from './outbox.js';
import { type Application, codeOf, handlesOf, locationsOf, preparationOf, specOf } from './stage-plan.js';

/** A larger parcel is sent once, and kept as a file for all the stages that use it. */
const INLINE_PARCEL_BYTES = 32 * KB;
const NO_BYTES = new Uint8Array(0);

export interface LinkListener {
  onMessage(message: Exclude<FromExecutor, { type: 'resultBatch' }>): void;
  /** The executor is holding this many more bytes for objects of the driver's. */
  onHeld(bytes: number): void;
  /** A file that it needs cannot be read. */
  onUnreadable(error: unknown): void;
}

export class ExecutorLink {
  readonly outbox: Outbox;
  private readonly mirror: MirrorSender | undefined;
  /** The parts of large results that have come so far, by batch and file. */
  private readonly parts: Map<number, Map<string, Uint8Array[]>> = new Map();
  /** The handles that the executor has. */
  private readonly handles: WeakSet<Handle> = new WeakSet();
  /** The parcels that it has as files, and what stands for each in a plan. */
  private readonly parcels: WeakMap<Parcel, Parcel> = new WeakMap();
  private readonly unreachable: FinalizationRegistry<{ parcels: number[]; handles: number[] }>;
  private heard = { bytes: 0, pingsAgo: 0 };

  constructor(
    readonly id: number,
    readonly connection: Connection,
    isRemote: boolean,
    private readonly app: Application,
    private readonly listener: LinkListener,
  ) {
    this.outbox = new Outbox(connection.channel, listener.onUnreadable);
    this.mirror = isRemote ? new MirrorSender() : undefined;
    this.unreachable = new FinalizationRegistry((ids) => this.outbox.send({ type: 'forget', ...ids }));
    connection.channel.onMessage = (message) => this.receive(message);
  }

  /** Returns how many pings in a row have had no answer. Any byte is one, since a large result can take long to come. */
  ping(): number {
    const { channel } = this.connection;
    const bytes = (channel.socket as Socket).bytesRead;
    this.heard = { bytes, pingsAgo: bytes === this.heard.bytes ? this.heard.pingsAgo + 1 : 0 };
    channel.sendHeartbeat();
    return this.heard.pingsAgo;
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

  launch({ set, batchId, tasks, isFirst }: Launch, peers: Map<number, Peer[1]>): void {
    if (isFirst) this.openSet(set, peers);
    this.outbox.send({ type: 'runBatch', batchId, setId: set.id, tasks: tasks.map((task) => specOf(set, task)) });
  }

  /** Sends the files that the functions need, and gives the rest. */
  private codeFor(preparation: Preparation, others: Shipment[] = []): CodePlan {
    const shipments = [...preparation.shipments, ...others];
    if (this.mirror !== undefined) this.outbox.stream(filesFor(this.mirror, shipments, this.app));
    const plan = { ...codeOf(preparation, this.app, others), ...this.environment() };
    plan.parcels = plan.parcels.map((parcel) =>
      parcel.bytes.length > INLINE_PARCEL_BYTES ? this.sendOnce(parcel) : parcel,
    );
    for (const handle of handlesOf(shipments)) {
      if (this.handles.has(handle)) continue;
      this.handles.add(handle);
      this.unreachable.register(handle, { parcels: [], handles: [handle.id] });
      this.listener.onHeld(0);
    }
    return plan;
  }

  private whereAndWhen(): { cwd: string; timeZone: string | undefined } {
    const timeZone = process.env.TZ ?? (this.mirror && Intl.DateTimeFormat().resolvedOptions().timeZone);
    return { cwd: process.cwd(), timeZone };
  }

  private openSet(set: TaskSet, peers: Map<number, Peer[1]>): void {
    const { id: stageId, nodes, target } = set.stage;
    const { id, sink, label } = target;
    const plan: Omit<StagePlan, keyof Locations> = {
      ...this.codeFor(preparationOf(set.stage, this.app.setUps)),
      stageId,
      targetId: id,
      label,
      nodes,
      sink,
      maxResultBytes: this.app.maxResultBytes,
      executorId: this.id,
    };
    const cache = sink.kind === 'cache' ? { exchangeId: id, stageId, level: sink.level } : undefined;
    const packed = { own: pack(plan), ...locationsOf(set, peers) };
    this.outbox.send({ type: 'openSet', setId: set.id, plan: packed, cache, ...this.whereAndWhen() });
  }

  /** The thread knows the classes of all the `shipments`, and runs the functions of its `own`. */
  openService(serviceId: number, module: string, shipments: Shipment[], own: Shipment[]): void {
    const code = this.codeFor(prepare(currentSetUp(), own, this.app.setUps), withDependencies(shipments));
    this.outbox.send({ type: 'openService', serviceId, executorId: this.id, module, code, ...this.whereAndWhen() });
  }

  /** A child gets all that has changed. Another host keeps its own, and is offered what it lacks. */
  private environment(): Pick<StagePlan, 'env' | 'offered'> {
    const [own, env] = [this.connection.env, envWithoutSecret()];
    if (this.mirror !== undefined)
      return {
        env: derivedVariables(),
        offered: Object.keys(env).filter((name) => !(name in own) && maySupply(name, own)),
      };
    const changed = Object.keys({ ...own, ...env }).filter((name) => env[name] !== own[name]);
    return { env: changed.map((name) => [name, env[name]]), offered: [] };
  }

  private sendOnce(parcel: Parcel): Parcel {
    if (!this.parcels.has(parcel)) {
      this.outbox.stream(piecesOf(parcel));
      this.parcels.set(parcel, { ...parcel, bytes: NO_BYTES, checksum: crc32(parcel.bytes) });
      this.unreachable.register(parcel, { parcels: [parcel.id], handles: [] });
      this.listener.onHeld(parcel.bytes.length);
    }
    return this.parcels.get(parcel) as Parcel;
  }
}

function* piecesOf({ id, bytes }: Parcel): Generator<ToExecutor> {
  for (let at = 0; at < bytes.length; at += MB)
    yield { type: 'appendParcel', parcel: id, bytes: bytes.subarray(at, at + MB) };
}

function* filesFor(
  mirror: MirrorSender,
  shipments: Shipment[],
  { files, packages }: Application,
): Generator<ToExecutor> {
  for (const path of files.values()) yield* mirror.tree(path);
  for (const name of packages) yield* mirror.load(name, mainFile());
  for (const file of moduleFilesOf(shipments)) yield* mirror.packageOf(file);
  for (const file of shipments.flatMap(({ loads }) => loads)) yield* mirror.file(file);
  for (const [specifier, from] of loadsOf(shipments)) yield* mirror.load(specifier, from);
}
