// The browser side of the search benchmark: one history, stored and searched in three ways.
import { openSessions } from 'chatfold';
import Dexie from 'dexie';
import MiniSearch from 'minisearch';

const MESSAGE_BYTES = 500;
const VOCABULARY_SIZE = 20_000;
const LETTERS = 'eeeeeeeetttttaaaaaooooiiiinnnnsssshhhrrrddllcumwfgypbvk';
const MINISEARCH_OPTIONS = { fields: ['text'] };
const MAX_HITS = 20;

/** Seeded text whose word frequencies follow Zipf's law, as those of a language do. */
function generateTexts(count, words) {
  let seed = 1;
  const nextRandom = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pickLetter = () => LETTERS[Math.floor(nextRandom() * LETTERS.length)];
  const vocabulary = Array.from({ length: VOCABULARY_SIZE }, (_, rank) =>
    Array.from({ length: 2 + Math.floor(Math.log10(rank + 1) + nextRandom() * 3) }, pickLetter).join(''),
  );
  return Array.from({ length: count }, (_, index) => {
    let text = Object.values(words)
      .flatMap(({ word, every }) => (index % every === 1 ? `${word} ` : []))
      .join('');
    while (text.length < MESSAGE_BYTES) text += `${vocabulary[Math.floor(VOCABULARY_SIZE ** nextRandom()) - 1]} `;
    return text.slice(0, MESSAGE_BYTES);
  });
}

function openDexie() {
  const db = new Dexie('peers');
  db.version(1).stores({ messages: 'id', saved: '' });
  return db.open();
}

export async function populateDatabases({ count, chatLength, words }) {
  const texts = generateTexts(count, words);
  const sessions = await openSessions();
  for (let first = 0; first < count; first += chatLength) {
    const chat = texts.slice(first, first + chatLength);
    const session = await sessions.start();
    await session.append(chat.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content })));
  }
  await sessions.close();

  const rows = texts.map((text, id) => ({ id, text }));
  const miniSearch = new MiniSearch(MINISEARCH_OPTIONS);
  miniSearch.addAll(rows);
  const db = await openDexie();
  await db.messages.bulkAdd(rows);
  await db.saved.put(JSON.stringify(miniSearch), 'index');
  db.close();
}

/** Each opens its database, and returns a function that returns the first hits for a word, with their text. */
const searchEngines = {
  async chatfold() {
    const sessions = await openSessions();
    return (word) => sessions.search(word, { limit: MAX_HITS });
  },
  async dexie() {
    const db = await openDexie();
    return async (word) => (await db.messages.filter(({ text }) => text.includes(word)).toArray()).slice(0, MAX_HITS);
  },
  async minisearch() {
    const db = await openDexie();
    return async (word) => {
      const miniSearch = MiniSearch.loadJSON(await db.saved.get('index'), MINISEARCH_OPTIONS);
      return db.messages.bulkGet(
        miniSearch
          .search(word)
          .slice(0, MAX_HITS)
          .map(({ id }) => id),
      );
    };
  },
};

export async function timeFirstSearch({ engine, word }) {
  const start = performance.now();
  const search = await searchEngines[engine]();
  const opened = performance.now();
  const hits = await search(word);
  return { openMs: opened - start, searchMs: performance.now() - opened, hits: hits.length };
}

/**
 * Returns the longest timer delay during a first search. This is an upper bound, because timers fire at least 4 ms
 * apart.
 */
export async function measureLongestStall({ engine, word }) {
  const search = await searchEngines[engine]();
  let [longestMs, lastTickAt] = [0, performance.now()];
  const recordTick = () => {
    longestMs = Math.max(longestMs, performance.now() - lastTickAt);
    lastTickAt = performance.now();
  };
  const timer = setInterval(recordTick);
  await search(word);
  recordTick();
  clearInterval(timer);
  return longestMs;
}
