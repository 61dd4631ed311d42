import assert from 'node:assert/strict';
import { test } from 'node:test';
import { build } from 'esbuild';
import { launchChromium } from '../support/browser.js';
import {
  assertAppWorks,
  createProject,
  EXPECTED_CONTEXT_REPORT,
  readReport,
  withPage,
} from '../support/consumer-project.js';
import { startServer } from '../support/server.js';

async function serveDirectory(t, directory, headers) {
  const server = await startServer({ directory, headers });
  t.after(server.close);
  return server.url;
}

const plainProject = createProject({ app: 'plain' });

test('a plain module script sends, compacts and reloads', async (t) => {
  await assertAppWorks(await serveDirectory(t, plainProject));
});

test("a plain module script works under a CSP of 'self' and 'wasm-unsafe-eval'", async (t) => {
  await assertAppWorks(
    await serveDirectory(t, plainProject, { 'content-security-policy': "default-src 'self' 'wasm-unsafe-eval'" }),
  );
});

test('a CSP that forbids WebAssembly causes an error that names the required directive', async (t) => {
  const { context, close } = await launchChromium();
  t.after(close);
  const page = await context.newPage();
  await page.goto(await serveDirectory(t, plainProject, { 'content-security-policy': "default-src 'self'" }));
  for (const id of ['default', 'slim']) {
    assert.match((await readReport(page, id)).failed, /^ChatfoldError.*wasm-unsafe-eval/s);
  }
});

test('a Web Worker compacts with chatfold/context', async (t) => {
  await withPage(await serveDirectory(t, plainProject), async (page) => {
    const report = await page.evaluate(
      () =>
        new Promise((resolve, reject) => {
          const worker = new Worker('./context-worker.js', { type: 'module' });
          worker.onmessage = (event) => resolve(event.data);
          worker.onerror = (event) => reject(new Error(event.message));
        }),
    );
    assert.deepEqual(report, EXPECTED_CONTEXT_REPORT);
  });
});

test('an esbuild bundle sends, compacts and reloads', async (t) => {
  const directory = createProject({ app: 'esbuild' });
  const { warnings } = await build({
    absWorkingDir: directory,
    entryPoints: ['app.js'],
    outfile: 'main.js',
    bundle: true,
    minify: true,
    loader: { '.wasm': 'file' },
  });
  assert.deepEqual(warnings, []);
  await assertAppWorks(await serveDirectory(t, directory));
});
