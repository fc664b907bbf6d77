import 'reflect-metadata';
import { plainToInstance, Type } from 'class-transformer';
import { IsInt, Length, Min, validate } from 'class-validator';

function Column(name: string) {
  return (target: object, key: string) => Reflect.defineMetadata('column', name, target, key);
}

class Named {
  @Length(3, 10)
  item: string;
}

class Order extends Named {
  @Column('order_count')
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
  const broken = errors.flatMap(({ constraints }) => Object.keys(constraints)).sort();
  return [Reflect.getMetadata('column', order, 'count'), order.count, ...broken];
}
