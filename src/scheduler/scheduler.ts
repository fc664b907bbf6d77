// The two state machines, joined: what one commands of the other is handled here, and the rest goes out.
import { DAGScheduler, type DagCommand, type DagEvent, type DagLimits } from './dag-scheduler.js';
import { type Launch, type TaskEvent, TaskScheduler } from './task-scheduler.js';

type Internal = 'submitSet' | 'closeSet' | 'taskSucceeded' | 'inputLost' | 'setFailed';

export type SchedulerEvent = Exclude<DagEvent | TaskEvent, { type: Internal }>;
export type SchedulerCommand = Exclude<DagCommand | Launch, { type: Internal }>;

export class Scheduler {
  private readonly dag: DAGScheduler;
  private readonly tasks: TaskScheduler;

  constructor(limits: DagLimits) {
    this.dag = new DAGScheduler(limits);
    this.tasks = new TaskScheduler(limits.maxTaskFailures);
  }

  /** How much it is holding on to, for finding leaks. */
  get load(): number {
    return this.dag.load + this.tasks.load;
  }

  /** The size of all shuffle outputs and cached blocks. */
  get storedBytes(): number {
    return this.dag.storedBytes;
  }

  handle(event: SchedulerEvent): SchedulerCommand[] {
    const commands: SchedulerCommand[] = [];
    const route = (message: DagEvent | TaskEvent | SchedulerCommand): void => {
      switch (message.type) {
        case 'executorLost':
          this.tasks.handle(message).forEach(route);
          this.dag.handle(message).forEach(route);
          break;
        case 'submitSet':
        case 'closeSet':
        case 'executorAdded':
        case 'batchEnded':
          this.tasks.handle(message).forEach(route);
          break;
        case 'jobSubmitted':
        case 'jobCancelled':
        case 'taskSucceeded':
        case 'inputLost':
        case 'setFailed':
        case 'blockUnwanted':
        case 'exchangeReleased':
          this.dag.handle(message).forEach(route);
          break;
        default:
          commands.push(message);
      }
    };
    route(event);
    return [...commands, ...this.tasks.schedule()];
  }
}
