// A process that clears up after a driver which is killed, where no executor is its child to do so.
import { Socket } from 'node:net';
import { removeFolder } from '../common/owner.js';
import { discardAll } from '../io/destination.js';
import { Channel } from '../net/channel.js';
import type { Guard } from '../plan/messages.js';
import { stopWaitingForStores } from '../stores/retries.js';

let guard: Guard | undefined;
await new Channel<Guard, never>(new Socket({ fd: 3 }), (message) => {
  guard = message;
}).closed;
removeFolder(process.argv[2]);
stopWaitingForStores();
await discardAll(guard?.folders ?? [], guard?.variables);
