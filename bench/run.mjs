// Runs the workloads on firesteel and its peers, one after another, and prints the ratios. See docs/benchmarks.md.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';

const DATA_WORKLOADS = ['wordcount', 'sort', 'aggregate', 'join', 'pagerank', 'logistic'];
const WORKLOADS = [...DATA_WORKLOADS, 'csv', 'jsonl', 'parquet', 'tasks', 'jobs', 'start'];
const here = (name) => join(import.meta.dirname, name);
const ENGINES = {
  firesteel: { command: [process.execPath, here('firesteel.mjs')], workloads: WORKLOADS },
  spark: { command: [here('spark'), 'scala'], workloads: WORKLOADS },
  plain: { command: [process.execPath, here('plain.mjs')], workloads: DATA_WORKLOADS },
  pyspark: { command: [here('spark'), 'python'], workloads: [...DATA_WORKLOADS, 'start'] },
};

const program = new Command('npm run bench --')
  .argument('[workloads...]', `any of ${WORKLOADS.join(', ')}`, WORKLOADS)
  .addOption(new Option('--peers <names...>').choices(['spark', 'plain', 'pyspark']).default(['spark', 'plain']))
  .option('--scale <n>', 'the size of the inputs, which are 1.3 GB at 1', '1')
  .option('--seed <n>', 'for the inputs', '1')
  .option('--runs <n>', 'in each process; the best counts', '3')
  .option('--data <folder>', 'where the inputs are kept between runs', tmpdir())
  .parse();
const [workloads] = program.processedArgs;
const { peers, scale, seed, runs, data } = program.opts();
for (const name of workloads) if (!WORKLOADS.includes(name)) program.error(`Unknown workload ${name}`);

const inputs = join(data, `bench-inputs-${scale}-${seed}`);
if (!existsSync(join(inputs, 'done'))) {
  console.error(`Writing the inputs to ${inputs}`);
  execFileSync(process.execPath, [here('generate.mjs'), inputs, scale, seed], { stdio: 'inherit' });
  writeFileSync(join(inputs, 'done'), '');
}

function measure(engine, workload) {
  const [command, ...args] = ENGINES[engine].command;
  const began = performance.now();
  const { status, stdout, stderr } = spawnSync(
    command,
    [...args, workload, inputs, workload === 'start' ? '1' : runs],
    {
      encoding: 'utf8',
      // Spark gets two threads as well.
      env: { ...process.env, FIRESTEEL_MASTER: process.env.FIRESTEEL_MASTER ?? 'local[2]' },
    },
  );
  const whole = (performance.now() - began) / 1000;
  if (status !== 0) program.error(`${engine} failed on ${workload}:\n${stderr}`);
  const results = stdout.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));
  const seconds = workload === 'start' ? whole : Math.min(...results.map((result) => result.seconds));
  return { seconds, answers: results.map(({ answer }) => answer) };
}

// The first use installs Spark and compiles the peer, which must not be timed.
if (peers.includes('spark')) measure('spark', 'start');

const row = (cells) => console.log(`| ${cells.join(' | ')} |`);
console.log(`${availableParallelism()} cores (${cpus()[0].model}), Node ${process.versions.node}, scale ${scale}\n`);
const header = ['workload', 'firesteel (s)', ...peers.flatMap((peer) => [`${peer} (s)`, `${peer} ÷ firesteel`])];
row(header);
row(header.map(() => '---'));
for (const workload of workloads) {
  const own = measure('firesteel', workload);
  const others = peers.map((peer) =>
    ENGINES[peer].workloads.includes(workload) ? measure(peer, workload) : undefined,
  );
  const answers = new Set([own, ...others].flatMap((result) => result?.answers ?? []));
  if (answers.size !== 1) program.error(`The answers to ${workload} differ: ${[...answers].join(', ')}`);
  const cells = others.flatMap((other) =>
    other ? [other.seconds.toFixed(2), (other.seconds / own.seconds).toFixed(1)] : ['', ''],
  );
  row([workload, own.seconds.toFixed(2), ...cells]);
}
