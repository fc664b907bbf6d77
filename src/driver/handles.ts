// Broadcasts and resources as the driver has them. A function that captures one ships only its id.
import { types } from 'node:util';
import type { Broadcast, Resource } from '../api/shared.js';
import { type Call, capture, captureBroadcast, showCall } from '../closure/capture.js';
import { HANDLE, type Handle, type Shipment } from '../closure/parcel.js';
import { FiresteelError } from '../common/errors.js';
import { newId } from '../plan/graph.js';

export function newHandle(kind: Handle['kind'], shipment: Shipment): Handle {
  return { id: newId(), kind, shipment };
}

export class DriverBroadcast<T> implements Broadcast<T> {
  readonly [HANDLE]: Handle;

  constructor(
    private readonly call: Call,
    private held: T | undefined,
    private readonly driver: { destroyBroadcast(handleId: number, parcelId: number): void },
  ) {
    this[HANDLE] = newHandle('broadcast', captureBroadcast(call, held));
  }

  get value(): T {
    if (this[HANDLE].shipment !== undefined) return this.held as T;
    throw new FiresteelError(
      'BAD_ARGUMENT',
      `The ${showCall(this.call)} has been destroyed. Destroy it after its last use.`,
    );
  }

  destroy(): void {
    const { id, shipment } = this[HANDLE];
    this[HANDLE].shipment = undefined;
    this.held = undefined;
    if (shipment !== undefined) this.driver.destroyBroadcast(id, shipment.parcel.id);
  }
}

/** The driver makes its own on first use, so that a helper can serve both sides. */
export class DriverResource<T> implements Resource<T> {
  readonly [HANDLE]: Handle;
  private made: { value: T } | undefined;

  constructor(
    private readonly call: Call,
    private readonly create: () => T | Promise<T>,
    private readonly dispose: ((value: T) => unknown) | undefined,
    private readonly onStop: (() => unknown)[],
  ) {
    this[HANDLE] = newHandle('resource', capture(call, [create, dispose]));
  }

  get value(): T {
    if (this.made !== undefined) return this.made.value;
    const value = types.isAsyncFunction(this.create) ? Promise.resolve() : this.create();
    if (value instanceof Promise) {
      const message = `The ${showCall(this.call)} is made asynchronously, so only tasks can use it.`;
      throw new FiresteelError('BAD_ARGUMENT', `${message} On the driver, make one yourself.`);
    }
    this.made = { value };
    this.onStop.push(() => this.dispose?.(value));
    return value;
  }
}
