import Ajv from 'ajv';
import addFormats from 'ajv-formats';

const ajv = new Ajv({ allErrors: true });
addFormats(ajv);
ajv.addFormat('sku', /^[A-Z]{2}\d{2}$/);

const validate = ajv.compile({
  type: 'object',
  properties: { day: { type: 'string', format: 'date' }, sku: { type: 'string', format: 'sku' } },
  required: ['day', 'sku'],
});

export const rows = [
  { day: '2024-04-03', sku: 'AB12' },
  { day: '2024-02-31', sku: 'tea' },
];
export const compute = (row: unknown) => (validate(row) ? 'valid' : ajv.errorsText(validate.errors));
