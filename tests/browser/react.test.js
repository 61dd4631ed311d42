/* global openSessions, renders, show, hydrate, sessions, session, feed, source, subscriptions, reads, turn */
import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { fromRoot } from '../../scripts/lib/project.js';
import { bundleScript, createHtmlPage, startBrowser } from '../support/browser.js';

let browser;
let page;
let complaints;

before(async () => {
  const routes = {
    '/': createHtmlPage('<main></main><script type="module" src="/app.js"></script>'),
    '/app.js': await bundleScript({ file: fromRoot('tests', 'browser', 'react-page.tsx') }),
  };
  browser = await startBrowser({ routes });
});
after(() => browser.close());

beforeEach(async () => {
  page = await browser.newPage();
  complaints = [];
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  await page.evaluate(async () => {
    async function* client() {
      const reader = new ReadableStream({ start: (feed) => (globalThis.feed = feed) }).getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
    }
    globalThis.sessions = await openSessions({ storage: 'memory', client });
  });
});
afterEach(async () => {
  await page.close();
  assert.deepEqual([...complaints, ...browser.errors.splice(0)], []);
});

/** Waits until the rows, and after them the list's state, are exactly these. */
const waitForRows = (...texts) =>
  page.waitForFunction(
    (expected) => [...document.querySelectorAll('li, p')].map((row) => row.textContent).join() === expected,
    texts.join(),
  );

const startTitledSessions = (...titles) =>
  page.evaluate(async (titles) => {
    for (const title of titles) {
      // The list is ordered by the clock.
      await new Promise((resolve) => setTimeout(resolve, 3));
      await sessions.start({ id: title, title });
    }
  }, titles);

/** Gives the page a `source` that counts reads and open subscriptions, and whose next read can be replaced. */
const watchSessions = () =>
  page.evaluate(() => {
    Object.assign(globalThis, { subscriptions: 0, reads: [] });
    globalThis.source = {
      list(request) {
        reads.push(request);
        const { nextRead = (read) => read } = source;
        delete source.nextRead;
        return nextRead(sessions.list(request));
      },
      subscribe(listener) {
        const unsubscribe = sessions.subscribe(listener);
        globalThis.subscriptions++;
        return () => (globalThis.subscriptions--, unsubscribe());
      },
    };
  });

const loadMore = () => page.getByRole('button', { name: 'Load more' }).click();

test('a streaming reply renders only its own message', async () => {
  await page.evaluate(async () => {
    globalThis.session = await sessions.start();
    await session.append([
      { role: 'user', content: 'One' },
      { role: 'assistant', content: 'Two' },
    ]);
    await show('Chat', { session });
    renders.length = 0;
    globalThis.turn = session.send('Three', { id: 'question', replyId: 'reply' });
  });
  await page.waitForFunction(() => globalThis.feed);
  for (const text of ['a', 'ab', 'abc']) {
    await page.evaluate((piece) => feed.enqueue(piece), text.at(-1));
    await waitForRows('One', 'Two', 'Three', text);
  }
  await page.evaluate(() => (feed.close(), turn));
  // StrictMode renders everything twice.
  const rendered = await page.evaluate(() => renders);
  assert.deepEqual(
    rendered.filter((id) => id !== 'reply'),
    ['question', 'question'],
  );
  assert.ok(rendered.length >= 8);
});

test('useSession hydrates with no session, and then follows whichever it is given', async () => {
  await page.evaluate(() => hydrate('Chat', { session: null }));
  for (const id of ['first', 'second']) {
    await page.evaluate(async (id) => {
      const session = await sessions.start({ id, contextWindow: 1000 });
      await show('Chat', { session });
      await session.append([{ role: 'user', content: id }]);
    }, id);
    await waitForRows(id);
    await page.getByRole('meter').waitFor();
  }
  await page.evaluate(() => show('Chat', { session: null }));
  await waitForRows();
});

test('useSessionList pages, follows changes and renders only changed rows', async () => {
  await startTitledSessions('a', 'b', 'c', 'd', 'e');
  await page.evaluate(() => hydrate('List', { sessions: null }));
  await waitForRows('loading');
  await page.evaluate(() => show('List', { sessions }));
  await waitForRows('e', 'd', 'more');
  await loadMore();
  await waitForRows('e', 'd', 'c', 'b', 'more');

  await page.evaluate(() => (renders.length = 0));
  await startTitledSessions('f');
  await waitForRows('f', 'e', 'd', 'c', 'more');
  assert.deepEqual(await page.evaluate(() => [...new Set(renders)]), ['f']);

  await page.evaluate(() => sessions.delete('d'));
  await waitForRows('f', 'e', 'c', 'b', 'more');
  await loadMore();
  await waitForRows('f', 'e', 'c', 'b', 'a', 'end');
});

test('useSessionList follows a filter that is written inline', async () => {
  await startTitledSessions('a', 'b', 'c', 'd');
  await page.evaluate(() => show('List', { sessions, titles: 'abd' }));
  await waitForRows('d', 'b', 'more');
  await page.evaluate(() => show('List', { sessions, titles: 'c' }));
  await waitForRows('c', 'end');
});

test('useSessionList loses no change and no page that comes during a slow read', async () => {
  await startTitledSessions('a', 'b', 'c');
  await watchSessions();
  await page.evaluate(() => show('List', { sessions: source }));
  await waitForRows('c', 'b', 'more');
  await page.evaluate(() => {
    source.nextRead = (read) => new Promise((resolve) => (source.finish = () => resolve(read)));
    reads.length = 0;
  });
  await startTitledSessions('d', 'e', 'f');
  await loadMore();
  await waitForRows('c', 'b', 'loading');
  await page.evaluate(() => source.finish());
  await waitForRows('f', 'e', 'd', 'c', 'more');
  assert.deepEqual(await page.evaluate(() => reads), [{ limit: 2 }, { limit: 4 }]);
});

test('useSessionList keeps its rows after a failed read, and loadMore tries again', async () => {
  await startTitledSessions('a', 'b', 'c');
  await watchSessions();
  await page.evaluate(() => show('List', { sessions: source }));
  await waitForRows('c', 'b', 'more');
  await page.evaluate(() => void (source.nextRead = () => sessions.list({ limit: -1 })));
  await loadMore();
  await waitForRows('c', 'b', 'invalid-argument');
  await loadMore();
  await waitForRows('c', 'b', 'a', 'end');
});

test('useSessionList holds one subscription in StrictMode, and none once unmounted', async () => {
  await watchSessions();
  assert.equal(await page.evaluate(() => show('List', { sessions: source }).then(() => subscriptions)), 1);
  assert.equal(await page.evaluate(() => show(null).then(() => subscriptions)), 0);
});
