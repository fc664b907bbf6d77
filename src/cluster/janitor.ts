// A process that clears up after a driver which is killed, where no executor is its child to do so.
import { Socket } from 'node:net';
import { removeFolder } from '../common/owner.js';
import { discardStaging } from '../io/commit.js';
import { Channel } from '../net/channel.js';
import type { ToExecutor } from '../plan/messages.js';

let guarded: string[] = [];
await new Channel<ToExecutor & { type: 'guardStaging' }, never>(new Socket({ fd: 3 }), ({ folders }) => {
  guarded = folders;
}).closed;
removeFolder(process.argv[2]);
for (const folder of guarded) discardStaging(folder);
