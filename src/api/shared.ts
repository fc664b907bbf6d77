/** A read-only value that is sent once to each executor, however many functions and jobs use it. */
export interface Broadcast<T> {
  /** In a task, a copy of the value as it was when it was broadcast. On the driver, the original. */
  readonly value: T;
  /** Frees it, and makes any later use an error, so await its jobs first. It is also freed once the program can no longer reach it. */
  destroy(): void;
}

/** A total that tasks add to and the driver reads. Retried and repeated tasks never count twice. */
export interface Accumulator<T> {
  /** The total so far. Only the driver can read it. */
  readonly value: T;
  /** Merges `amount` into the total. */
  add(amount: T): void;
}

/** Something that cannot be shipped, such as a connection pool, and so is made where it is used. */
export interface Resource<T> {
  /** What `create` gave on this thread. */
  readonly value: T;
}
