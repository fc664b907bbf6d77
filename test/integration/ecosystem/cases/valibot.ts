import * as v from 'valibot';

v.setGlobalMessage((problem) => `not ${problem.expected}`);

const Item = v.pipe(v.string(), v.trim(), v.toUpperCase());

export const rows = [' tea ', 7];
export function compute(row: unknown) {
  const parsed = v.safeParse(Item, row);
  return parsed.success ? parsed.output : parsed.issues[0].message;
}
