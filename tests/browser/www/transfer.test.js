import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  createExportFile,
  connectModel,
  getDialog,
  exportMarkdown,
  getField,
  importChat,
  openPanel,
  openSample,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

/** Returns an export of two chats in two chunks, split just after the start of the second chat. */
function createSplitExport() {
  const createLines = (id) =>
    createExportFile({ id, title: id, messages: ['Question', 'Answer'] })
      .buffer.toString()
      .split('\n');
  const [first, second] = [createLines('First').slice(0, -1), createLines('Second').slice(1)];
  return [`${[...first, ...second.slice(0, 2)].join('\n')}\n`, second.slice(2).join('\n')];
}

/** Drops a file. If `rest` is set, reading blocks before it until the page calls `resumeReading()`. */
async function dropFile(page, name, start, rest = '') {
  const dispatch = ([name, start, rest]) => {
    const file = new File([start, rest], name);
    async function* read() {
      yield start;
      if (rest) yield await new Promise((resolve) => (window.resumeReading = () => resolve(rest)));
    }
    file.stream = () => {
      const chunks = read();
      async function pull(output) {
        const { done, value } = await chunks.next();
        return done ? output.close() : output.enqueue(new TextEncoder().encode(value));
      }
      return new ReadableStream({ pull }, { highWaterMark: 0 });
    };
    dispatchEvent(Object.assign(new Event('drop'), { dataTransfer: { types: ['Files'], files: [file] } }));
  };
  await page.evaluate(dispatch, [name, start, rest]);
  if (rest) await page.waitForFunction(() => 'resumeReading' in window);
}

const getChatLink = (page, name) => page.getByRole('link', { name, exact: true, includeHidden: true });

test('an import continues and stays visible through a model change, and a second file is queued', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  const form = await openPanel(page, 'Sync');
  await getField(form, 'User name').fill('Half');
  await dropFile(page, 'slow.jsonl', ...createSplitExport());
  await form.getByRole('progressbar').waitFor();
  await getField(form, 'User name').clear();
  await dropFile(page, 'next.jsonl', createExportFile({ title: 'Third', messages: ['Hello'] }).buffer.toString());
  await page.getByText('1 more import waiting: next.jsonl').waitFor();
  await getButton(getDialog(page, 'Import and export'), 'Close').click();

  await connectModel(page, model);
  await page.getByRole('progressbar', { name: 'Importing slow.jsonl' }).waitFor();
  await page.evaluate(() => window.resumeReading());
  await getButton(page, 'See the report').click();
  await page.getByText('Imported 4 messages in 2 chats').waitFor();
  await page.getByText('Imported 1 message in 1 chat').waitFor();
  await Promise.all(['Second', 'Third'].map((name) => getChatLink(page, name).waitFor()));
});

test('a cancelled, truncated or repeated import reports what was imported', async (t) => {
  const page = await openApp(t);
  const [start, rest] = createSplitExport();
  await dropFile(page, 'slow.jsonl', start, rest);
  await getButton(page, 'Cancel').click();
  await page.evaluate(() => window.resumeReading());
  await page
    .getByText('Stopped. Imported 2 messages in 1 chat before that. Import it again to get the rest.')
    .waitFor();

  await dropFile(page, 'cut.jsonl', start.replaceAll('First', 'Other'));
  const result = page.getByRole('listitem').filter({ hasText: 'cut.jsonl' });
  await result.getByText('Imported 2 messages in 1 chat before that.').waitFor();
  assert.equal(await result.getByRole('alert').count(), 1);

  await dropFile(
    page,
    'again.jsonl',
    createExportFile({ id: 'First', title: 'First', messages: ['Question', 'Answer'] }).buffer.toString(),
  );
  await page.getByText('Nothing new was imported.').waitFor();
});

test('a chat is exported as Markdown, whole and in order', async (t) => {
  const page = await openApp(t);
  const messages = Array.from({ length: 1010 }, (_, index) => `Line ${index}`);
  const search = { id: 'call', name: 'search_conversations' };
  const tools = [
    { type: 'toolCall', ...search, input: { query: 'boats' } },
    { type: 'toolResult', ...search, output: 'chat-id' },
  ];
  await importChat(
    page,
    createExportFile({ title: 'Ferries', messages: messages.with(1, [...tools, { type: 'text', text: 'Line 1' }]) }),
  );
  const { name, markdown } = await exportMarkdown(page);
  assert.equal(name, 'Ferries.md');
  assert.match(markdown, /^## User\n\nLine 0\n\n## Assistant\n\nSearched your chats for “boats”\s+Line 1\n/);
  assert.deepEqual(markdown.match(/Line \d+/g), messages);
});

test('a large history is streamed into the file that the user picks', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await page.evaluate(() => {
    navigator.storage.estimate = async () => ({ usage: 2e9, quota: 9e9 });
    window.showSaveFilePicker = async () =>
      (await navigator.storage.getDirectory()).getFileHandle('picked', { create: true });
  });
  const panel = await openPanel(page, 'Import and export');
  await getButton(panel, 'Export all chats').click();
  await panel.getByRole('button', { name: 'Export all chats', disabled: false }).waitFor();
  const text = await page.evaluate(async () => (await (await window.showSaveFilePicker()).getFile()).text());

  const other = await openApp(t);
  const file = { name: 'all.jsonl', mimeType: 'application/jsonl', buffer: Buffer.from(text) };
  await getField(await openPanel(other, 'Import and export'), 'Choose files').setInputFiles(file);
  await other.getByText('Imported 26 messages').waitFor();
});

for (const granted of [false, true]) {
  test(`persistence is requested once the user has a chat, and is ${granted ? 'granted' : 'refused'}`, async (t) => {
    const page = await openApp(t);
    let requestCount = 0;
    await page.exposeFunction('answer', () => (requestCount++, granted));
    await page.addInitScript(() => (navigator.storage.persist = () => window.answer()));
    await page.reload();
    await openSample(page);
    assert.equal(requestCount, 0);

    await importChat(page, createExportFile({ messages: ['Mine'] }));
    await page.waitForFunction(() => localStorage.getItem('chatfold-app:persistence'));
    const storageWarning = page.getByText('install the app from the browser’s menu, sync them or keep an export');
    if (!granted) await getButton(page, 'Got it').click();
    assert.equal(await storageWarning.count(), 0);
    await page.reload();
    await getChatLink(page, 'Imported').waitFor();
    assert.deepEqual([requestCount, await storageWarning.count()], [1, 0]);
  });
}

test('a report names no chat by its id', async (t) => {
  const page = await openApp(t);
  const panel = await openPanel(page, 'Import and export');
  const id = crypto.randomUUID();
  const untitled = createExportFile({ id, title: null, messages: ['Question', 'Answer'] }).buffer.toString();
  const invalid = untitled.replace('"assistant"', '"wizard"');
  const damaged = untitled.replace(
    '{"type":"end"}',
    `${JSON.stringify({ type: 'damage', sessionId: id, what: 'a file' })}\n$&`,
  );
  await dropFile(page, 'faulty.jsonl', invalid);
  await panel.getByText('Line 3 of the chat: “role” must be').waitFor();

  await dropFile(page, 'joined.jsonl', `${invalid}\n${damaged}`);
  await panel.getByText('2 items skipped').click();
  const skipped = await panel.locator('details').innerText();
  assert.match(skipped, /An untitled chat: Line 3 of the chat/);
  assert.match(skipped, /A part of a chat: /);
  assert.ok(!skipped.includes(id));

  const createValidExport = (chat) => `${createExportFile({ ...chat, messages: ['Hello'] }).buffer}\n`;
  const createCorruptExport = (chat) => createValidExport(chat).replace('"m0"', '');
  await dropFile(page, 'new.jsonl', createValidExport({ id: 'k7', title: null }));
  await panel.getByText('Imported 1 message').waitFor();
  const again = [
    createValidExport({ id: 'k7', title: null }),
    createCorruptExport({ id: '18s0kpt0azc2ei00000016', title: null }),
    createCorruptExport({ title: 'k8s-upgrade in chat form' }),
  ];
  const foreign = JSON.stringify([{ uuid: 'c42', name: '', chat_messages: [] }]);
  const files = Object.entries({ 'again.jsonl': again.join(''), 'conversations.json': foreign });
  await getField(panel, 'Choose files').setInputFiles(
    files.map(([name, text]) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) })),
  );
  await panel.getByText('4 items skipped').click();
  const names = (await panel.locator('details .plain-text').innerText()).match(/^[^:]+/gm);
  assert.deepEqual(names.sort(), [
    'An untitled chat',
    'An untitled chat',
    'The chat "k8s-upgrade in chat form"',
    'an untitled chat',
  ]);
});
