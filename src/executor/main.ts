// The process of a local executor, which talks to its driver over an inherited socket.
import { Socket } from 'node:net';
import { Executor } from './executor.js';

const executor = new Executor(JSON.parse(process.argv[2]), new Socket({ fd: 3 }));
await executor.ended;
// The whole process group goes, with anything that tasks started, and no thread can hold that up.
process.kill(process.platform === 'win32' ? process.pid : -process.pid, 'SIGKILL');
