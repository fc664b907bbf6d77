// Runs one workload on one engine in a process of its own, and gives its times, its answers and its peak memory.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const here = (name) => join(import.meta.dirname, name);
const COMMANDS = {
  firesteel: [process.execPath, here('firesteel.mjs')],
  spark: [here('spark'), 'scala'],
  plain: [process.execPath, here('plain.mjs')],
  pyspark: [here('spark'), 'python'],
};

/** The folder of the inputs, which are written if they are not there. With `last`, only as far as that file. */
export function inputsFor({ data, scale, seed }, last) {
  const inputs = join(data, `bench-inputs-${scale}-${seed}`);
  const done = [join(inputs, 'done'), join(inputs, `done-${last}`)];
  if (!done.some(existsSync)) {
    console.error(`Writing the inputs to ${inputs}`);
    execFileSync(process.execPath, [here('generate.mjs'), inputs, scale, seed, last ?? ''], { stdio: 'inherit' });
    writeFileSync(done[last ? 1 : 0], '');
  }
  return inputs;
}

/** Notes the most that each process under `pid` has had resident. It needs Linux. */
function notePeaks(pid, peaks) {
  try {
    peaks.set(pid, Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024);
    const children = readdirSync(`/proc/${pid}/task`).map((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8'),
    );
    for (const child of children.join('').match(/\d+/g) ?? []) notePeaks(Number(child), peaks);
  } catch {
    // It has just ended.
  }
}

export async function measure(engine, workload, inputs, runs, env = {}) {
  const [command, ...args] = COMMANDS[engine];
  const began = performance.now();
  // Spark gets two threads as well.
  const child = spawn(command, [...args, workload, inputs, workload === 'start' ? 1 : runs], {
    env: { FIRESTEEL_MASTER: 'local[2]', ...process.env, ...env },
  });
  const peaks = new Map();
  const timer = setInterval(() => notePeaks(child.pid, peaks), 250);
  const exited = once(child, 'exit').then(([status]) => [status, (performance.now() - began) / 1000]);
  const [stdout, stderr, [status, whole]] = await Promise.all([text(child.stdout), text(child.stderr), exited]);
  clearInterval(timer);
  if (status !== 0) throw new Error(`${engine} failed on ${workload}:\n${stderr}`);
  const results = stdout.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));
  const times = workload === 'start' ? [whole] : results.map(({ seconds }) => seconds);
  // Spark's launcher is a JVM that ends before the real one starts, so only its largest process counts.
  const megabytes =
    engine === 'spark' ? Math.max(0, ...peaks.values()) : [...peaks.values()].reduce((a, b) => a + b, 0);
  return { best: Math.min(...times), first: times[0], megabytes, answers: results.map(({ answer }) => answer) };
}
