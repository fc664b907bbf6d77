// The blocks of a checkpoint. One in a remote store is copied to a scratch file to be read.
import { appendFileSync } from 'node:fs';
import { codeOf, DamagedFile } from '../common/errors.js';
import type { Place } from '../common/files.js';
import { newFile } from '../io/new-file.js';
import { BatchFramer, type Block } from '../storage/block.js';
import { childOf, isRemote } from '../stores/paths.js';
import type { Feed } from './feed.js';
import type { Task } from './task.js';

export async function writeCheckpoint(feed: Feed, folder: string, task: Task): Promise<Block> {
  const path = childOf(folder, `part-${task.spec.partition}-${task.spec.taskId}`);
  const file = newFile(path, task.streams, { isPublished: true });
  task.onEnd(file.close);
  const writer = new BatchFramer(file.write);
  await feed.storeIn((batch) => writer.add(batch));
  file.finish();
  return { ...writer.summary(), file: path };
}

export function readCheckpoint(block: Block, task: Task): Block & Place {
  const { file: path, sizeBytes: size } = block;
  if (path === undefined || !isRemote(path)) return block;
  const file = task.newFile();
  try {
    for (const chunk of task.streams.chunks(task.streams.open({ path, size, version: '' }, 0, size)))
      appendFileSync(file, chunk);
  } catch (error) {
    throw codeOf(error) === 'INCONSISTENT' ? new DamagedFile(path, 'is missing') : error;
  }
  return { ...block, file, origin: path };
}
