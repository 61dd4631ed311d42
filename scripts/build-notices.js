// Writes the licenses of the npm packages and crates that are bundled into dist/.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundleEntry } from './lib/bundle.js';
import { captureOutput } from './lib/programs.js';
import { entries, fromRoot, readJson, writeAtomically } from './lib/project.js';
import { readCargoMetadata, wasmTarget } from './lib/rust.js';

async function listBundledPackages() {
  const builds = await Promise.all(entries.map(bundleEntry));
  const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const directories = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  return [...directories].map((path) => ({ ...readJson(fromRoot(path, 'package.json')), directory: fromRoot(path) }));
}

function listLinkedCrates() {
  const tree = captureOutput('cargo', [
    'tree',
    '--edges=normal,no-proc-macro',
    '--prefix=none',
    '--target',
    wasmTarget,
  ]);
  const linkedVersions = new Set(tree.match(/^\S+ v\S+/gm));
  return readCargoMetadata()
    .packages.filter((crate) => crate.source && linkedVersions.has(`${crate.name} v${crate.version}`))
    .map((crate) => ({ ...crate, directory: dirname(crate.manifest_path) }));
}

/** Returns the text of a library's license files. If `license` offers MIT as an alternative, returns only that one. */
function readLicenseText({ license, directory }) {
  const files = readdirSync(directory).filter((name) => /^(licen[cs]e|copying|notice)/i.test(name));
  const mitFiles = license.includes(' AND ') ? [] : files.filter((name) => /mit/i.test(name));
  const texts = (mitFiles.length > 0 ? mitFiles : files).map((name) =>
    readFileSync(join(directory, name), 'utf8').trim(),
  );
  return texts.join('\n\n') || `Licensed under ${license}. Its published source holds no licence file.`;
}

const librariesByText = new Map();
for (const library of [...(await listBundledPackages()), ...listLinkedCrates()]) {
  const text = readLicenseText(library);
  librariesByText.set(text, [...(librariesByText.get(text) ?? []), `${library.name} ${library.version}`]);
}

const sections = [...librariesByText].map(([text, names]) => `## ${names.join(', ')}\n\n~~~~text\n${text}\n~~~~\n`);
writeAtomically(
  fromRoot('dist/THIRD-PARTY-NOTICES.md'),
  `# Third-party notices

The built files hold code from the libraries below, and from the Rust standard library
(Copyright (c) The Rust Project Contributors, under the MIT licence).

${sections.join('\n')}`,
);
