// Runs every *.test.js under the named directories of tests/. Arguments that start with -- go to Node's test runner,
// apart from --quick, which leaves out the long tests, and --long, which runs only those and the seeded ones.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, matchesGlob } from 'node:path';
import { findOrInstallChromium } from './lib/chromium.js';
import { ensureCouchDb } from './lib/couchdb.js';
import { fromRoot, root } from './lib/project.js';

const DIRECTORIES_WITHOUT_CHROMIUM = ['node', 'engines'];

/** Browser runs that take long. Each kind keeps at least one file in the quick tests. */
const LONG_TESTS = [
  'tests/browser/storage/{tabs,suspended-tab,lock-timeout,upgrade-faults}.test.js',
  'tests/browser/storage/without-locks/*',
  'tests/browser/www/!(chat|compaction|accessibility).test.js',
  'tests/browser/{use-chat-route,guides-tools,guides}.test.js',
];
/** These run a few seeds in the quick tests, and `CHATFOLD_SEEDS` of them in the long ones. */
const SEEDED_TESTS = ['tests/node/merging/convergence.test.js'];

const args = process.argv.slice(2);
const flags = args.filter((arg) => arg.startsWith('--') && arg !== '--quick' && arg !== '--long');
const directories = args.filter((arg) => !arg.startsWith('--'));

function listTestFiles(directory) {
  const names = readdirSync(fromRoot('tests', directory), { recursive: true }).filter((name) =>
    name.endsWith('.test.js'),
  );
  if (names.length === 0) throw new Error(`tests/${directory} contains no *.test.js files.`);
  return names.sort().map((name) => join('tests', directory, name));
}

/** Returns true if all tests pass. */
function runTestFiles(files, concurrency) {
  const options = ['--test', '--test-reporter=spec', `--test-concurrency=${concurrency}`, ...flags];
  return spawnSync(process.execPath, [...options, ...files], { cwd: root, stdio: 'inherit' }).status === 0;
}

/** Without Web Locks, a slow tab is treated as closed. A real model uses every available core. */
const needsIdleCore = (file) => /^tests.(browser.storage.without-locks|engines|model)\b/.test(file);

function isSelected(file) {
  const matchesAny = (globs) => globs.some((glob) => matchesGlob(file, glob));
  if (args.includes('--long')) return matchesAny([...LONG_TESTS, ...SEEDED_TESTS]);
  return !args.includes('--quick') || !matchesAny(LONG_TESTS);
}

const files = directories.flatMap(listTestFiles).filter(isSelected);
if (!directories.every((directory) => DIRECTORIES_WITHOUT_CHROMIUM.includes(directory.split('/')[0]))) {
  process.env.CHROMIUM_PATH = findOrInstallChromium();
}
// Test files run in parallel, and concurrent installs into one directory fail.
if (directories.includes('sync')) process.env.COUCHDB_PATH = ensureCouchDb();

const coreCount = availableParallelism();
const batches = [
  // The extra file uses the processor while the others wait for I/O.
  { files: files.filter((file) => !needsIdleCore(file)), concurrency: coreCount + 1 },
  { files: files.filter(needsIdleCore), concurrency: Math.max(1, coreCount - 1) },
];
// A failure ends the run, so that its report is the last thing printed.
const hasPassed = batches.every(({ files, concurrency }) => files.length === 0 || runTestFiles(files, concurrency));
process.exit(hasPassed ? 0 : 1);
