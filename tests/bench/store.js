// Times the store against Dexie and raw IndexedDB, in one Chromium run on a profile on disk.
// Usage: npm run bench [-- GROUP...]. With none it runs every storage group, and `all` adds `search`, `import`, `route` and `sync`.
import { spawnSync } from 'node:child_process';
import { fromRoot } from '../../scripts/lib/project.js';
import { bundleScript, createHtmlPage, startBrowser } from '../support/browser.js';
import { printReport } from './store-report.js';

const STORAGE_GROUPS = [
  ...['open', 'page', 'append', 'load', 'compact', 'list'],
  ...['growth', 'regenerate', 'branch', 'memory'],
  ...['streaming', 'tools', 'preview', 'photos', 'paste'],
];
const STANDALONE_GROUPS = ['search', 'import', 'route', 'sync', 'context'];
/** Cross-origin isolation improves the resolution of `performance.now()` from 100 µs to 5 µs. */
const ISOLATION_HEADERS = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};

async function runStorageGroups(names) {
  const script = await bundleScript({ file: fromRoot('tests/bench/store-page.js'), external: ['chatfold'] });
  const routes = { '/': createHtmlPage(), '/bench.js': script };
  const browser = await startBrowser({ persistent: true, headers: ISOLATION_HEADERS, routes });
  try {
    const [page, rows] = [await browser.newPage(), []];
    for (const name of names) {
      console.error(`Measuring ${name}`);
      try {
        rows.push(...(await page.evaluate(async (name) => (await import('/bench.js')).benchmarks[name](), name)));
      } catch (error) {
        // A run takes minutes, so the other groups still report.
        console.error(`Could not measure ${name}. ${error.message}`);
        process.exitCode = 1;
      }
    }
    return rows;
  } finally {
    await browser.close();
  }
}

const requestedNames = process.argv.slice(2);
const groupNames = [...STORAGE_GROUPS, ...STANDALONE_GROUPS];
const unknownName = requestedNames.find((name) => name !== 'all' && !groupNames.includes(name));
if (unknownName) throw new Error(`The benchmark must be one of all, ${groupNames.join(', ')}, got "${unknownName}".`);
const selectedNames = requestedNames.includes('all')
  ? groupNames
  : requestedNames.length > 0
    ? requestedNames
    : STORAGE_GROUPS;

const storageNames = STORAGE_GROUPS.filter((name) => selectedNames.includes(name));
if (storageNames.length > 0 && !printReport(await runStorageGroups(storageNames))) process.exitCode = 1;
for (const name of STANDALONE_GROUPS.filter((name) => selectedNames.includes(name))) {
  const { status } = spawnSync(process.execPath, [fromRoot('tests/bench', `${name}.js`)], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
