// Tells the user of the few things that the scheduler reports and that they should know of without asking.
import { notify } from '../common/text.js';
import type { Report } from '../scheduler/events.js';

export class Notices {
  /** By stage. */
  private readonly skipped: Map<number, number> = new Map();

  hear({ name, event }: Report): void {
    if (name === 'executorSetAside') {
      notify(`executor ${event.executorId} ${event.reason}, so it gets no tasks for ${event.durationMs / 1000} s.`);
    } else if (name === 'taskEnd' && event.metrics?.skippedRows) {
      this.skipped.set(event.stageId, (this.skipped.get(event.stageId) ?? 0) + event.metrics.skippedRows);
    } else if (name === 'stageEnd' && this.skipped.has(event.stageId)) {
      const count = this.skipped.get(event.stageId);
      this.skipped.delete(event.stageId);
      notify(
        `${event.name} skipped ${count} malformed ${count === 1 ? 'row' : 'rows'}. To see them, set onBadRow: 'keep'.`,
      );
    }
  }
}
