import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** Reads a JSON or JSON Lines file from the directory in the first command-line argument. */
export function readData(name) {
  const directory = process.argv[2];
  if (!directory) {
    console.error(`Pass the directory that contains ${name}, after "--".`);
    process.exit(2);
  }
  const text = readFileSync(resolve(process.env.INIT_CWD ?? '.', directory, name), 'utf8').trim();
  if (!name.endsWith('.jsonl')) return JSON.parse(text);
  return text
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line));
}

export function printTable(headers, rows) {
  for (const cells of [headers, headers.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}
