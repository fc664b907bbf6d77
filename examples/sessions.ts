// Cuts a web log into sessions: a user's visits with no gap of over 30 minutes.
// Usage: firesteel submit examples/sessions.ts LOGS OUT, where each line of LOGS is `<ISO time> <user> <path>`.
import { Context } from 'firesteel';

interface Visit {
  time: number;
  path: string;
}

interface Session {
  user: string;
  start: number;
  end: number;
  pages: number;
  landing: string;
}

const GAP_MS: number = 30 * 60_000;

function* sessionsOf(user: string, visits: Iterable<Visit>): Generator<Session> {
  let session: Session | undefined;
  for (const { time, path } of visits) {
    if (session === undefined || time - session.end > GAP_MS) {
      if (session !== undefined) yield session;
      session = { user, start: time, end: time, pages: 0, landing: path };
    }
    session.end = time;
    session.pages++;
  }
  if (session !== undefined) yield session;
}

const [logs, out] = process.argv.slice(2);
const sc = new Context();
const malformed = sc.accumulator(0);

const sessions = sc
  .textFile(logs)
  .flatMap((line): [string, Visit][] => {
    const [stamp, user, path] = line.split(' ');
    const time = Date.parse(stamp);
    if (path !== undefined && !Number.isNaN(time)) return [[user, { time, path }]];
    malformed.add(1);
    return [];
  })
  // The visits of each user stream past in order, so a crawler with millions of them is no trouble.
  .mapGroups(sessionsOf, { sortBy: (visit) => visit.time })
  .cache();

await sessions.map((session) => JSON.stringify(session)).saveAsTextFile(out);
const { count, mean } = await sessions.map((session) => session.pages).stats();
console.log(`${count} sessions, with ${mean.toFixed(1)} pages on average; ${malformed.value} malformed lines`);
