import { expect, test } from 'vitest';
import { Scheduler } from '../../dist/scheduler/scheduler.js';

let nextShuffleId = 0;
const node = (numPartitions, shuffles = []) => ({
  numPartitions,
  shuffles,
  parents: [],
  shipments: [],
  op: { kind: 'keyed', inputs: [] },
});
const shuffle = (label, ...args) => ({ id: nextShuffleId++, label, root: node(...args), sink: { kind: 'shuffle' } });

/** Drives a scheduler by hand, and names each task by its stage and partition. */
class Rig {
  nowMs = 0;
  running = new Map();
  commands = [];
  started = [];

  constructor(threads, { executors = 1, ...policy } = {}) {
    this.scheduler = new Scheduler({ maxTaskFailures: 3, maxResultBytes: 100, ...policy });
    this.threads = threads;
    for (let id = 0; id < executors; id++) this.addExecutor(id);
  }

  send(event) {
    for (const command of this.scheduler.handle(event, this.nowMs)) {
      this.commands.push(command);
      if (command.type !== 'launch') continue;
      const name = `${command.set.stage.target.label}${command.tasks.map(({ partition }) => partition)}`;
      this.running.set(name, command);
      this.started.push(name);
    }
  }

  addExecutor(executorId, place = {}) {
    this.send({ type: 'executorAdded', executorId, threads: this.threads, host: '', ...place });
  }

  replaceExecutor(executorId) {
    this.running.clear();
    this.send({ type: 'executorLost', executorId, reason: 'died' });
    this.addExecutor(executorId + 1);
  }

  submit(jobId, label, root) {
    this.send({
      type: 'jobSubmitted',
      jobId,
      target: { label, root, sink: { kind: 'collect' } },
      partitions: [...Array(root.numPartitions).keys()],
    });
  }

  end(name, outcome, output = {}, durationMs = 100) {
    const { executorId, batchId, tasks } = this.running.get(name);
    this.running.delete(name);
    const success = {
      status: 'succeeded',
      output: { file: name, digest: name, heapBytes: 1, ...output },
      metrics: { durationMs },
      updates: [],
    };
    this.send({ type: 'batchEnded', executorId, batchId, outcomes: tasks.map(() => outcome ?? success) });
  }

  finishAll() {
    for (const name of this.running.keys()) this.end(name);
  }

  wait(ms) {
    this.nowMs += ms;
    this.send({ type: 'tick' });
  }

  /** The executor of each running task. */
  places() {
    return Object.fromEntries([...this.running].map(([name, { executorId }]) => [name, executorId]));
  }

  of(type) {
    return this.commands.filter((command) => command.type === type);
  }
}

const FAILED = { status: 'failed', thrown: {}, retry: 'anywhere' };
const lost = (file) => ({ status: 'inputLost', files: [file] });

test('a stage waits for its shuffles, and independent stages run together', () => {
  const rig = new Rig(4);
  rig.submit(1, 'r', node(1, [shuffle('a', 2), shuffle('b', 1)]));
  expect(rig.started.toSorted()).toEqual(['a0', 'a1', 'b0']);
  rig.end('a0');
  rig.end('b0');
  expect(rig.started).toHaveLength(3);
  rig.finishAll();
  expect(rig.started.slice(3)).toEqual(['r0']);
  expect(rig.of('jobSucceeded')).toMatchObject([{ jobId: 1, results: [{ digest: 'r0' }] }]);
});

test('jobs share a running shuffle, reuse a finished one, and release it without a leak', () => {
  const rig = new Rig(4);
  const shared = shuffle('a', 2);
  rig.submit(1, 'x', node(1, [shared]));
  rig.submit(2, 'y', node(1, [shared]));
  rig.send({ type: 'jobCancelled', jobId: 1 });
  rig.finishAll();
  rig.submit(3, 'z', node(1, [shared]));
  rig.finishAll();
  expect(rig.started).toEqual(['a0', 'a1', 'y0', 'z0']);
  rig.send({ type: 'exchangeReleased', exchangeId: shared.id });
  expect(
    rig
      .of('discard')
      .at(-1)
      .files.map(({ file }) => file),
  ).toEqual(['a0', 'a1']);
  expect(rig.scheduler.load).toBe(0);
});

test('a small job does not wait behind a large one', () => {
  const rig = new Rig(2);
  rig.submit(1, 'big', node(100));
  rig.submit(2, 'small', node(1));
  rig.end('big0');
  expect(rig.started).toEqual(['big0', 'big1', 'small0']);
});

test('a task is retried up to the limit, and then its job fails and the rest is cancelled', () => {
  const rig = new Rig(2);
  rig.submit(1, 'r', node(5));
  for (let i = 0; i < 3; i++) rig.end('r0', FAILED);
  expect(rig.started).toEqual(['r0', 'r1', 'r0', 'r0']);
  expect(rig.of('jobFailed')).toMatchObject([{ failure: { partition: 0, failures: 3 } }]);
  expect(rig.of('forgetSet')).toHaveLength(1);
  rig.end('r1');
  expect(rig.of('discard')).toMatchObject([{ files: [{ file: 'r1' }] }]);
  expect(rig.scheduler.load).toBe(0);
});

test('a failure that would only repeat is not retried', () => {
  const rig = new Rig(1);
  rig.submit(1, 'r', node(1));
  rig.end('r0', { ...FAILED, retry: 'never' });
  expect([rig.started, rig.of('jobFailed').length]).toEqual([['r0'], 1]);
});

test('a lost output reruns just its map task, and the reducers that had not finished', () => {
  const rig = new Rig(1);
  const input = shuffle('a', 2);
  rig.submit(1, 'r', node(2, [input]));
  for (const name of ['a0', 'a1', 'r0']) rig.end(name);
  rig.end('r1', lost('a1'));
  rig.finishAll();
  expect(rig.started).toEqual(['a0', 'a1', 'r0', 'r1', 'a1', 'r1']);
});

test('if it comes back different, all that was computed from it runs again', () => {
  const rig = new Rig(1);
  const first = shuffle('a', 1);
  const second = shuffle('b', 1, [first]);
  rig.submit(1, 'r', node(2, [first, second]));
  for (const name of ['a0', 'b0', 'r0']) rig.end(name);
  rig.end('r1', lost('a0'));
  rig.end('a0', undefined, { digest: 'other' });
  rig.finishAll();
  expect(rig.started.slice(4)).toEqual(['a0', 'b0', 'r0', 'r1']);
  expect(rig.of('jobSucceeded')[0].revision).toBeGreaterThan(0);
});

test('an output that is lost again and again fails the job', () => {
  const rig = new Rig(1);
  const input = shuffle('a', 1);
  rig.submit(1, 'r', node(1, [input]));
  for (let i = 0; i < 4; i++) {
    rig.end('a0');
    rig.end('r0', lost('a0'));
  }
  expect([rig.of('jobFailed').length, rig.running.size]).toEqual([1, 0]);
});

test('a task that keeps killing the executor fails its own job, and not the one beside it', () => {
  const rig = new Rig(2);
  rig.submit(1, 'killer', node(1));
  rig.submit(2, 'bystander', node(1));
  for (let executorId = 0; rig.running.size > 0; ) {
    if (rig.running.has('killer0')) rig.replaceExecutor(executorId++);
    else rig.end('bystander0');
  }
  expect(rig.of('jobFailed').map(({ jobId }) => jobId)).toEqual([1]);
  expect(rig.of('jobSucceeded').map(({ jobId }) => jobId)).toEqual([2]);
});

test('quick tasks go in batches, and those handed back run later', () => {
  const rig = new Rig(1);
  rig.submit(1, 'r', node(7));
  rig.end('r0', undefined, {}, 1);
  rig.end('r1,2,3,4', { status: 'notRun' });
  rig.finishAll();
  expect(rig.started).toEqual(['r0', 'r1,2,3,4', 'r1,2,3,4', 'r5', 'r6']);
});

test('the death of one batch does not set its executor aside', () => {
  const rig = new Rig(1, { executors: 2 });
  rig.submit(1, 'r', node(12));
  rig.end('r0', undefined, {}, 1);
  rig.end('r2,3,4,5', { status: 'died', reason: 'exited' });
  rig.finishAll();
  expect(rig.of('jobSucceeded')).toHaveLength(1);
  expect(rig.of('report').filter(({ name }) => name === 'executorSetAside')).toEqual([]);
});

test('results past the limit end the job', () => {
  const rig = new Rig(1);
  rig.submit(1, 'r', node(3));
  for (const name of ['r0', 'r1']) rig.end(name, undefined, { heapBytes: 60 });
  expect([rig.of('jobTooLarge').length, rig.started]).toEqual([1, ['r0', 'r1']]);
});

test('a cached RDD is computed once, and only for the partitions that jobs need', () => {
  const rig = new Rig(4);
  const cached = node(3);
  cached.cache = { id: nextShuffleId++, label: 'c', root: cached, sink: { kind: 'cache' } };
  rig.send({ type: 'jobSubmitted', jobId: 1, target: { label: 'x', root: cached, sink: {} }, partitions: [1] });
  expect(rig.started).toEqual(['c1']);
  rig.submit(2, 'y', cached);
  rig.finishAll();
  expect(rig.started.toSorted()).toEqual(['c0', 'c1', 'c2', 'x1', 'y0', 'y1', 'y2']);
  rig.submit(3, 'z', cached);
  rig.end('z2', lost('c2'));
  rig.finishAll();
  expect(rig.started.filter((name) => name[0] === 'c').slice(3)).toEqual(['c2']);
  expect(rig.of('jobSucceeded')).toHaveLength(3);
});

function cachedOn(rig, count) {
  const cached = node(count);
  cached.cache = { id: nextShuffleId++, label: 'c', root: cached, sink: { kind: 'cache' } };
  rig.submit(0, 'first', cached);
  rig.finishAll();
  return cached;
}

test('a task waits a little for the executor that holds its block, and then goes to another', () => {
  const rig = new Rig(1);
  const cached = cachedOn(rig, 2);
  rig.addExecutor(1);
  rig.submit(1, 'r', cached);
  rig.wait(400);
  expect(rig.places()).toEqual({ r0: 0 });
  rig.wait(100);
  expect(rig.places()).toEqual({ r0: 0, r1: 1 });
});

test('threads are shared by job, however many stages each has ready', () => {
  const rig = new Rig(4);
  rig.submit(1, 'wide', node(1, [shuffle('a', 9), shuffle('b', 9), shuffle('c', 9), shuffle('d', 9)]));
  rig.submit(2, 'r', node(9));
  for (const name of ['a0', 'b0', 'c0', 'd0']) rig.end(name);
  expect([...rig.running.keys()].filter((name) => name[0] === 'r')).toHaveLength(2);
});

test('tasks that are running when an input is lost go on, and count if they succeed', () => {
  const rig = new Rig(1, { executors: 2 });
  rig.submit(1, 'r', node(3, [shuffle('a', 2)]));
  for (const name of ['a0', 'a1']) rig.end(name);
  rig.running.delete('r1');
  rig.send({ type: 'executorLost', executorId: 1, reason: 'died' });
  rig.finishAll();
  expect(rig.started).toEqual(['a0', 'a1', 'r0', 'r1', 'a1', 'r1', 'r2']);
  expect(rig.of('jobSucceeded')).toHaveLength(1);
});

test('a retry prefers another executor, and the last attempt waits for one', () => {
  const rig = new Rig(1, { executors: 2 });
  rig.submit(1, 'r', node(2));
  rig.end('r0', FAILED);
  expect(rig.places()).toEqual({ r1: 1 });
  rig.wait(3000);
  rig.end('r0', FAILED);
  rig.wait(60_000);
  rig.end('r1');
  expect(rig.places()).toEqual({ r0: 1 });
});

test('a fault of one host is tried once on each', () => {
  const rig = new Rig(1, { executors: 2 });
  rig.submit(1, 'r', node(1));
  for (let i = 0; i < 2; i++) rig.end('r0', { ...FAILED, retry: 'elsewhere' });
  expect([rig.of('launch').map(({ executorId }) => executorId), rig.of('jobFailed').length]).toEqual([[0, 1], 1]);
});

test('a straggler is copied once, the first to succeed wins, and the other is cancelled', () => {
  const rig = new Rig(1, { executors: 3, speculation: true });
  rig.submit(1, 'r', node(4));
  const straggler = rig.running.get('r0');
  for (const name of ['r1', 'r2']) rig.end(name);
  rig.wait(299);
  expect(rig.started).toHaveLength(4);
  rig.wait(1);
  expect(rig.running.get('r0')).toMatchObject({ executorId: 2, tasks: [{ attempt: 1 }] });
  rig.end('r0', undefined, { file: 'winner' });
  expect(rig.of('cancelBatch')).toMatchObject([{ executorId: 0, batchId: straggler.batchId }]);
  rig.running.set('r0', straggler);
  rig.end('r0', undefined, { file: 'loser' });
  rig.end('r3');
  expect([rig.of('jobSucceeded')[0].results[0].file, rig.of('discard')[0].files[0].file]).toEqual(['winner', 'loser']);
});

test('a host whose executors keep dying cannot fail a job, and is set aside', () => {
  const rig = new Rig(1);
  rig.addExecutor(1, { site: 'bad' });
  rig.submit(1, 'r', node(9));
  for (let bad = 1, round = 0; rig.running.size > 0; round++) {
    const [name] = Object.entries(rig.places()).find(([, id]) => id === bad) ?? [];
    if (rig.running.delete(name)) {
      rig.send({ type: 'executorLost', executorId: bad, reason: 'died' });
      rig.addExecutor(++bad, { site: 'bad' });
    }
    rig.wait(1000);
    if (round % 12 === 11) rig.end(Object.entries(rig.places()).find(([, id]) => id === 0)[0]);
  }
  expect(rig.of('jobSucceeded')).toHaveLength(1);
  expect(rig.of('report').map(({ name }) => name)).toContain('executorSetAside');
});

test('an executor that can reach no other is set aside, and those that it blamed come back', () => {
  const rig = new Rig(1, { executors: 4 });
  const input = shuffle('a', 4);
  rig.submit(1, 'r', node(40, [input]));
  for (const name of ['a0', 'a1', 'a2', 'a3']) rig.end(name);
  for (const server of [1, 2]) {
    const [name] = Object.entries(rig.places()).find(([own, id]) => id === 0 && own[0] === 'r');
    rig.end(name, { status: 'inputLost', files: [], unreachable: server });
  }
  rig.finishAll();
  const last = rig.of('launch').slice(-12);
  expect(new Set(last.map(({ executorId }) => executorId))).toEqual(new Set([1, 2, 3]));
});

test('a task goes to a host that has its part of a file', () => {
  const rig = new Rig(2, { executors: 0 });
  for (const [id, host] of ['a.example.com', 'b'].entries()) rig.addExecutor(id, { host });
  const hosts = [['b.example.com', 'c'], ['b'], ['a'], ['elsewhere']];
  rig.submit(1, 'r', { ...node(4), splits: hosts.map((own) => [{ hosts: own }]) });
  expect(rig.places()).toEqual({ r0: 1, r1: 1, r2: 0, r3: 0 });
});
