import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { entries, fromRoot, peerDependencyNames } from '../../scripts/lib/project.js';
import { formatDiagnostics, readTsConfig } from '../../scripts/lib/typescript.js';

const { options } = readTsConfig('tsconfig.base.json', { skipLibCheck: false });
const program = ts.createProgram(
  entries.map((entry) => fromRoot(entry.types)),
  options,
);
const files = program.getSourceFiles().filter((file) => resolve(file.fileName).startsWith(fromRoot('dist')));

test('the declarations compile without skipLibCheck', () => {
  assert.equal(formatDiagnostics(files.flatMap((file) => program.getSemanticDiagnostics(file))), '');
});

test('no public type is `any`, apart from the input and the context that each tool types for itself', () => {
  const owners = [];
  function visit(node, path) {
    if (node.kind === ts.SyntaxKind.AnyKeyword) owners.push(path.join('.'));
    ts.forEachChild(node, (child) => visit(child, node.name ? [...path, node.name.text] : path));
  }
  for (const file of files) visit(file, []);
  assert.deepEqual(owners, [
    'Tool.description.options',
    'Tool.needsApproval.input',
    'Tool.execute.input',
    'ToolContext.context',
  ]);
});

test('the declarations import no package but the optional peers', () => {
  const imported = files.flatMap((file) => ts.preProcessFile(file.text).importedFiles.map(({ fileName }) => fileName));
  assert.deepEqual(
    [...new Set(imported.filter((name) => !name.startsWith('.')))].sort(),
    [...peerDependencyNames].sort(),
  );
});
