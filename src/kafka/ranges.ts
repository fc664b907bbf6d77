// Ranges of offsets, and what is said when Kafka no longer has them.
import { FiresteelError } from '../common/errors.js';

/**
 * An offset alone does not name a message: a topic that is made again starts from 0, and a new leader may have cut the
 * log short. So a range also has the topic's id and the leader's epoch under which its offsets were seen. Either is
 * missing where the offsets come from a checkpoint or a group that did not record it.
 */
export interface OffsetRange {
  topic: string;
  partition: number;
  from: number;
  /** The first offset that is not in it. */
  until: number;
  topicId?: string;
  epoch?: number;
}

export interface Loss {
  /** A sentence without its full stop. */
  cause: string;
  /** What skipping does, which completes "To …". */
  skipping: string;
}

export function lossError({ cause, skipping }: Loss): FiresteelError {
  return new FiresteelError('INCONSISTENT', `${cause}. To ${skipping}, pass { onDataLoss: 'skip' }.`);
}

export function showPartition({ topic, partition }: OffsetRange): string {
  return `${topic}, partition ${partition}`;
}

export function remade(topic: string): Loss {
  return {
    cause: `The topic ${topic} has been deleted and made again, so any messages of the old one that had yet to be read are lost`,
    skipping: 'read the new one from its start',
  };
}

export function deleted(range: OffsetRange, start: number): Loss {
  return {
    cause: `Kafka has deleted the offsets ${range.from} to ${start - 1} of ${showPartition(range)}, before they were read`,
    skipping: 'go on without them',
  };
}

export function truncated(range: OffsetRange, end: number): Loss {
  return {
    cause: `Kafka has lost the offsets ${end} to ${range.until - 1} of ${showPartition(range)}, when its leader changed, and gives them to other messages`,
    skipping: `go on from offset ${end}`,
  };
}

export function shorter(range: OffsetRange, end: number): Loss {
  return {
    cause: `Partition ${range.partition} of ${range.topic} ends at ${end}, and has been read up to ${range.until}, so the topic may have been made again`,
    skipping: 'read it from its start',
  };
}
