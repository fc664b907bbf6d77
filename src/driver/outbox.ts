// The messages for one executor, in order. Bulk data is read only as fast as the connection takes it.
import type { Channel } from '../net/channel.js';
import type { FromExecutor, ToExecutor } from '../plan/messages.js';

export class Outbox {
  private readonly waiting: Iterable<ToExecutor>[] = [];

  /** `onError` hears that bulk data could not be read, after which nothing more is sent. */
  constructor(
    private readonly channel: Channel<FromExecutor, ToExecutor>,
    private readonly onError: (error: unknown) => void,
  ) {}

  send(message: ToExecutor): void {
    if (this.waiting.length === 0) this.channel.send(message);
    else this.waiting.push([message]);
  }

  stream(messages: Iterable<ToExecutor>): void {
    if (this.waiting.push(messages) === 1) this.pump().catch(this.onError);
  }

  private async pump(): Promise<void> {
    for (; this.waiting.length > 0; this.waiting.shift()) {
      for (const message of this.waiting[0]) {
        if (!this.channel.socket.writable) return;
        if (!this.channel.send(message)) await this.channel.drained();
      }
    }
  }
}
