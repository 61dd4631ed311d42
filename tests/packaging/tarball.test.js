import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { test } from 'node:test';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { entries, fromRoot, manifest, root } from '../../scripts/lib/project.js';
import { packTarball } from '../support/consumer-project.js';

const { tarball, files } = packTarball();
const readBuiltFile = (path) => readFileSync(fromRoot(path), 'latin1');

test('publint has no error or warning', async () => {
  const bytes = new Uint8Array(readFileSync(tarball));
  const { messages, pkg } = await publint({ pack: { tarball: bytes.buffer }, level: 'warning' });
  assert.deepEqual(
    messages.map((message) => formatMessage(message, pkg)),
    [],
  );
});

test('the types resolve correctly for ESM in Node and in bundlers', () => {
  const attw = fromRoot('node_modules/@arethetypeswrong/cli/dist/index.js');
  const flags = ['--profile=esm-only', '--no-definitely-typed', '--exclude-entrypoints=chatfold.wasm'];
  const { status, stdout, stderr } = spawnSync(process.execPath, [attw, tarball, ...flags], { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
});

test('the tarball contains the built files, the licences and nothing else', () => {
  assert.deepEqual(
    files.filter((path) => !/^(dist\/types\/.*\.d\.ts|docs\/.*\.(md|png))$/.test(path)).sort(),
    [
      ...entries.map((entry) => entry.output),
      'dist/chatfold.wasm',
      'dist/THIRD-PARTY-NOTICES.md',
      'CHANGELOG.md',
      'LICENSE',
      'README.md',
      'package.json',
    ].sort(),
  );
  assert.equal(manifest.dependencies, undefined, 'runtime libraries are bundled, so they belong in devDependencies');
});

test('bundled packages and linked crates are credited', () => {
  const notices = readBuiltFile('dist/THIRD-PARTY-NOTICES.md');
  for (const name of ['eventsource-parser', 'web-sys', 'wasm-bindgen']) {
    assert.match(notices, new RegExp(`^##.* ${name} `, 'm'));
  }
});

test('no built file contains a path of the build machine', () => {
  for (const path of files.filter((name) => name.startsWith('dist/'))) {
    for (const directory of [`${root}src`, `${root}target`, `${homedir()}/.`, 'registry/src']) {
      assert.ok(!readBuiltFile(path).includes(directory), `${path} names ${directory}`);
    }
  }
});

test('no entry imports a Node module, which a bundler would warn about or fail on', () => {
  assert.deepEqual(
    entries.map(({ output }) => output).filter((path) => /["'`]node:\w/.test(readBuiltFile(path))),
    [],
  );
});

test('only the default and context entries embed a wasm, and the context entries use no storage', () => {
  const findEntriesMatching = (pattern) =>
    entries.filter((entry) => pattern.test(readBuiltFile(entry.output))).map((entry) => entry.name);
  const base64Gzip = /"H4sI[\w+/]{1000}/;
  assert.deepEqual(findEntriesMatching(base64Gzip), ['index', 'context', 'context-ai-sdk']);
  assert.deepEqual(findEntriesMatching(/__wbg_get_imports/), ['index', 'slim', 'context', 'context-ai-sdk']);
  assert.deepEqual(findEntriesMatching(/IDBTransaction|indexedDB/), ['index', 'slim']);
});
