// npm run simulate                    100,000 seeds
// npm run simulate -- --seeds 500     that many, from --from or 0
// npm run simulate -- --seed 17       one, with every event and command printed
import { inspect, parseArgs } from 'node:util';
import { simulate } from './world.js';

const text = { type: 'string' };
const { seed, seeds = 100_000, from = 0 } = parseArgs({ options: { seed: text, seeds: text, from: text } }).values;

function log(nowMs, arrow, { type, set, stage, target, failure, results: _, outcomes, ...rest }) {
  const label = (target ?? (set ?? failure)?.stage.target ?? stage?.target)?.label;
  const ends = outcomes?.map(({ status, output, files }) => `${status} ${output?.file ?? files ?? ''}`.trim());
  const details = Object.entries({ label, setId: set?.id, ends, ...rest }).filter(([, value]) => value !== undefined);
  console.log(
    String(nowMs).padStart(6),
    arrow,
    type,
    inspect(Object.fromEntries(details), { breakLength: Infinity, compact: true }),
  );
}

if (seed !== undefined) simulate(Number(seed), log);
else for (let i = 0; i < Number(seeds); i++) simulate(Number(from) + i);
console.log(seed === undefined ? `${seeds} seeds passed.` : `Seed ${seed} passed.`);
