#!/usr/bin/env node
// The `firesteel` command.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { executorCommand } from './executor.js';
import { reportAndExit } from './report.js';
import { submitCommand } from './submit.js';

const { version, description } = createRequire(import.meta.url)('../../package.json');
const program = new Command('firesteel').description(description).version(version).enablePositionalOptions();
program.addCommand(submitCommand()).addCommand(executorCommand());
program.parseAsync().catch(reportAndExit);
