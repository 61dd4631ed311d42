import { readFile } from 'node:fs/promises';
import { build } from 'esbuild';
import { peerDependencyNames, root } from './project.js';

/** Removes unzipit's import of Node's workers. chatfold does not use them, and the import breaks an app's bundler. */
const stripNodeWorkersPlugin = {
  name: 'strip-node-workers',
  setup: (bundler) =>
    bundler.onLoad({ filter: /unzipit\.module\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(/const moduleId = 'node:[^]*?await import\(moduleId\);/, ''),
    })),
};

/** Each entry is one self-contained file, so that a plain `<script type="module">` can load it. */
export function bundleEntry({ source, output }) {
  return build({
    absWorkingDir: root,
    entryPoints: [source],
    outfile: output,
    bundle: true,
    format: 'esm',
    target: 'es2024',
    external: peerDependencyNames,
    plugins: [stripNodeWorkersPlugin],
    metafile: true,
    write: false,
    logLevel: 'warning',
  });
}
