// The chats are model-written. `U:` and `A:` start a message, `---` ends a batch that is compacted, and `= kind:
// PATTERN` declares a fact. A correction is `= correction: NEW ! OLD`. Each batch ends with a distractor from
// `asides/`, in the chat's language: irrelevant messages with their own names and numbers, so that a summary must
// select.
import { readdirSync, readFileSync } from 'node:fs';

const ROLES = { U: 'user', A: 'assistant' };

const parseBatches = (text) =>
  text
    .split('\n---\n')
    .map((batch) =>
      [...batch.matchAll(/^([UA]): (.+)$/gm)].map(([, speaker, content]) => ({ role: ROLES[speaker], content })),
    );

function parseChat(name, text, distractors) {
  const batches = parseBatches(text).map((batch, index) => [...batch, ...distractors[index]]);
  const facts = [...text.matchAll(/^= (\w+): (.+?)(?: ! (.+))?$/gm)].map(([, kind, value, oldValue]) => ({
    kind,
    value: new RegExp(value, 'i'),
    oldValue: oldValue ? new RegExp(oldValue, 'i') : null,
  }));
  return { name, batches, facts };
}

/** The chats of one set, 'tuning' or 'held-out'. */
export function readChats(set) {
  const directory = new URL(`${set}/`, import.meta.url);
  const readText = (file) => readFileSync(new URL(file, directory), 'utf8');
  return readdirSync(directory)
    .filter((file) => file.endsWith('.txt'))
    .map((file) => {
      const [name, language] = file.split('.');
      return parseChat(name, readText(file), parseBatches(readText(`asides/${language}.txt`)));
    });
}

/** An old value counts as current unless its correction is in the same sentence or a later one. */
export function isStale(fact, summary) {
  const sentences = summary.split(/\n|(?<=\p{L}[.!?])\s/u);
  const findLastMatch = (pattern) => sentences.findLastIndex((sentence) => pattern.test(sentence));
  return fact.oldValue !== null && findLastMatch(fact.oldValue) > findLastMatch(fact.value);
}

export const isRetained = (fact, summary) => fact.value.test(summary) && !isStale(fact, summary);
