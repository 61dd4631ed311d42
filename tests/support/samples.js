import { readFileSync } from 'node:fs';
import { fromRoot } from '../../scripts/lib/project.js';

const declarationComment = /^[ \t]*<!--(?<declarations>\s*declare (?:(?!-->)[^])*)-->\s*\n/;
const fencedBlock = /^(?<indent>[ \t]*)```(?<language>\w*).*\n(?<code>[^]*?)^\k<indent>```/;
const samplePattern = new RegExp(`(?:${declarationComment.source})?${fencedBlock.source}`, 'dgm');

/**
 * Returns the fenced blocks of a Markdown file. `declarations` is from a `declare` comment directly above the fence.
 */
export function readCodeSamples(path) {
  const text = readFileSync(fromRoot(path), 'utf8').replaceAll('\r\n', '\n');
  return [...text.matchAll(samplePattern)].map(({ groups: { declarations = '', language, code }, indices }) => ({
    path,
    line: text.slice(0, indices.groups.code[0]).split('\n').length,
    declarations,
    language,
    code,
  }));
}
