// The source has layers: no file depends on itself, directly or indirectly.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { fromRoot } from '../../scripts/lib/project.js';

const readSource = (path) => readFileSync(fromRoot(path), 'utf8');
const sources = readdirSync(fromRoot('src'), { recursive: true }).map((path) => `src/${path.replaceAll(sep, '/')}`);

/** `graph` maps each name to those that it uses. Returns one cycle for each back edge. */
function findCycles(graph) {
  const cycles = [];
  const finished = new Set();
  function visit(name, stack) {
    if (stack.includes(name)) cycles.push([...stack.slice(stack.indexOf(name)), name].join(' -> '));
    if (stack.includes(name) || finished.has(name)) return;
    for (const used of new Set(graph.get(name))) visit(used, [...stack, name]);
    finished.add(name);
  }
  for (const name of graph.keys()) visit(name, []);
  return cycles;
}

/** The public types describe objects that return each other. */
const isPublicType = (path) => path.startsWith('src/js/types/');

function listImports(path) {
  const names = ts.preProcessFile(readSource(path)).importedFiles.map(({ fileName }) => fileName);
  const relative = names.filter((name) => name.startsWith('.'));
  return relative.map((name) => posix.join(posix.dirname(path), name).replace(/\.js$/, '.ts'));
}

test('no TypeScript files import each other in a cycle', () => {
  const files = sources.filter((path) => path.endsWith('.ts') && !path.startsWith('src/js/generated/'));
  const listCheckedImports = (path) => listImports(path).filter((used) => !(isPublicType(path) && isPublicType(used)));
  const graph = new Map(files.map((path) => [path, listCheckedImports(path)]));
  assert.ok(graph.get('src/js/index.ts').length > 0);
  assert.deepEqual(findCycles(graph), []);
});

const COMMENT_OR_LITERAL = /\/\/.*|\/\*[^]*?\*\/|\br(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^'\\])'/g;
/** In formatted code, an item ends with its first line or with a brace that is indented as far. */
const TEST_ITEM = /^( *)#\[cfg\(test\)\]\n(?: *#\[.*\n)*(?:.*[;,}]$|[^]*?^\1\})/gm;

const stripNonProductionCode = (code) =>
  code.replaceAll('\r', '').replace(COMMENT_OR_LITERAL, '').replace(TEST_ITEM, '');

/** The names that follow `prefix::`, also as the first names of a group: `crate::{a::{x, y}, b}` gives a and b. */
function findNamesAfter(prefix, code) {
  const names = [];
  for (const { index, 0: start } of code.matchAll(new RegExp(`(?<![\\w:])${prefix}::`, 'g'))) {
    let depth = 0;
    let startsPath = true;
    for (const [token] of code.slice(index + start.length).matchAll(/\w+|\S/g)) {
      if (token === '{') depth++;
      else if (token === '}') depth--;
      else if (startsPath) names.push(token);
      if (depth === 0) break;
      startsPath = depth === 1 && (token === '{' || token === ',');
    }
  }
  return names;
}

const listModules = (code) => [...code.matchAll(/\bmod (\w+);/g)].map(([, name]) => name);

/** Returns the production files of a module, such as `src/a/b`, and of the modules in it. */
function listModuleFiles(module) {
  const path = [`${module}.rs`, `${module}/mod.rs`].find((candidate) => sources.includes(candidate));
  assert.ok(path, `${module} has no file.`);
  const code = stripNonProductionCode(readSource(path));
  return [{ module, path, code }, ...listModules(code).flatMap((name) => listModuleFiles(`${module}/${name}`))];
}

const layers = listModules(stripNonProductionCode(readSource('src/lib.rs')));
const rustFiles = layers.flatMap((layer) => listModuleFiles(`src/${layer}`));

test('Rust paths are found inside groups, and not in comments, strings or tests', () => {
  const code = `
use crate::{a::{x, y}, b};
// crate::c
#[cfg(test)]
mod tests {
    use crate::d;
}
crate::e::f("crate::g");`;
  assert.deepEqual(findNamesAfter('crate', stripNonProductionCode(code)), ['a', 'b', 'e']);
});

test('each Rust module uses only those above it in lib.rs', () => {
  const upward = rustFiles.flatMap(({ module, path, code }) => {
    const below = layers.slice(layers.indexOf(module.split('/')[1]) + 1);
    return below
      .filter((layer) => findNamesAfter('crate', code).includes(layer))
      .map((layer) => `${path} uses ${layer}`);
  });
  assert.ok(layers.length > 1);
  assert.deepEqual(upward, []);
});

test('context/ uses nothing of history/, store/ or session/', () => {
  const contextFiles = rustFiles.filter(({ module }) => module.split('/')[1] === 'context');
  const usedModules = new Set(contextFiles.flatMap(({ code }) => findNamesAfter('crate', code)));
  assert.deepEqual([...usedModules].sort(), ['context', 'model', 'platform']);
});

test('no Rust files of one directory use each other in a cycle', () => {
  const listUsedSiblings = ({ module, code }) => {
    const directory = posix.dirname(module);
    const rustPath = directory.replace('src', 'crate').replaceAll('/', '::');
    const names = [...findNamesAfter('super', code), ...findNamesAfter(rustPath, code)];
    return names.map((name) => `${directory}/${name}`).filter((used) => used !== module);
  };
  assert.deepEqual(findCycles(new Map(rustFiles.map((file) => [file.module, listUsedSiblings(file)]))), []);
});
