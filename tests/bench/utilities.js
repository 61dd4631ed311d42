// Text generation and timing for the benchmarks.

const VOCABULARY_SIZE = 20_000;
const LETTERS = 'eeeeeeeetttttaaaaaooooiiiinnnnsssshhhrrrddllcumwfgypbvk';

let seed = 1;
export const nextRandom = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

const pickLetter = () => LETTERS[Math.floor(nextRandom() * LETTERS.length)];
const vocabulary = Array.from({ length: VOCABULARY_SIZE }, (_, rank) =>
  Array.from({ length: 2 + Math.floor(Math.log10(rank + 1) + nextRandom() * 3) }, pickLetter).join(''),
);

/** Seeded text whose word frequencies follow Zipf's law, as those of a language do. */
export function generateText(bytes) {
  const words = [];
  for (let length = 0; length < bytes; length += words.at(-1).length + 1) {
    words.push(vocabulary[Math.floor(VOCABULARY_SIZE ** nextRandom()) - 1]);
  }
  return words.join(' ').padEnd(bytes, '.').slice(0, bytes);
}

export const generateMessages = (count, bytes = 500) =>
  Array.from({ length: count }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: generateText(bytes),
  }));

export const REPLY = generateText(500);
export const SUMMARY = generateText(1500);

export const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const mapValues = (object, transform) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));

/** Returns the median of `field` in each subject's samples. */
export const computeMedians = (samples, field) =>
  mapValues(samples, (all) => computeMedian(all.map((sample) => sample[field])));

export function memoize(compute) {
  const cache = new Map();
  return (key) => cache.get(key) ?? cache.set(key, compute(key)).get(key);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function measureMs(callback) {
  const start = performance.now();
  await callback();
  return performance.now() - start;
}

/** Guards against timing work that was not done. */
export function assertCount(actual, expected, label) {
  if (actual !== expected) throw new Error(`Expected ${expected} ${label}, got ${actual}.`);
}

/** Runs `callback` for each of the named `subjects` in sequence, and returns the results by name. */
export async function mapSequentially(subjects, callback) {
  const results = {};
  for (const [name, subject] of Object.entries(subjects)) results[name] = await callback(subject, name);
  return results;
}

/**
 * Returns the result of `measure` for each subject in each round. The subjects are interleaved, and each round starts
 * with the next one, so that a change in machine load affects all of them.
 */
export async function sampleInterleaved(subjects, rounds, measure) {
  const names = Object.keys(subjects);
  const samples = mapValues(subjects, () => []);
  for (let round = 0; round < rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length];
      samples[name].push(await measure(subjects[name], round, name));
    }
  }
  return samples;
}

export const measureMedians = async (subjects, rounds, measure) =>
  mapValues(await sampleInterleaved(subjects, rounds, measure), computeMedian);
