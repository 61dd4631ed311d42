// Markup that apps store in a reply's text and render as something else.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createChatGptChat, createClaudeChat, createClaudeToolBlocks, IMAGE_URL } from './import/fixtures.js';
import { IMAGE_PART, reasoningPart, sourcePart, textPart, toolParts } from './import/parts.js';
import { readFiles, importIntoNewStore, getSkippedNames } from './import/setup.js';

async function importReply(t, chat) {
  const { messages, report } = await importIntoNewStore(t, chat);
  return { ...messages.at(-1), skipped: getSkippedNames(report).map((what) => what.replace(/ in chat .*/, '')) };
}

const createPage = (name, fields) => ({ url: `https://example.com/${name}`, title: name, ...fields });
const formatLink = (name) => ` ([${name}](https://example.com/${name}))`;
const wrapInCode = (markup) => `Write \`${markup.replaceAll('\n', ' ')}\` or\n\n\`\`\`\n${markup}\n\`\`\``;

const ARTIFACT = '<antArtifact identifier="a" type="text/markdown" title="A -> B">\n```js\nf()\n```\n</antArtifact>';

test("Claude's artifacts that are embedded in the text are files, unless they are quoted", async (t) => {
  const reply = await importReply(
    t,
    createClaudeChat('c', 'Q', [textPart(`<antThinking>Worth a file.</antThinking>Here.\n${ARTIFACT}Done.`)]),
  );
  assert.deepEqual(
    [reply.parts[0], reply.text, await readFiles(reply)],
    [reasoningPart('Worth a file.'), 'Here.\nDone.', [['A -> B', '```js\nf()\n```']]],
  );
  const quoted = wrapInCode('<antArtifact identifier="a">x</antArtifact>');
  assert.deepEqual((await importReply(t, createClaudeChat('c', 'Q', [textPart(quoted)]))).parts, [textPart(quoted)]);
  assert.deepEqual((await importReply(t, createClaudeChat('c', ARTIFACT))).parts, [textPart(ARTIFACT)]);
});

test("Claude's search results and the citations of its reports are sources", async (t) => {
  const md_citations = [createPage('cited', { metadata: { preview_title: 'Whole title' } })];
  const { parts } = await importReply(
    t,
    createClaudeChat('c', 'Q', [
      ...createClaudeToolBlocks('web_search', {}, { content: [createPage('found', { type: 'knowledge' })] }),
      ...createClaudeToolBlocks('artifacts', { id: 'r', content: 'Report', md_citations }),
    ]),
  );
  assert.deepEqual(
    parts.filter(({ type }) => type === 'source'),
    [sourcePart(createPage('found').url, 'found'), sourcePart(createPage('cited').url, 'Whole title')],
  );
  assert.deepEqual(parts.findLast(({ type }) => type === 'toolCall').input, { id: 'r' });
});

const createChatGptReply = (content, metadata) =>
  createChatGptChat('c', [['a', 'root', 'assistant', content, { metadata }]]);

test("ChatGPT's drafts, files and plain citations are resolved outside code", async (t) => {
  const file = '{{file:file-abc}}';
  const metadata = { x1_crefs: [{ type: 'file', matched_text: file, file_name: 'plan.txt' }] };
  for (const [markup, expectedText, skipped] of [
    [':::writing{variant="email" id="1" subject="Rent"}\nDear all\n:::\nMore?', '**Rent**\n\nDear all\nMore?', []],
    [':::writing{variant=standard}\nDear a', 'Dear a', []],
    [`See ${file}.`, 'See plan.txt.', ['file plan.txt']],
    ['[Sums](sandbox:/mnt/data/sums (1).csv)', '[Sums](sandbox:/mnt/data/sums (1).csv)', ['file sums (1).csv']],
    ['So&#8203;:contentReference[oaicite:0]{index=0}.', 'So.', ['citation']],
  ]) {
    const reply = await importReply(t, createChatGptReply(markup, metadata));
    assert.deepEqual([reply.text, reply.skipped], [expectedText, skipped]);
    const quoted = await importReply(t, createChatGptReply(wrapInCode(markup), metadata));
    assert.deepEqual([quoted.text, quoted.skipped], [wrapInCode(markup), []]);
  }
});

test("a canvas's pattern has Python's anchors and modes", async (t) => {
  const call = (id, parent, name, input) => [
    id,
    parent,
    'assistant',
    JSON.stringify(input),
    { recipient: `canmore.${name}_textdoc` },
  ];
  for (const [pattern, changed] of [
    ['End.*\\Z', 'Top\nNew'],
    ['\\ATop', 'New\nEnd\nZoo'],
    ['(?m)^End$', 'Top\nNew\nZoo'],
    ['(?i)zoo', 'Top\nEnd\nNew'],
  ]) {
    const calls = [
      call('a', 'root', 'create', { name: 'N', content: 'Top\nEnd\nZoo' }),
      call('b', 'a', 'update', { updates: [{ pattern, replacement: 'New' }] }),
    ];
    assert.deepEqual(await readFiles(await importReply(t, createChatGptChat('c', calls))), [['N', changed]]);
  }
});

test("DeepSeek's references never get the page of a citation with their number", async (t) => {
  const reply = (...fragments) => importReply(t, { id: 'd', mapping: { 1: { message: { fragments } } } });
  const search = {
    id: 1,
    type: 'TOOL_SEARCH',
    results: [createPage('unnumbered', { cite_index: null }), createPage('first', { cite_index: 1 })],
  };
  const content = 'A[!reference:0] B[reference:1] C[citation:1]';
  const bare = await reply(search, { type: 'RESPONSE', content });
  assert.deepEqual([bare.text, bare.skipped], [`A B C${formatLink('first')}`, ['citation (2 times)']]);
  const whole = await reply(
    search,
    { id: 2, type: 'TOOL_OPEN', result: createPage('read') },
    { type: 'RESPONSE', content, references: [{ id: 2 }, { id: 1 }] },
  );
  assert.deepEqual([whole.text, whole.skipped], [`A${formatLink('read')} B C${formatLink('first')}`, ['citation']]);
  assert.equal((await reply({ type: 'RESPONSE', content })).text, content);
});

const createLlamaChat = (message) => ({ conv: { id: 'l' }, messages: [{ id: 'a', role: 'assistant', ...message }] });

test("llama.cpp's delimiters become reasoning and tools, in a stopped reply too", async (t) => {
  const wrapReasoning = (content) => `<<<reasoning_content_start>>>${content}<<<reasoning_content_end>>>`;
  const call =
    '<<<AGENTIC_TOOL_CALL_START>>>\n<<<TOOL_NAME:ls>>>\n<<<TOOL_ARGS_START>>>\n{"dir":"a"}\n<<<TOOL_ARGS_END>>>\nb.txt\n<<<AGENTIC_TOOL_CALL_END>>>\n';
  const toolCalls = JSON.stringify([{ id: 't', function: { name: 'ls', arguments: '{"dir":"a"}' } }]);
  for (const [message, parts] of [
    [
      { content: `${wrapReasoning('Look.')}\n\n${call}${wrapReasoning('One.')}One file.`, toolCalls },
      [
        reasoningPart('Look.'),
        ...toolParts('call-1', 'ls', { dir: 'a' }, 'b.txt'),
        reasoningPart('One.'),
        textPart('One file.'),
      ],
    ],
    [{ content: '<<<reasoning_content_start>>>Loo' }, [reasoningPart('Loo')]],
    [{ content: '<think>\nLoo' }, [reasoningPart('Loo')]],
    [{ content: '<think> is a tag.' }, [textPart('<think> is a tag.')]],
  ]) {
    assert.deepEqual((await importReply(t, createLlamaChat(message))).parts, parts);
  }
});

test('a PDF that llama.cpp stored as page images is imported as those images', async (t) => {
  const { parts } = await importReply(
    t,
    createLlamaChat({ role: 'user', extra: [{ type: 'pdfFile', name: 'scan.pdf', content: '', images: [IMAGE_URL] }] }),
  );
  assert.deepEqual(parts, [{ ...IMAGE_PART, name: 'scan.pdf' }]);
});
