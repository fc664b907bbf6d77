// Adds to each event what an HTTP API knows of its user, asking once for each user.
// Usage: firesteel submit examples/enrich.ts EVENTS API OUT
// Each line of EVENTS is JSON with a `user`, and API answers GET /users/<user> with JSON, or with 404.
import { Context, TaskContext } from 'firesteel';

const [input, api, out] = process.argv.slice(2);

async function profileOf(user: string): Promise<[string, unknown]> {
  const signal = AbortSignal.any([TaskContext.get().signal, AbortSignal.timeout(10_000)]);
  const response = await fetch(`${api}/users/${encodeURIComponent(user)}`, { signal });
  if (response.status === 404) return [user, null];
  if (!response.ok) throw new Error(`HTTP ${response.status} for the user ${user}`);
  return [user, await response.json()];
}

const sc = new Context();
const events = sc
  .textFile(input)
  .map((line): { user: string } => JSON.parse(line))
  .keyBy((event) => event.user);
const profiles = events.keys().distinct().mapAsync(profileOf, { concurrency: 8, ratePerSecond: 100, retries: 3 });

await events
  .join(profiles)
  .map(([, [event, profile]]) => JSON.stringify({ ...event, profile }))
  .saveAsTextFile(out);
