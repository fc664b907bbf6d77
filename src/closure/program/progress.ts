// How far the user's program has got, as the stack showed at each of its calls into firesteel.

export interface Frame {
  url: string;
  offset: number;
}

let latest: Frame[] = [];
let clock = 0;
/** For each script, the offsets that have been on the stack, and when each last was. */
const visits: Map<string, Map<number, number>> = new Map();

/** A call that the engine makes by itself, as for a stream's batch, has no frames of the program's and says nothing. */
export function noteStack(frames: Frame[]): void {
  if (frames.length === 0) return;
  latest = frames;
  clock++;
  for (const { url, offset } of frames) {
    if (!visits.has(url)) visits.set(url, new Map());
    visits.get(url)?.set(offset, clock);
  }
}

/** Innermost first. Async functions that await the call are there too. */
export function latestStack(): Frame[] {
  return latest;
}

export function visitsTo(urls: string[]): { offset: number; time: number; isCurrent: boolean }[] {
  return [...new Set(urls)]
    .flatMap((url) => Array.from(visits.get(url) ?? []))
    .map(([offset, time]) => ({ offset, time, isCurrent: time === clock }))
    .sort((a, b) => b.time - a.time);
}

/** Goes up when the program calls from somewhere new. */
export function placesVisited(): number {
  return [...visits.values()].reduce((sum, offsets) => sum + offsets.size, 0);
}
