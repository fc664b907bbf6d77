import Joi from 'joi';

const schema = Joi.object({
  item: Joi.string().lowercase().required(),
  count: Joi.number().integer().min(1).default(1),
}).messages({ 'number.min': '{#key} is too small' });

export const rows = [{ item: 'TEA' }, { item: 'jam', count: 0 }];
export function compute(row: unknown) {
  const { value, error } = schema.validate(row);
  return error?.message ?? value;
}
