import { Context } from 'firesteel';
import { type DStream, type State, StreamingContext, type WindowResult } from 'firesteel/streaming';

const sc = new Context();
const ssc = new StreamingContext(sc);
const pairs = ssc.textFileStream('in').map((word) => [word, 1]);

export const counts: DStream<[string, number]> = pairs.updateStateByKey((values, state = 0) => state + values.length);
export const lists: DStream<[string, number[]]> = pairs.updateStateByKey((values, state: number[] = []) => [
  ...state,
  ...values,
]);
export const joined: DStream<[string, [number, boolean]]> = pairs.join(sc.parallelize(['a']).map((k) => [k, true]));
export const running: DStream<[string, number]> = pairs.mapWithState((word, one, state: State<number>) => {
  state.update((state.get() ?? 0) + one);
  return [word, state.get() ?? 0];
});
export const windows: DStream<WindowResult<string, number>> = ssc
  .kafkaStream({ brokers: 'host:9092', topics: 'a' })
  .eventTimeWindows(({ timeMs }) => timeMs, { windowMs: 1000, delayMs: 0, idleMs: 5000 })
  .reduceByKey(
    ({ topic }) => [topic, 1],
    (a, b) => a + b,
  );
// @ts-expect-error Only pairs have keys.
ssc.textFileStream('in').reduceByKey((a) => a);
// @ts-expect-error Kafka takes text and bytes.
pairs.saveToKafka({ brokers: 'host:9092', topic: 'a' });
