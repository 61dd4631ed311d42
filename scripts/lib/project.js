import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const fromRoot = (...parts) => join(root, ...parts);
export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
export const manifest = readJson(fromRoot('package.json'));

/** The JavaScript entry points, from package.json's `exports`. The source path is derived from the declaration path. */
export const entries = Object.entries(manifest.exports)
  .filter(([, target]) => target.types)
  .map(([subpath, target]) => ({
    name: basename(target.default, '.js'),
    specifier: manifest.name + subpath.slice(1),
    source: target.types.replace('./dist/types/', 'src/js/').replace(/\.d\.ts$/, '.ts'),
    types: target.types,
    output: target.default.slice('./'.length),
  }));

export const peerDependencyNames = Object.keys(manifest.peerDependencies);

/** Writes through a rename, so that a test that reads `path` during a rebuild never sees a partial file. */
export function writeAtomically(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  const temporaryPath = `${path}.${process.pid}.tmp`;
  writeFileSync(temporaryPath, contents);
  renameSync(temporaryPath, path);
}
