import { addMethod, number, object, setLocale, string } from 'yup';

setLocale({ number: { min: ({ path, min }) => `${path} is under ${min}` } });
addMethod(string, 'shouted', function () {
  return this.transform((text) => `${text}!`);
});

const schema = object({ item: string().shouted().required(), count: number().min(1) });

export const rows = [
  { item: 'tea', count: '2' },
  { item: 'jam', count: 0 },
];
export const compute = (row: unknown) => schema.validate(row).catch((error) => error.message);
