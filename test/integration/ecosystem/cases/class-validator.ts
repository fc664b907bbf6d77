import 'reflect-metadata';
import { plainToInstance, Type } from 'class-transformer';
import { IsInt, Length, Min, validate } from 'class-validator';

class Order {
  @Length(3, 10)
  item: string;

  @Type(() => Number)
  @IsInt()
  @Min(1)
  count: number;
}

export const rows = [
  { item: 'tea', count: '2' },
  { item: 'x', count: '0' },
];
export async function compute(row: object) {
  const order = plainToInstance(Order, row);
  const errors = await validate(order);
  return [order.count, ...errors.flatMap(({ constraints }) => Object.keys(constraints))];
}
