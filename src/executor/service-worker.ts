// The entry point of a service's thread. Anything that goes uncaught ends it, and the driver is told what.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { loadModules } from '../closure/recipes.js';
import { Reviver } from '../closure/revive.js';
import { describeThrown } from '../closure/thrown.js';
import type { ClassTable } from '../codec/classes.js';
import { locate, type Mirror } from '../common/mirror.js';
import {
  type FromService,
  type Mail,
  type OpenService,
  type Place,
  type ToService,
  transferOf,
} from '../plan/services.js';
import { Handles } from './handles.js';
import { setUpThread } from './thread-setup.js';

export interface ServiceSetup {
  scratch: string;
  mirror: Mirror | undefined;
  service: OpenService;
}

/** What a service may use. */
export interface ServiceHost {
  classes: ClassTable;
  /** A fresh copy of the values in a parcel. */
  open(parcelId: number): unknown[];
  tell(body: unknown): void;
  mail<Body extends Mail['body']>(to: Place, body: Body): void;
}

export type ServiceMain = (host: ServiceHost) => { onMessage(body: never): unknown; onMail(body: never): void };

const port = parentPort as MessagePort;
const { scratch, mirror, service }: ServiceSetup = workerData;
const { serviceId, code } = service;
for (const event of ['uncaughtException', 'unhandledRejection']) {
  process.on(event, (error) => {
    const { message, stack } = describeThrown(error);
    port.postMessage({
      type: 'serviceEnded',
      serviceId,
      reason: `threw ${message.replace(/\.$/, '')}`,
      stack,
    } satisfies FromService);
    process.exit(1);
  });
}
setUpThread(mirror)(code);
await loadModules(code.parcels, code.steps);
const handles = new Handles(scratch);
const reviver = new Reviver(code.parcels, code.lasting, handles);
await handles.prepare(code, reviver);
reviver.reviveClasses();
const main: ServiceMain = (await import(locate(service.module))).default;
const running = main({
  classes: reviver.classes,
  open: (parcelId) => reviver.open(parcelId),
  tell: (body) => port.postMessage({ type: 'service', serviceId, body } satisfies FromService),
  mail(to, body): void {
    const mail: Mail = { type: 'mail', to, body };
    port.postMessage(mail, transferOf(mail));
  },
});
port.on('message', async (message: Mail | ToService) => {
  if (message.type === 'mail') running.onMail(message.body as never);
  else if (message.type === 'service') await running.onMessage(message.body as never);
  else await handles.forget().then(() => process.exit());
});
