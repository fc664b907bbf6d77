const { z } = require('zod');

const Order = z.object({ item: z.string().trim(), count: z.coerce.number().int().positive() });

class Line {
  constructor(item, count) {
    this.item = item;
    this.count = count;
  }

  doubled() {
    return new Line(this.item, this.count * 2);
  }
}

module.exports = { Line, Order };
