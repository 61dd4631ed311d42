// Temporary projects outside the repository that install the package's tarball, and their shared assertions.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { captureOutput, runNpm } from '../../scripts/lib/programs.js';
import { fromRoot, manifest } from '../../scripts/lib/project.js';
import { launchChromium } from './browser.js';

const captureStdout = { stdio: ['ignore', 'pipe', 'inherit'] };

function createTemporaryDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'chatfold-app-')));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

let packed;

/** Packs the current dist/, and returns the tarball's path and the paths inside it. */
export function packTarball() {
  if (!packed) {
    // npm 10 runs `prepare` even with --ignore-scripts, which would rebuild dist/ under the other tests.
    const directory = createTemporaryDirectory();
    for (const name of [...manifest.files, 'README.md', 'LICENSE']) {
      cpSync(fromRoot(name), join(directory, name), { recursive: true });
    }
    writeFileSync(join(directory, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
    const [{ filename, files }] = JSON.parse(runNpm(['pack', '--json'], { ...captureStdout, cwd: directory }));
    packed = { tarball: join(directory, filename), files: files.map((file) => file.path) };
  }
  return packed;
}

/**
 * Creates a project from `app` in tests/packaging/apps, installs chatfold and `packages`, and returns its directory.
 */
export function createProject({ app, packages = [], chatfold = packTarball().tarball }) {
  const directory = createTemporaryDirectory();
  for (const name of app ? ['shared', app] : ['shared']) {
    cpSync(fromRoot('tests/packaging/apps', name), directory, { recursive: true });
  }
  writeFileSync(join(directory, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  runNpm(['install', '--no-audit', '--no-fund', '--loglevel=error', chatfold, ...packages], {
    ...captureStdout,
    cwd: directory,
  });
  return directory;
}

/** Returns the report that apps/shared/chat.js outputs on success. */
export const getExpectedReport = (resumed) => ({
  resumed,
  prefixes: [1, 2, 3, 4, 5, 6].flatMap((turn) => [`${turn} é😀`, `Got ${turn} é😀`]),
  compacted: 10,
  summary: 'They counted to six.',
});

/** The report of apps/shared/context.js. */
export const EXPECTED_CONTEXT_REPORT = { summary: 'They counted to forty.', compactedCount: 31 };

/** Asserts that `chatfold/context` runs in Node in the project in `cwd`, and lets the process exit. */
export function assertContextRunsInNode(cwd) {
  const output = captureOutput(process.execPath, ['context-main.js'], { cwd, timeout: 100_000 });
  assert.deepEqual(JSON.parse(output), EXPECTED_CONTEXT_REPORT);
}

export const readReport = async (page, id) => JSON.parse(await page.locator(`output#${id}`).textContent());

/** Opens `url` in a new profile and calls `check`. An uncaught error or a CSP violation fails it at once. */
export async function withPage(url, check) {
  const { context, close } = await launchChromium({ persistent: true });
  try {
    context.setDefaultTimeout(120_000);
    await context.addInitScript(() => {
      addEventListener('securitypolicyviolation', (event) => {
        throw new Error(`The page violated ${event.violatedDirective} in ${event.sourceFile}`);
      });
    });
    const page = await context.newPage();
    const pageError = new Promise((_, reject) => page.on('pageerror', reject));
    await Promise.race([pageError, page.goto(url).then(() => check(page))]);
  } finally {
    await close();
  }
}

/** Asserts that each output in `ids` reports a sent and compacted chat, and the same chat after a reload. */
export async function assertChatSurvivesReload(page, ids) {
  for (const id of ids) assert.deepEqual(await readReport(page, id), getExpectedReport(false), id);
  await page.reload();
  for (const id of ids) assert.deepEqual(await readReport(page, id), getExpectedReport(true), `${id}, reloaded`);
}

/** Asserts that the entries that apps/shared/extras.js imports work. */
export async function assertExtrasWork(page) {
  assert.deepEqual(await readReport(page, 'extras'), {
    imported: 2,
    replies: ['From OpenAI', 'From Anthropic'],
    context: EXPECTED_CONTEXT_REPORT,
  });
}

/** The standard check of an app that imports every entry that needs no framework. */
export const assertAppWorks = (url, ids = ['default', 'slim']) =>
  withPage(url, async (page) => {
    await assertChatSurvivesReload(page, ids);
    await assertExtrasWork(page);
    assert.ok(
      await page.evaluate(() => !!customElements.get('chatfold-meter')),
      'the elements were removed by tree shaking',
    );
  });
