// The names of the files in an executor's scratch folder.
import { basename, join } from 'node:path';

/** How the names of a task's files start, so that the executor can remove them if the thread dies. */
export function filePrefixOf(taskId: number): string {
  return `task-${taskId}-`;
}

export function parcelFileOf(scratch: string, parcelId: number): string {
  return join(scratch, `parcel-${parcelId}`);
}

export function isParcelFile(file: string): boolean {
  return basename(file).startsWith('parcel-');
}
