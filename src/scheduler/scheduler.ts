// The two state machines, joined: what one commands of the other is handled here, and the rest goes out.
import { DAGScheduler, type DagCommand, type DagEvent, type DagLimits } from './dag-scheduler.js';
import { type Demand, type TaskCommand, type TaskEvent, type TaskPolicy, TaskScheduler } from './task-scheduler.js';

type Internal = 'submitSet' | 'drainSet' | 'closeSet' | 'taskSucceeded' | 'tasksReturned' | 'inputLost' | 'setFailed';

export type SchedulerEvent = Exclude<DagEvent | TaskEvent, { type: Internal }>;
export type SchedulerCommand = Exclude<DagCommand | TaskCommand, { type: Internal }>;

export class Scheduler {
  private readonly dag: DAGScheduler;
  private readonly tasks: TaskScheduler;

  constructor(limits: DagLimits & TaskPolicy) {
    this.dag = new DAGScheduler(limits);
    this.tasks = new TaskScheduler(limits);
  }

  /** How much it is holding on to, for finding leaks. */
  get load(): number {
    return this.dag.load + this.tasks.load;
  }

  /** The size of all shuffle outputs and cached blocks. */
  get storedBytes(): number {
    return this.dag.storedBytes;
  }

  surplusOf(setId: number): number {
    return this.tasks.surplusOf(setId);
  }

  demand(): Demand {
    return this.tasks.demand();
  }

  /** The executors that hold what running jobs are going to read, or with `withCaches` any cached block. */
  holders(withCaches: boolean): Set<number> {
    return this.dag.holders(withCaches);
  }

  /** Each machine hears the other's messages in the order that they were sent. */
  handle(event: SchedulerEvent, nowMs: number): SchedulerCommand[] {
    const commands: SchedulerCommand[] = [];
    const messages: (DagEvent | TaskEvent | SchedulerCommand)[] = [event];
    const post = (message: (typeof messages)[number]): number => messages.push(message);
    for (const message of messages) {
      switch (message.type) {
        case 'executorLost':
          this.tasks.handle(message, nowMs).forEach(post);
          this.dag.handle(message).forEach(post);
          break;
        case 'submitSet':
        case 'drainSet':
        case 'closeSet':
        case 'executorAdded':
        case 'executorLeaving':
        case 'batchEnded':
        case 'tick':
          this.tasks.handle(message, nowMs).forEach(post);
          break;
        case 'jobSubmitted':
        case 'jobCancelled':
        case 'taskSucceeded':
        case 'tasksReturned':
        case 'inputLost':
        case 'setFailed':
        case 'blockUnwanted':
        case 'exchangeReleased':
          this.dag.handle(message).forEach(post);
          break;
        default:
          commands.push(message);
      }
    }
    return [...commands, ...this.tasks.schedule(nowMs)];
  }
}
