import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { ChatfoldCompactButton, ChatfoldMeter } from 'chatfold/elements';
import { useSession, useSessionList } from 'chatfold/react';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import ts from 'typescript';
import { fromRoot } from '../../scripts/lib/project.js';
import { bundleScript } from '../support/server.js';

function Transcript({ session }) {
  return (
    useSession(session)
      ?.messages.map((message) => message.text)
      .join('|') ?? 'opening'
  );
}

test('useSession renders on a server, with a session and without', async (t) => {
  const sessions = await openSessions({ storage: 'memory', client: () => 'Hello' });
  t.after(() => sessions.close());
  const session = await sessions.start();
  await session.send('Hi');
  assert.equal(renderToString(createElement(Transcript, { session })), 'Hi|Hello');
  assert.equal(renderToString(createElement(Transcript, { session: null })), 'opening');
});

test('useSessionList renders as loading on a server, and reads nothing', async (t) => {
  const sessions = await openSessions({ storage: 'memory' });
  t.after(() => sessions.close());
  const list = t.mock.fn((page) => sessions.list(page));
  const source = { list, subscribe: (listener) => sessions.subscribe(listener) };
  const List = () => (useSessionList(source).loading ? 'loading' : 'ready');
  assert.equal(renderToString(createElement(List)), 'loading');
  assert.equal(list.mock.callCount(), 0);
});

test('the elements can be imported with no DOM, and leave no globals', () => {
  assert.equal(typeof ChatfoldMeter, 'function');
  assert.equal(typeof ChatfoldCompactButton, 'function');
  assert.equal('HTMLElement' in globalThis, false);
});

test('neither entry bundles the WebAssembly', async () => {
  const source = `export * from 'chatfold/react'; export * from 'chatfold/elements';`;
  const code = await bundleScript({ source, external: ['react'] });
  assert.match(code, /chatfold-meter/);
  assert.doesNotMatch(code, /WebAssembly/);
});

test('the tags and hooks are typed in JSX and in the DOM', () => {
  const program = ts.createProgram([fromRoot('tests', 'node', 'react-types.tsx')], {
    strict: true,
    skipLibCheck: true,
    types: [],
    jsx: ts.JsxEmit.ReactJSX,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
  });
  const problems = ts.getPreEmitDiagnostics(program);
  assert.deepEqual(
    problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  );
});
