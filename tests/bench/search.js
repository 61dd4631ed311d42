// Times the first search in a newly opened database on disk, compared with Dexie's filter and a saved MiniSearch index.
// Usage: npm run bench:search
import { fileURLToPath } from 'node:url';
import { bundleScript, startBrowser } from '../support/browser.js';

const MESSAGE_COUNT = 20_000;
const RUN_COUNT = 7;
const LAYOUTS = { 'One chat': MESSAGE_COUNT, '200 chats of 100': 100, '1,000 chats of 20': 20 };
const WORDS = {
  Rare: { word: 'zanzibar', every: 5000, hits: 4 },
  Common: { word: 'project', every: 3, hits: 20 },
};
/** A short prefix, stop words alone, and a phrase whose words are often together but never adjacent. */
const HARD_QUERIES = ['e', 'to be or not to be', 'project e t a o i n s h r', '"project project"'];
const MAX_STALL_MS = 50;

const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const script = await bundleScript({ file: fileURLToPath(new URL('search-page.js', import.meta.url)) });

/** Uses a new page for each call, so that nothing stays in memory from the previous call. */
async function callInNewPage(browser, name, argument) {
  const page = await browser.newPage();
  const result = await page.evaluate(
    async ([name, argument]) => (await import('/bench.js'))[name](argument),
    [name, argument],
  );
  await page.close();
  return result;
}

/** Interleaves the engines' runs, so that a change in machine load affects all of them. */
async function compareEngines(browser, { word, hits }) {
  const runs = { chatfold: [], dexie: [], minisearch: [] };
  for (let run = 0; run < RUN_COUNT; run++) {
    for (const [engine, results] of Object.entries(runs)) {
      const result = await callInNewPage(browser, 'timeFirstSearch', { engine, word });
      if (result.hits !== hits)
        throw new Error(`${engine} returned ${result.hits} hits for ${word}, expected ${hits}.`);
      results.push(result);
    }
  }
  const times = Object.values(runs).map((results) => computeMedian(results.map(({ searchMs }) => searchMs)));
  return { times, openMs: computeMedian(runs.chatfold.map(({ openMs }) => openMs)) };
}

async function measureWorstStall(browser) {
  let worstMs = 0;
  for (const word of [WORDS.Rare.word, WORDS.Common.word, ...HARD_QUERIES]) {
    const runs = [];
    while (runs.length < 3)
      runs.push(await callInNewPage(browser, 'measureLongestStall', { engine: 'chatfold', word }));
    worstMs = Math.max(worstMs, computeMedian(runs));
  }
  return worstMs;
}

console.log('| History | Word | chatfold | Dexie filter | Saved MiniSearch | Times faster |');
console.log('| --- | --- | --- | --- | --- | --- |');
const notes = [];
for (const [layout, chatLength] of Object.entries(LAYOUTS)) {
  const browser = await startBrowser({ persistent: true, routes: { '/bench.js': script } });
  try {
    await callInNewPage(browser, 'populateDatabases', { count: MESSAGE_COUNT, chatLength, words: WORDS });
    const openTimes = [];
    for (const [kind, word] of Object.entries(WORDS)) {
      const { times, openMs } = await compareEngines(browser, word);
      const ratio = Math.min(...times.slice(1)) / times[0];
      const cells = [layout, kind, ...times.map((ms) => `${ms.toFixed(0)} ms`), ratio.toFixed(1)];
      console.log(`| ${cells.join(' | ')} |`);
      openTimes.push(openMs);
    }
    const stallMs = await measureWorstStall(browser);
    notes.push(
      `${layout}: longest stall ${stallMs.toFixed(0)} ms, openSessions ${computeMedian(openTimes).toFixed(0)} ms`,
    );
    if (stallMs > MAX_STALL_MS) process.exitCode = 1;
  } finally {
    await browser.close();
  }
}
console.log(`\n${notes.join('\n')}`);
