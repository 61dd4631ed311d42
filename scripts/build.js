// Builds the whole package into dist/. Progress goes to stderr, so that `npm pack --json` stays readable.
import { spawnSync } from 'node:child_process';
import { fromRoot } from './lib/project.js';

for (const step of ['install', 'build-wasm', 'build-js', 'build-types', 'build-notices']) {
  const { status } = spawnSync(process.execPath, [fromRoot('scripts', `${step}.js`)], {
    stdio: ['ignore', process.stderr, process.stderr],
  });
  if (status !== 0) process.exit(status ?? 1);
}
