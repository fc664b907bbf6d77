// Turns each input of the shell into a script that Node's REPL can run, and remembers what the next input may continue.
import { FiresteelError } from '../common/errors.js';
import { reservedNameIn } from './reserved-names.js';
import {
  CHAIN_GLOBAL,
  type Chain,
  type Chainable,
  ChainValue,
  continueChain,
  isContinuation,
  makeChainable,
} from './shell-chain.js';
import { rewriteImports } from './shell-imports.js';
import { compileTypeScript } from './shell-typescript.js';

export class InputTranslator {
  private readonly value: ChainValue = new ChainValue();
  private chain: Chain | undefined;
  /** The last input if it held only types, to which a line that starts with `|` or `&` adds. */
  private types = '';

  constructor() {
    Object.defineProperty(globalThis, CHAIN_GLOBAL, { value: this.value });
  }

  /** Throws if the input is wrong. For one that needs more lines, returns the error to report if they never come. */
  translate(input: string): Chainable | SyntaxError {
    const { chain, types } = this;
    // An input that fails ends the chain. Otherwise the rest of a pasted chain would run with one step missing.
    this.chain = undefined;
    const continues = isContinuation(input);
    const source = continues ? continueChain(chain, input) : (/^\s*[|&]/.test(input) ? types : '') + input;
    const compiled = compileTypeScript(source);
    if (compiled.kind !== 'complete') {
      if (compiled.kind === 'wrong') throw compiled.error;
      this.chain = chain;
      return compiled.error;
    }
    const code = rewriteImports(compiled.javascript);
    const isEmpty = code.trim() === '';
    this.types = isEmpty ? source : '';
    // Blank lines and comments may lie within a chain.
    if (isEmpty) {
      this.chain = chain;
      return { code: '\n' };
    }
    const reserved = reservedNameIn(code);
    if (reserved !== undefined) {
      const message = `${reserved} is a global that the engine needs, and this would hide it. Choose another name.`;
      throw new FiresteelError('BAD_ARGUMENT', message);
    }
    return makeChainable(code, continues ? chain : undefined);
  }

  /** Notes that a translated input ran without error, and returns what to print for it. */
  succeeded({ chain }: Chainable, result: unknown): unknown {
    if (chain === undefined) return result;
    this.chain = chain;
    this.value.result = result;
    return chain.isDeclaration ? undefined : result;
  }
}
