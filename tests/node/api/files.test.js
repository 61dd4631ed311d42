import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createFailure, getRequestParts, getRequestText } from './model.js';
import { createChat, assertRejects, seedMessages } from './support.js';

const createFilePart = (mediaType, url) => ({ type: 'file', mediaType, name: 'attached', url });
const createInlineFile = (mediaType, text) => createFilePart(mediaType, `data:${mediaType};base64,${btoa(text)}`);
const LONG_TEXT = `The locker code is zebra. ${'Nothing else happened. '.repeat(900)}`;

test('a text file is counted as its text, and is sent as an excerpt when it cannot fit', async () => {
  const types = ['text/plain', 'Application/JSON; charset=utf-8', 'image/svg+xml', 'application/yaml'];
  for (const part of [
    ...types.map((type) => createInlineFile(type, LONG_TEXT)),
    createFilePart('text/csv', `data:text/csv,${encodeURIComponent(LONG_TEXT)}`),
  ]) {
    const { session, model } = await createChat({}, { contextWindow: 2000 });
    const { clippedMessageIds } = await session.send([part], { id: 'q' });
    assert.deepEqual(clippedMessageIds, ['q']);
    assert.match(
      getRequestText(model.getLastRequest()),
      /^\s*\[Attached file: attached]\n```\nThe locker code is zebra.*characters omitted/s,
    );
  }
});

test('a text file is sent as the text that was metered, however its URL encodes it', async () => {
  const content = '# Plan\n\t100% of ```it``` für 5 €?';
  const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  for (const url of [
    `data:text/markdown,${content}`,
    `data:text/markdown;charset=utf-8,${encodeURIComponent(content)}`,
    `data:text/markdown;base64,${base64(`\ufeff${content}`)}`,
    `DATA:text/markdown;BASE64,${encodeURIComponent(base64(content).replace(/.{16}/g, '$&\r\n'))}`,
  ]) {
    const { sessions, session, model } = await createChat();
    const { tokens } = await session.preview([createFilePart('text/markdown', url)]);
    await session.send([createFilePart('text/markdown', url)]);
    const [{ text }] = model.getLastRequest().messages;
    assert.equal(text, `\n[Attached file: attached]\n\`\`\`\`\n${content}\n\`\`\`\`\n`);
    assert.equal(tokens.draft, sessions.estimateTokens(text) + 4);
  }
});

test('a text file is read in the encoding that its byte order mark or charset names', async () => {
  for (const [mediaType, url, content] of [
    ['text/csv', 'data:text/csv,%FF%FEf%00%FC%00r%00', 'für'],
    ['text/csv', 'data:text/csv;charset=utf-8,%FE%FF%00f%00%FC%00r', 'für'],
    ['text/csv', 'data:text/csv;charset=UTF-16LE,o%00k%00', 'ok'],
    ['text/csv', `data:text/csv;charset=windows-1252;base64,${btoa('für')}`, 'für'],
    ['text/csv; charset="windows-1251"', 'data:text/csv,%E4%E0', 'да'],
    ['text/csv', 'data:text/csv;charset=us-ascii,f%C3%BCr', 'für'],
    ['text/csv', 'data:text/csv;charset=unheard-of,f%FCr', 'f\ufffdr'],
    ['text/csv', 'data:text/csv,f%FCr', 'f\ufffdr'],
  ]) {
    const { session, model } = await createChat();
    await session.send([createFilePart(mediaType, url)]);
    assert.equal(model.getLastRequest().messages[0].text.split('\n')[3], content, url);
  }
});

test("a file's name is sent on one line, and truncated at a character boundary to 120 bytes", async () => {
  const { session, model } = await createChat();
  await session.send([{ ...createInlineFile('text/plain', 'Hi'), name: `a\nbc${'€'.repeat(50)}` }]);
  assert.equal(model.getLastRequest().messages[0].text.split('\n')[1], `[Attached file: a bc${'€'.repeat(38)}]`);
});

test('the text of a file reaches the summarizer and search', async () => {
  const { sessions, session, model } = await createChat();
  await session.append([
    { id: 'q', role: 'user', content: [createInlineFile('text/plain', 'The locker code is zebra.')] },
  ]);
  await seedMessages(session, 11, 1);
  await session.compact();
  assert.match(getRequestText(model.getLastRequest('summary')), /zebra/);
  const [hit] = await sessions.search('zebra');
  assert.deepEqual([hit.messageId, hit.snippet.slice(...hit.highlights[0])], ['q', 'zebra']);
});

test('a document that the provider rejects as too long is omitted, and does not reduce the window', async () => {
  const { session, model } = await createChat({}, { contextWindow: 100_000 });
  await seedMessages(session, 4);
  model.reply(createFailure(new Error('Your input exceeds the context window of this model.')));
  await session.send([createInlineFile('application/pdf', LONG_TEXT), { type: 'text', text: 'Read this.' }]);
  assert.deepEqual(getRequestParts(model.getLastRequest(), 'file'), []);
  assert.match(getRequestText(model.getLastRequest()), /mark0x.*File omitted: attached.*Read this/s);
  assert.equal(session.context.maxTokens, 100_000);
});

test("a file's name counts towards the limit of a message", async () => {
  const { session } = await createChat();
  const named = { ...createInlineFile('image/png', 'x'), name: 'x'.repeat(17 << 20) };
  await assertRejects(session.send([named, named]), 'too-large');
});
