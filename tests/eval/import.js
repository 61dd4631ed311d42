// Imports each JSON file of a directory, and lists the visible strings that are neither stored nor named in the report.
// Usage: npm run eval:import -- DIRECTORY
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findLostStrings, importAndCollectText } from './import/conservation.js';

const [directory] = process.argv.slice(2);
const names = directory ? readdirSync(directory).filter((name) => name.endsWith('.json')) : [];
if (names.length === 0)
  throw new Error('Pass a directory that contains JSON exports: npm run eval:import -- DIRECTORY');

console.log('| File | Chats | Messages | Skipped | Visible strings | Lost |\n| --- | --- | --- | --- | --- | --- |');
for (const name of names) {
  const bytes = readFileSync(join(directory, name));
  const { report, kept } = await importAndCollectText(new File([bytes], name));
  const { visible, lost } = findLostStrings(JSON.parse(new TextDecoder().decode(bytes)), kept);
  console.log(
    `| ${[name, report.sessionIds.length, report.messages, report.skipped.length, visible.length, lost.length].join(' | ')} |`,
  );
  for (const { path, text } of lost) console.error(`Lost ${path}: ${JSON.stringify(text.slice(0, 100))}`);
  if (lost.length > 0) process.exitCode = 1;
}
