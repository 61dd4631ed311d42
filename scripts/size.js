// Prints what each entry adds to an app's bundle, and fails if one exceeds its size limit.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { entries, fromRoot, peerDependencyNames, root } from './lib/project.js';

/** Gzipped bytes, including the wasm. Lower a limit when its entry shrinks. */
const maxGzipBytes = { chatfold: 330_000, 'chatfold/sync': 10_000 };

const formatKilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} kB`;
const measureSize = (name, bytes) => ({ name, minified: bytes.length, gzip: gzipSync(bytes, { level: 9 }).length });
const printRow = (name, ...cells) => console.log(name.padEnd(24) + cells.map((cell) => cell.padStart(12)).join(''));

async function measureEntry({ specifier, output }) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [output],
    bundle: true,
    minify: true,
    format: 'esm',
    external: peerDependencyNames,
    write: false,
  });
  return measureSize(specifier, outputFiles[0].contents);
}

const sizes = [
  ...(await Promise.all(entries.map(measureEntry))),
  measureSize('chatfold/chatfold.wasm', readFileSync(fromRoot('dist/chatfold.wasm'))),
];
printRow('Entry', 'Minified', 'Gzip');
for (const { name, minified, gzip } of sizes) printRow(name, formatKilobytes(minified), formatKilobytes(gzip));

console.log();
for (const [entry, maxBytes] of Object.entries(maxGzipBytes)) {
  const { gzip } = sizes.find(({ name }) => name === entry);
  console.log(`${entry} is ${gzip} bytes in gzip. Its limit is ${maxBytes}.`);
  if (gzip > maxBytes) {
    console.error(`${entry} exceeds its limit by ${gzip - maxBytes} bytes.`);
    process.exitCode = 1;
  }
}
