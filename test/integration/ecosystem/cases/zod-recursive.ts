import { z } from 'zod';

const Folder = z.object({
  name: z.string().trim(),
  get inside() {
    return z.array(Folder).default([]);
  },
});

export const rows = [
  { name: ' a ', inside: [{ name: ' b ' }] },
  { name: 'a', inside: [{ name: 'b', inside: [{ name: 3 }] }] },
];
export function compute(row: unknown) {
  const parsed = Folder.safeParse(row);
  return parsed.success ? parsed.data : parsed.error.issues[0].path.join('.');
}
