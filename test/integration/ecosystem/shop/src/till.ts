import type { Context } from 'firesteel';

export class Till {
  private readonly fee = 1;

  constructor(
    private readonly sc: Context,
    private readonly rate: number,
    private readonly currency: string,
  ) {}

  convert(price: number) {
    return price * this.rate;
  }

  labels(prices: number[]) {
    return this.sc
      .parallelize(prices, 2)
      .map((price) => `${this.convert(price)} ${this.currency}`)
      .collect();
  }

  charges(prices: number[]) {
    return this.sc
      .parallelize(prices, 2)
      .mapAsync(async (price) => (await Promise.resolve(this.convert(price))) + this.fee)
      .collect();
  }
}
