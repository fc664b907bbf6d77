exports.withTax = (price) => price * 1.25;
