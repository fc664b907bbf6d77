// What V8 shows only of a paused frame: the `this` of an arrow function, and variables that no closure holds.
import type { Debugger } from 'node:inspector';
import type { AnyFunction } from '../codec/objects.js';
import { post, session, withHatch, withObjectId } from './inspector.js';
import { enableDebugger, offsetOf, type Script } from './scripts.js';

/** It is the timeout that lets the inspector end one evaluation without ending the program. It is never reached. */
const NEVER_MS = 3_600_000;

/**
 * Calls `fn`, pauses before its first instruction, and evaluates `expression` in the frame that `choose` picks.
 * The call is then abandoned, so nothing of `fn` runs, not even a `finally`.
 */
function evaluateOnEntry(
  fn: AnyFunction,
  expression: string,
  choose: (frames: Debugger.CallFrame[]) => Debugger.CallFrame | undefined,
): unknown {
  enableDebugger();
  const { breakpointId } = withObjectId(fn, (objectId) =>
    post<{ breakpointId: string }>('Debugger.setBreakpointOnFunctionCall', { objectId }),
  );
  return withHatch((hatch) => {
    const onPause = ({ params }: { params: Debugger.PausedEventDataType }): void => {
      hatch.value = undefined;
      try {
        const callFrameId = choose(params.callFrames)?.callFrameId;
        const command = { callFrameId, expression: `void (firesteelHatch.value = ${expression})`, silent: true };
        if (callFrameId !== undefined) post('Debugger.evaluateOnCallFrame', command);
      } finally {
        post('Debugger.resume', { terminateOnResume: true });
      }
    };
    hatch.value = fn;
    session().on('Debugger.paused', onPause);
    post('Debugger.setSkipAllPauses', { skip: false });
    // Taking a parameter apart can throw before the breakpoint is reached.
    post('Debugger.setPauseOnExceptions', { state: 'all' });
    const call = { expression: 'void firesteelHatch.value([], [], [])', timeout: NEVER_MS };
    // The reply is an error, which says that the evaluation was ended.
    session().post('Runtime.evaluate', call, () => {});
    post('Debugger.setPauseOnExceptions', { state: 'none' });
    post('Debugger.setSkipAllPauses', { skip: true });
    post('Debugger.removeBreakpoint', { breakpointId });
    session().off('Debugger.paused', onPause);
    return hatch.value;
  });
}

const receivers: WeakMap<AnyFunction, unknown> = new WeakMap();

export function thisOf(arrow: AnyFunction): unknown {
  if (!receivers.has(arrow))
    receivers.set(
      arrow,
      evaluateOnEntry(arrow, 'this', ([own]) => own),
    );
  return receivers.get(arrow);
}

function pausePoint(): boolean {
  return true;
}

/** The value of `name` in the innermost running function of `script` that is at an offset which `accepts`. */
export function readInFrame(script: Script, name: string, accepts: (offset: number) => boolean): unknown {
  return evaluateOnEntry(pausePoint, name, (frames) =>
    frames.find(
      ({ location: { scriptId, lineNumber, columnNumber = 0 } }) =>
        scriptId === script.id && accepts(offsetOf(script, lineNumber, columnNumber)),
    ),
  );
}
