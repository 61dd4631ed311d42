// Installs the npm packages if any is missing or differs from the lockfile.
// It runs before they exist, so it imports none of them.
import { existsSync } from 'node:fs';
import { runNpm } from './lib/programs.js';
import { fromRoot, manifest, readJson } from './lib/project.js';

const lockedPackages = readJson(fromRoot('package-lock.json')).packages;

function isLockedVersionInstalled(name) {
  const path = fromRoot('node_modules', name, 'package.json');
  return existsSync(path) && readJson(path).version === lockedPackages[`node_modules/${name}`]?.version;
}

if (!Object.keys(manifest.devDependencies).every(isLockedVersionInstalled)) {
  // Without --ignore-scripts, `prepare` would start this build again. `npm pack --dry-run` passes its flag on to child processes.
  runNpm(['install', '--include=dev', '--ignore-scripts', '--no-dry-run', '--no-audit', '--no-fund'], {
    stdio: ['ignore', process.stderr, process.stderr],
  });
}
