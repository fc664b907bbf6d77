// Executors that a cluster manager places. A broker asks for them, and they fetch the engine and call the driver.
import { randomBytes } from 'node:crypto';
import { FiresteelError } from '../common/errors.js';
import { notify, oneLine } from '../common/text.js';
import { bindingOf } from '../net/address.js';
import type { Guard } from '../plan/messages.js';
import { bootstrapScript } from './bootstrap.js';
import { Broker, type BrokerPlan, type FromBroker } from './broker.js';
import type { Cluster, ClusterListener, Connection, Manager } from './cluster.js';
import { Listener, type ListenLayout, type Place } from './listener.js';

/** How long after an executor's connection has dropped the manager has to say why. */
const DIAGNOSIS_MS = 3000;
/** How often the user is told that a job has no executor yet. */
const PATIENCE_MS = 60_000;

export interface ManagedLayout extends Pick<ListenLayout, 'memoryBytes' | 'timeoutMs' | 'scratch' | 'engine'> {
  cores: number;
  driverHost: string | undefined;
  driverPort: number;
}

export class ManagedCluster implements Cluster, Manager {
  readonly manager: Manager = this;
  readonly retryMs: number = 1000;
  private readonly key: Buffer = randomBytes(32);
  private readonly calls: Listener;
  /** Those that have been asked for. Each that has called has a way to say why it ended. */
  private readonly asked: Map<string, ((reason: string) => void) | undefined> = new Map();
  private setPlace: (place: Place) => void = () => {};
  private broker: Broker | undefined;
  private reminder: NodeJS.Timeout | undefined;

  constructor(
    private readonly plan: BrokerPlan,
    private readonly layout: ManagedLayout,
    private readonly listener: ClusterListener,
  ) {
    const place: Promise<Place> = new Promise((resolve) => {
      this.setPlace = resolve;
    });
    const onConnection = (connection: Connection): void => listener.onConnection(this.withDiagnosis(connection));
    this.calls = new Listener({ ...layout, place, key: this.key }, { ...listener, onConnection });
  }

  private withDiagnosis(connection: Connection): Connection {
    const ended: Promise<string> = new Promise((resolve) => {
      const explain = (reason: string): void => {
        resolve(reason);
        // It has lost its place, even if it is still running.
        connection.kill();
      };
      if (this.asked.has(connection.name)) this.asked.set(connection.name, explain);
      void connection.ended.then((reason) => {
        const isExpected = this.broker === undefined || !this.asked.has(connection.name);
        if (isExpected) resolve(reason);
        else setTimeout(resolve, DIAGNOSIS_MS, reason).unref();
      });
    });
    return { ...connection, ended };
  }

  private open(): Broker {
    let hasOpened = false;
    const broker: Broker = new Broker(this.plan, (message) => {
      hasOpened ||= message.type === 'opened';
      if (this.broker === broker) this.hear(message);
    });
    broker.send({ type: 'open', secret: this.key.toString('hex'), settings: this.plan.settings });
    void broker.ended.then((output) => {
      if (this.broker !== broker) return;
      if (!hasOpened) return this.fail(this.plan.explain(output));
      // The next takes over at once, so that there is always one to give things back.
      this.broker = this.open();
      const reason = `was lost with the process that deals with ${this.plan.title}`;
      for (const name of [...this.asked.keys()]) this.hear({ type: 'ended', name, reason });
    });
    return broker;
  }

  private fail(message: string): void {
    this.broker?.hangUp();
    this.broker = undefined;
    this.listener.onFailure(new FiresteelError('EXECUTOR_FAILED', message));
  }

  private hear(message: FromBroker): void {
    if (message.type === 'failed') this.fail(message.message);
    else if (message.type === 'notice') notify(oneLine(message.message));
    else if (message.type === 'opened') {
      const { driverHost = message.host, driverPort: port } = this.layout;
      const host = bindingOf(driverHost) ?? (message.host.includes(':') ? '::' : '0.0.0.0');
      this.setPlace({ address: { host, port }, driverHost });
    } else {
      const explain = this.asked.get(message.name);
      if (explain === undefined) this.listener.onEnded(message.name, message.reason);
      else explain(message.reason);
    }
  }

  start(name: string): void {
    this.asked.set(name, undefined);
    this.broker ??= this.open();
    this.calls.address.then(
      (driver) => {
        const script = bootstrapScript({ name, driver, cores: this.layout.cores });
        if (this.asked.has(name)) this.broker?.send({ type: 'start', name, script });
      },
      () => {},
    );
  }

  stop(name: string): void {
    this.asked.delete(name);
    this.broker?.send({ type: 'stop', name });
  }

  update(isNeeded: boolean, ready: number): void {
    this.calls.update(isNeeded, ready);
    if (isNeeded && ready === 0) {
      const message = `waiting for executors from ${this.plan.title}. See that it answers and has room for one, or lower executorCores and executorMemory.`;
      this.reminder ??= setInterval(() => notify(message), PATIENCE_MS);
    } else {
      clearInterval(this.reminder);
      this.reminder = undefined;
    }
  }

  guard(guard: Guard): void {
    this.calls.guard(guard);
  }

  async close(): Promise<void> {
    const { broker } = this;
    this.broker = undefined;
    clearInterval(this.reminder);
    await Promise.all([this.calls.close(), broker?.close()]);
  }
}
