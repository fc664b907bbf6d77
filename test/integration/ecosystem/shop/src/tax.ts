const RATE = 0.25;

export const withTax = (price: number) => price * (1 + RATE);
