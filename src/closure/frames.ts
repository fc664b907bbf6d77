// What V8 shows only of a paused frame: the `this` of an arrow function, and variables that no closure holds.
import type { Debugger } from 'node:inspector';
import type { AnyFunction } from '../codec/objects.js';
import { post, session, withHatch } from './inspector.js';
import { enableDebugger, offsetOf, type Script } from './scripts.js';

/** It is the timeout that lets the inspector end one evaluation without ending the program. It is never reached. */
const NEVER_MS = 3_600_000;

/** Evaluates `code`, and calls `onPause` at each of its pauses. Gives what is left in the hatch. */
function debug(code: string, onPause: (frames: Debugger.CallFrame[], hatch: { value?: unknown }) => void): unknown {
  enableDebugger();
  return withHatch((hatch) => {
    const listener = ({ params }: { params: Debugger.PausedEventDataType }): void => onPause(params.callFrames, hatch);
    session().on('Debugger.paused', listener);
    post('Debugger.setSkipAllPauses', { skip: false });
    // Taking a parameter apart can throw before the function's first step.
    post('Debugger.setPauseOnExceptions', { state: 'all' });
    // The reply is an error if the evaluation was ended.
    session().post('Runtime.evaluate', { expression: code, timeout: NEVER_MS }, () => {});
    post('Debugger.setPauseOnExceptions', { state: 'none' });
    post('Debugger.setSkipAllPauses', { skip: true });
    session().off('Debugger.paused', listener);
    return hatch.value;
  });
}

function putInHatch({ callFrameId }: Debugger.CallFrame, name: string): void {
  post('Debugger.evaluateOnCallFrame', {
    callFrameId,
    expression: `void (firesteelHatch.value = ${name})`,
    silent: true,
  });
}

const receivers: WeakMap<AnyFunction, unknown> = new WeakMap();

/**
 * Steps into a call of the function, and reads `this` before its first instruction. The call is then abandoned, so
 * nothing of the function runs, not even a `finally`. Where the debugger cannot pause, no call is made.
 */
export function thisOf(arrow: AnyFunction): unknown {
  if (receivers.has(arrow)) return receivers.get(arrow);
  let depth: number | undefined;
  const receiver = debug('debugger; firesteelHatch.value?.([], [], [])', (frames, hatch) => {
    depth ??= frames.length;
    // Starting an async function can run promise hooks first, whose frames are deeper.
    if (frames.length !== depth + 1) {
      hatch.value = arrow;
      post('Debugger.stepInto');
      return;
    }
    hatch.value = undefined;
    putInHatch(frames[0], 'this');
    post('Debugger.resume', { terminateOnResume: true });
  });
  receivers.set(arrow, receiver);
  return receiver;
}

/** The value of `name` in the innermost running function of `script` that is at an offset which `accepts`. */
export function readInFrame(script: Script, name: string, accepts: (offset: number) => boolean): unknown {
  return debug('debugger', (frames) => {
    const frame = frames.find(
      ({ location: { scriptId, lineNumber, columnNumber = 0 } }) =>
        scriptId === script.id && accepts(offsetOf(script, lineNumber, columnNumber)),
    );
    // The variable may not be initialised yet.
    post('Debugger.setPauseOnExceptions', { state: 'none' });
    if (frame !== undefined) putInHatch(frame, name);
    post('Debugger.resume');
  });
}
