// The process of the broker for Kubernetes. See `../broker.ts`.
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { messageOf } from '../../common/errors.js';
import { removeFolder } from '../../common/owner.js';
import type { FromBroker, ToBroker } from '../broker.js';
import { ExecutorPods } from './executor-pods.js';
import type { ExecutorSettings } from './plan.js';

const driver = new Socket({ fd: 3 }).on('error', () => {});
const send = (message: FromBroker): void => void driver.write(`${JSON.stringify(message)}\n`);
let pods: ExecutorPods | undefined;
// It has work to do after the driver has been told to end.
process.on('SIGTERM', () => {});

try {
  for await (const line of createInterface(driver)) {
    const request: ToBroker<ExecutorSettings> = JSON.parse(line);
    if (request.type === 'open') {
      pods = new ExecutorPods(request.settings, send);
      await pods.open(request.secret);
      void pods.follow();
    } else if (request.type === 'stop') await pods?.stop(request.name);
    else if (!driver.readableEnded) await pods?.start(request.name, request.script);
  }
} catch (error) {
  send({ type: 'failed', message: messageOf(error) });
}
await pods?.close();
removeFolder(process.argv[2]);
process.exit();
