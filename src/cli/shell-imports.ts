// The REPL runs scripts, which cannot hold `import` or `export` statements. This rewrites them.
import type { ImportDeclaration, ModuleDeclaration, Statement } from 'acorn';
import { parseInput, replaceNode, textOf } from './shell-syntax.js';

/** `import a, { b as c } from 'x'` becomes `const { default: a, b: c } = await import('x');`. */
function dynamicImportOf(code: string, { source, specifiers, attributes }: ImportDeclaration): string {
  const pairs = attributes.map((attribute) => textOf(code, attribute)).join(', ');
  const module = `await import(${textOf(code, source)}${pairs && `, { with: { ${pairs} } }`})`;
  const targets: string[] = [];
  const properties: string[] = [];
  for (const specifier of specifiers) {
    const { name } = specifier.local;
    if (specifier.type === 'ImportNamespaceSpecifier') targets.push(name);
    else if (specifier.type === 'ImportDefaultSpecifier') properties.push(`default: ${name}`);
    else properties.push(`${textOf(code, specifier.imported)}: ${name}`);
  }
  if (properties.length > 0) targets.push(`{ ${properties.join(', ')} }`);
  return targets.map((target) => `const ${target} = ${module};`).join(' ') || `void (${module});`;
}

function scriptOf(code: string, statement: Statement | ModuleDeclaration): string {
  switch (statement.type) {
    case 'ImportDeclaration':
      return dynamicImportOf(code, statement);
    // Nothing can import from the shell, so code that is pasted from a module only declares what it exports.
    case 'ExportNamedDeclaration':
      return statement.declaration ? textOf(code, statement.declaration) : '';
    case 'ExportDefaultDeclaration': {
      const text = textOf(code, statement.declaration);
      return 'id' in statement.declaration && statement.declaration.id ? text : `(${text});`;
    }
    case 'ExportAllDeclaration':
      return '';
    default:
      return textOf(code, statement);
  }
}

export function rewriteImports(code: string): string {
  const { body } = parseInput(code);
  return body.reduceRight((result, statement) => replaceNode(result, statement, scriptOf(code, statement)), code);
}
