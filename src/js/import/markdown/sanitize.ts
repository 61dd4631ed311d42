// Sanitizes Markdown from a user or a model, so that all renderers agree on which ranges are code, and the rest has
// only formatting.
import { isBlank } from '../coerce.js';

export const escapeMarkdown = (text: string): string =>
  text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&~|$!#]|:(?=\/\/)|(?<=www)\./gi, '\\$&');

export function formatCodeBlock(code: string, language = ''): string {
  const maxRunLength = (code.match(/`+/g) ?? []).reduce((max, run) => Math.max(max, run.length), 2);
  const fence = '`'.repeat(maxRunLength + 1);
  return `${fence}${language}\n${code}\n${fence}`;
}

/** The blockquote and list markers at the start of a line. */
const CONTAINER_PREFIX = /^(?:[ \t>]|(?:[-*+]|\d{1,9}[.)])(?=[ \t]))*/;
const INDENT = /^(?: {4}| {0,3}\t)/;
const FENCE = /^(?:(`{3,})([^`]*)|(~{3,})(.*))$/;

/**
 * Unindents and closes each code block, so that it neither ends early nor extends into the next message, and escapes
 * the other lines.
 */
export function sanitizeMarkdown(markdown: string): string {
  const lines = markdown.split(/\r\n?|\n/);
  const hasTable = lines.some((line) => /^[\s>|:-]+$/.test(line) && line.includes('-') && /[|:]/.test(line));
  const output: string[] = [];
  let isInList = false;
  // Text after a code block in a list is unindented too, or it would become an indented code block.
  let removedIndent = 0;
  for (let position = 0; position < lines.length; position++) {
    const line = lines[position] ?? '';
    const prefix = CONTAINER_PREFIX.exec(line)?.[0] ?? '';
    const beginsBlock = isBlank(lines[position - 1] ?? '') && !isBlank(line);
    if (beginsBlock && !isInList && INDENT.test(line)) {
      const code = readIndentedCode(lines, position);
      output.push(formatCodeBlock(code.join('\n')));
      position += code.length - 1;
      continue;
    }
    isInList = /[^\s>]/.test(prefix) || (isInList && !(beginsBlock && /^\S/.test(line)));
    const [, ticks, tickInfo, tildes, tildeInfo] = FENCE.exec(line.slice(prefix.length)) ?? [];
    const fence = ticks ?? tildes;
    if (!fence) {
      if (!isBlank(line)) removedIndent = Math.min(removedIndent, line.search(/\S/));
      output.push(
        sanitizeProseLine(prefix.slice(removedIndent), line.slice(prefix.length), output.at(-1) ?? '', hasTable),
      );
      continue;
    }
    removedIndent = prefix.length;
    const margin = new RegExp(`^[ \\t${prefix.includes('>') ? '>' : ''}]{0,${prefix.length}}`);
    const closing = new RegExp(`^ {0,3}${fence[0]}{${fence.length},}\\s*$`);
    const code: string[] = [];
    while (++position < lines.length) {
      const inner = (lines[position] ?? '').replace(margin, '');
      if (closing.test(inner)) break;
      code.push(inner);
    }
    output.push(formatCodeBlock(code.join('\n'), /^\s*([\w+#.-]*)/.exec(tickInfo ?? tildeInfo ?? '')?.[1]));
  }
  return output.join('\n').replace(/^\n+/, '').trimEnd();
}

function readIndentedCode(lines: string[], start: number): string[] {
  let end = start;
  for (let position = start; position < lines.length; position++) {
    const line = lines[position] ?? '';
    if (isBlank(line)) continue;
    if (!INDENT.test(line)) break;
    end = position;
  }
  return lines.slice(start, end + 1).map((line) => line.replace(INDENT, ''));
}

function sanitizeProseLine(prefix: string, rest: string, previousLine: string, hasTable: boolean): string {
  // After a line of text, this line would be a setext heading's underline.
  if (/^[ \t>]*(=+|-+)[ \t]*$/.test(prefix + rest) && /\S/.test(previousLine))
    return `${prefix.replace(/[^>]*$/, '')}\n${prefix}${rest}`;
  return prefix + sanitizeInline(rest, hasTable).replace(/^#{1,2}(?=\s|$)/, '###');
}

const TOKEN = new RegExp(
  [
    /(?<kept>\\[!-/:-@[-`{-~]|<https?:\/\/[^\s<>`|\\]*>)/,
    /!\[(?<picture>[^[\]]*)\]\(data:[^\s()]*\)/,
    /(?<address>(?<=\w):\/\/|www\.|\]\((?:https?:\/\/|mailto:)[^\s<>`()\\]*(?:\([^\s<>`()\\]*\)[^\s<>`()\\]*)?\))/,
    /(?<ticks>`+)/,
    /<(?=\S)|!(?=\[)|(?<=\])[(:]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

function sanitizeInline(line: string, hasTable: boolean): string {
  const tokens = new RegExp(TOKEN);
  let output = '';
  let position = 0;
  let urlEnd = -1;
  for (let match; (match = tokens.exec(line)); position = tokens.lastIndex) {
    const { kept, picture, address, ticks } = match.groups ?? {};
    const { index } = match;
    output += line.slice(position, index);
    // Renderers that autolink a bare URL include backslashes and backticks in it. The same applies to a malformed link.
    const isInUrl = index < urlEnd;
    if (!isInUrl && address) urlEnd = index + line.slice(index).search(/[ \t]|$/);
    if (address) {
      output += match[0];
      continue;
    }
    const end = ticks && !isInUrl ? findCodeSpanEnd(line, tokens.lastIndex, ticks.length) : -1;
    if (end >= 0) {
      // Renderers split a table into cells before they parse code spans.
      const code = line.slice(index, end);
      output += hasTable ? code.replace(/\\*\|/g, '\\|') : code;
      tokens.lastIndex = end;
    } else if (picture !== undefined && !isInUrl) {
      output += escapeMarkdown(picture ? `[Image: ${picture}]` : '[Image]');
    } else if (isInUrl) {
      output += match[0].replace(/[\\<`!(:[\]]/g, (character) => `&#${character.charCodeAt(0)};`);
    } else {
      output += kept ?? match[0].replace(/./g, '\\$&');
    }
  }
  return output + line.slice(position);
}

/** Returns the index after the next run of `length` backticks, or -1. */
function findCodeSpanEnd(line: string, start: number, length: number): number {
  const runs = /`+/g;
  runs.lastIndex = start;
  for (let run; (run = runs.exec(line));) if (run[0].length === length) return runs.lastIndex;
  return -1;
}
