import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { captureOutput } from '../../scripts/lib/programs.js';
import { entries, fromRoot, peerDependencyNames } from '../../scripts/lib/project.js';
import { assertContextRunsInNode, createProject, getExpectedReport } from '../support/consumer-project.js';

const cwd = createProject({ app: 'node' });
const runNode = (...args) => captureOutput(process.execPath, args, { cwd, timeout: 120_000 });

const listExports = ({ specifier }) =>
  runNode('--input-type=module', '--eval', `console.log(Object.keys(await import('${specifier}')).join())`);

test('Node sends and compacts with the memory store, by the default entry and the slim one, and then exits', () => {
  assert.deepEqual(JSON.parse(runNode('main.js')), Array(4).fill(getExpectedReport(false)));
});

test('Node compacts with chatfold/context, and then exits', () => assertContextRunsInNode(cwd));

test('every entry can be imported with no DOM, and only three need a peer', () => {
  const needsPeer = (entry) => ['react', 'ai-sdk', 'use-chat'].includes(entry.name);
  for (const entry of entries.filter((entry) => !needsPeer(entry))) assert.ok(listExports(entry), entry.specifier);

  mkdirSync(join(cwd, 'node_modules', '@ai-sdk'), { recursive: true });
  for (const peer of peerDependencyNames)
    symlinkSync(fromRoot('node_modules', peer), join(cwd, 'node_modules', peer), 'junction');
  for (const entry of entries.filter(needsPeer)) assert.ok(listExports(entry), entry.specifier);
});
