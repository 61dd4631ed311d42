// Type-checks src/js, and writes the declaration files that are reachable from an entry point to dist/types.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import ts from 'typescript';
import { entries, fromRoot, writeAtomically } from './lib/project.js';
import { formatDiagnostics, readTsConfig } from './lib/typescript.js';

const outDir = fromRoot('dist/types');
const config = readTsConfig('tsconfig.json', { noEmit: false, declaration: true, emitDeclarationOnly: true, outDir });
const program = ts.createProgram(config.fileNames, config.options);

const emittedFiles = new Map();
program.emit(undefined, (path, text) => emittedFiles.set(resolve(path), text));

const reachablePaths = new Set(entries.map((entry) => fromRoot(entry.types)));
for (const path of reachablePaths) {
  const text = emittedFiles.get(path);
  if (text === undefined) {
    console.error(`The public types import ${path}, but no TypeScript source emits it.`);
    process.exitCode = 1;
    continue;
  }
  writeAtomically(path, text);
  for (const { fileName } of ts.preProcessFile(text).importedFiles) {
    if (fileName.startsWith('.')) reachablePaths.add(join(dirname(path), fileName.replace(/\.js$/, '.d.ts')));
  }
}

for (const name of existsSync(outDir) ? readdirSync(outDir, { recursive: true }) : []) {
  if (name.endsWith('.d.ts') && !reachablePaths.has(join(outDir, name))) rmSync(join(outDir, name));
}

const diagnostics = ts.getPreEmitDiagnostics(program);
if (diagnostics.length > 0) {
  console.error(formatDiagnostics(diagnostics));
  process.exitCode = 1;
}
