// A message's `text` concatenates its text parts, so parts that the source app showed as separate blocks need a blank
// line.
import type { Part } from '../types/index.js';

const continuations = new WeakSet<Part>();

/** Marks `part` as continuing the previous text part. Apps split a sentence at the start and end of a citation. */
export const markAsContinuation = (part: Part): void => void continuations.add(part);

export function separateTextParts(parts: Part[]): Part[] {
  const separated = [...parts];
  let previousIndex = -1;
  parts.forEach((part, index) => {
    if (part.type !== 'text') return;
    const previous = parts[previousIndex];
    if (previous?.type === 'text' && !continuations.has(part)) {
      const newlines = `${previous.text.slice(-2).replace(/[^]*[^\n]/, '')}${/^\n{0,2}/.exec(part.text)?.[0]}`;
      separated[previousIndex] = { ...previous, text: previous.text + '\n\n'.slice(newlines.length) };
    }
    previousIndex = index;
  });
  return separated;
}
