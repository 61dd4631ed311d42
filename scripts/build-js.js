// Bundles the TypeScript into dist/: every entry, or only the entries named as arguments.
import { bundleEntry } from './lib/bundle.js';
import { entries, writeAtomically } from './lib/project.js';

const entryNames = entries.map((entry) => entry.name);
const requestedNames = process.argv.length > 2 ? process.argv.slice(2) : entryNames;

for (const name of requestedNames) {
  try {
    const entry = entries.find((candidate) => candidate.name === name);
    if (!entry) throw new Error(`The entry name must be one of: ${entryNames.join(', ')}.`);
    const { outputFiles } = await bundleEntry(entry);
    for (const file of outputFiles) writeAtomically(file.path, file.contents);
  } catch (error) {
    console.error(`Could not build "${name}". ${error.message}`);
    process.exitCode = 1;
  }
}
