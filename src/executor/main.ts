// The process of an executor. It talks over an inherited socket to whatever started it: the driver, or on another
// host the `firesteel executor` command, which passes the messages on.
import { Socket } from 'node:net';
import { removeFolder } from '../common/owner.js';
import { Channel } from '../net/channel.js';
import type { FromExecutor, ToExecutor } from '../plan/messages.js';
import { stopWaitingForStores } from '../stores/retries.js';
import { Executor } from './executor.js';

let executor: Executor | undefined;
const channel: Channel<ToExecutor, FromExecutor> = new Channel(new Socket({ fd: 3 }), (message) => {
  if (message.type === 'start') executor = new Executor(message.config, channel);
  else executor?.receive(message);
});
process.on('SIGTERM', () => channel.send({ type: 'leaving' }));
await channel.closed;
stopWaitingForStores();
try {
  await executor?.shutDown();
  removeFolder(process.argv[2]);
} finally {
  // The whole process group goes, with anything that tasks started, and no thread can hold that up.
  process.kill(process.platform === 'win32' ? process.pid : -process.pid, 'SIGKILL');
}
