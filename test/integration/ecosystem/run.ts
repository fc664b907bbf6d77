// firesteel submit run.ts CASE…
// Computes each case on the driver and then in tasks, and prints a line of JSON for each of the two.
import { Context } from 'firesteel';

const cases = [];
for (const name of process.argv.slice(2)) cases.push({ name, ...(await import(`./cases/${name}.ts`)) });

async function report(name: string, side: string, work: () => Promise<unknown[]>) {
  const result = await work().catch((error) => `${error}`);
  console.log(JSON.stringify({ case: name, side, result }));
}

const sc = new Context({ maxTaskFailures: 1 });
for (const { name, rows, compute } of cases) {
  await report(name, 'driver', async () => Promise.all(rows.map((row: unknown) => compute(row))));
  await report(name, 'tasks', async () => sc.parallelize(rows, 2).mapAsync(compute).collect());
}
await sc.stop();
for (const { close } of cases) await close?.();
