import { readdirSync } from 'node:fs';
import { test } from 'vitest';
import { folder } from '../support/helpers.js';
import { killAtEachStep } from '../support/kills.js';

test.each(['whole', 'partitions'])(
  'on a local disk, a kill of the driver at each step of a commit leaves the old or the new: %s',
  (mode) => killAtEachStep(folder(), mode, (dir) => readdirSync(dir)),
);
