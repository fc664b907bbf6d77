import { Context } from 'firesteel';
import { jobs } from './jobs';

async function main() {
  const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
  const results: Record<string, unknown> = {};
  for (const name of Object.keys(jobs)) {
    try {
      results[name] = await jobs[name](sc);
    } catch (error) {
      results[name] = String(error);
    }
  }
  await sc.stop();
  console.log(JSON.stringify(results));
}

void main();
