// Markers, documents, text separators and images in a reply.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import {
  createChatGptChat,
  chatGptDocuments,
  createClaudeChat,
  claudeDocuments,
  createClaudeToolBlocks,
  createMarker,
} from './import/fixtures.js';
import { sourcePart, textPart } from './import/parts.js';
import { switchToAlternative, readFiles, importIntoNewStore, getSkippedNames } from './import/setup.js';

async function importReply(t, reply, metadata) {
  const { messages, report } = await importIntoNewStore(
    t,
    createChatGptChat('c', [
      ['q', 'root', 'user', 'Q'],
      ['a', 'q', 'assistant', reply, { metadata }],
    ]),
  );
  return { ...messages[1], skipped: getSkippedNames(report) };
}

const createCitation = (number) => createMarker('cite', `turn0search${number}`);
const createPage = (name) => ({ title: name, url: `https://example.com/${name}` });
const formatLink = (name) => `([${name}](https://example.com/${name}))`;

test('markers without a reference keep their own text', async (t) => {
  const markers = [
    createMarker('entity', '["city","Ghent","in Belgium"]'),
    createMarker('product_entity', '["turn0product1","Kettle"]'),
    createMarker('url', 'Map [new]', 'https://example.com/a_(b)'),
    createMarker('products', '{"selections":[["turn0product1","Pot"],["turn0product2","Pan"]]}'),
    createMarker('video', 'Canals', 'turn0youtube1'),
    createMarker('url', 'Script', 'javascript:alert(1)'),
  ];
  const { text, skipped } = await importReply(t, markers.join('|'));
  assert.deepEqual(
    [text, skipped],
    ['Ghent|Kettle|[Map \\[new\\]](https://example.com/a_%28b%29)|Pot, Pan|Canals|Script', []],
  );
});

test('references without matched_text are paired in order, kind by kind', async (t) => {
  const content_references = [
    { type: 'grouped_webpages', alt: formatLink('one') },
    { type: 'grouped_webpages', items: [{ ...createPage('two'), supporting_websites: [createPage('three')] }] },
    { type: 'sources_footnote', sources: [createPage('two')] },
  ];
  const reply = await importReply(
    t,
    `${createMarker('entity', '["x","Ghent"]')} ${createCitation(1)}${createCitation(2)}`,
    { content_references },
  );
  assert.deepEqual(reply.parts, [
    textPart(`Ghent ${formatLink('one')} ${formatLink('two')}`),
    ...['two', 'three'].map((name) => sourcePart(createPage(name).url, name)),
  ]);
});

test('a citation is never given the wrong page, and an unresolved one is reported', async (t) => {
  const reply = await importReply(
    t,
    `A${createCitation(1)} B${createCitation(2)} C${createCitation(3)}${createMarker('image_group', '{"query":["Ghent"]}')}`,
    {
      content_references: [{ type: 'grouped_webpages', items: [createPage('which')] }],
      search_result_groups: [
        { entries: [{ ...createPage('found'), ref_id: { turn_index: 0, ref_type: 'search', ref_index: 2 } }] },
      ],
    },
  );
  assert.equal(reply.text, `A B ${formatLink('found')} C`);
  assert.deepEqual(
    reply.parts.slice(1).map(({ title }) => title),
    ['which', 'found'],
  );
  assert.deepEqual(reply.skipped, [
    'citation (2 times) in chat "Chat c"',
    '"image_group" widget {"query":["Ghent"]} in chat "Chat c"',
  ]);
});

test("a font's icons and ordinary brackets are not markers", async (t) => {
  const reply = 'The icons \uE200, \uE201 and \uE205, and 【a title】.';
  assert.equal((await importReply(t, reply)).text, reply);
});

test('a canvas is a file as it was on each branch, and so is a report', async (t) => {
  const { sessions, session, messages } = await importIntoNewStore(t, chatGptDocuments);
  assert.deepEqual(await readFiles(messages[1]), [['Jam', '# Jam\n100% plums, 1 kg sugar.']]);
  assert.deepEqual(messages[1].parts[0].input, { name: 'Jam', type: 'document' });
  assert.deepEqual(await readFiles(messages[3]), [
    ['Deep Research report', 'Quinces set well. ([Pectin](https://example.com/pectin))'],
    ['Jam', '# Jam\n100% plums, 800 g sugar, $1 a jar.'],
  ]);
  assert.equal((await sessions.search('pectin'))[0].messageId, messages[3].id);
  assert.deepEqual(await readFiles(await switchToAlternative(session, messages[2], 0)), [
    ['Jam', '# Jam\n100% damsons, 1 kg sugar.'],
  ]);
});

test("a canvas's pattern that could backtrack catastrophically is not run, and its replacement is kept", async (t) => {
  const call = (id, parent, tool, input) => [
    id,
    parent,
    'assistant',
    JSON.stringify(input),
    { recipient: `canmore.${tool}_textdoc` },
  ];
  const content = 'a'.repeat(60);
  const { messages, report } = await importIntoNewStore(
    t,
    createChatGptChat('c', [
      call('a', 'root', 'create', { name: 'N', content }),
      call('b', 'a', 'update', { updates: [{ pattern: '(a+)+b', replacement: 'New' }] }),
    ]),
  );
  assert.deepEqual(await readFiles(messages[0]), [
    ['N', content],
    ['A change to N', 'New'],
  ]);
  assert.match(getSkippedNames(report)[0], /change to N/);
});

test("Claude's artifacts and files follow the changes that succeeded", async (t) => {
  const { messages } = await importIntoNewStore(t, claudeDocuments);
  assert.deepEqual(await readFiles(messages[1]), [
    ['Herons', 'A heron waits.'],
    ['count.py', 'print(1)'],
  ]);
  assert.deepEqual(await readFiles(messages[3]), [
    ['Herons', 'A heron wades for $&.'],
    ['count.py', 'print(2)'],
  ]);
});

test('text parts are separated by a blank line, except where a citation split a sentence', async (t) => {
  const cited = { ...textPart('Blue'), citations: [{ details: { url: 'https://example.com/sky' } }] };
  const reply = [
    textPart('Let me look.'),
    ...createClaudeToolBlocks('search', {}),
    textPart('It is "'),
    cited,
    textPart('" today.\n'),
    textPart('# Why'),
  ];
  const { messages } = await importIntoNewStore(t, createClaudeChat('c', 'Sky?', reply));
  assert.equal(messages[1].text, 'Let me look.\n\nIt is "Blue" today.\n\n# Why');
  assert.ok(messages[1].parts.some(({ url }) => url === 'https://example.com/sky'));
});

test('an image in the text of a reply is stored whole, and counted, sent, indexed and summarized as a note', async (t) => {
  const reply = `Here: ![a tower](data:image/png;base64,zebra/${'QUJD'.repeat(100_000)})`;
  const requests = [];
  const client = (request) => {
    requests.push(JSON.stringify(request.messages));
    return request.purpose === 'reply' && requests.length === 1
      ? [textPart(reply), { type: 'usage', inputTokens: 9, outputTokens: 300_000 }]
      : 'Noted.';
  };
  const sessions = await openSessions({ storage: 'memory', client });
  t.after(() => sessions.close());
  const session = await sessions.start({ title: 'Art', contextWindow: 8000 });
  assert.equal((await session.send('Draw.')).reply.text, reply);
  assert.ok(session.context.currentTokens < 100, `${session.context.currentTokens} tokens`);
  for (let turn = 0; turn < 12; turn++) await session.send('More. '.repeat(200));
  await session.compact();
  assert.notEqual(session.summary, null);
  assert.match(requests[1], /Here: \[Image omitted: a tower\]/);
  assert.ok(requests.every((request) => !request.includes('QUJD')));
  assert.deepEqual([(await sessions.search('tower')).length > 0, await sessions.search('zebra')], [true, []]);
});
