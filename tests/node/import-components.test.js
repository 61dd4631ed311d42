// ChatGPT's component tags, directives, widgets and user canvases.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createChatGptChat, createMarker } from './import/fixtures.js';
import { readFiles, importIntoNewStore, getSkippedNames } from './import/setup.js';

const createSearchResult = (index) => ({
  url: `https://example.com/${index}`,
  title: `Page ${index}`,
  ref_id: { turn_index: 4, ref_type: 'search', ref_index: index },
});

/** Imports `reply` after a search by a tool, and after a user message with the same text. */
async function importReply(t, reply, metadata) {
  const search = { metadata: { search_result_groups: [{ entries: [createSearchResult(0), createSearchResult(1)] }] } };
  const chat = createChatGptChat('c', [
    ['q', 'root', 'user', reply],
    ['s', 'q', 'tool:web', '', search],
    ['a', 's', 'assistant', reply, { metadata }],
  ]);
  const { messages, report } = await importIntoNewStore(t, chat);
  assert.equal(messages[0].text, reply);
  const skipped = getSkippedNames(report).map((what) => what.replace(/ in chat .*/, ''));
  return { text: messages[1].text, files: await readFiles(messages[1]), skipped };
}

const CHART = { meta: { title: 'Rain' }, series: [{ dataKey: 'mm', label: 'Depth' }], data: [{ day: 'Mon', mm: 4 }] };
const CHART_TABLE = '**Rain**\n\n| day | Depth |\n| --- | --- |\n| Mon | 4 |';

const CONVERSIONS = {
  citations: [
    'Dry. <Cite refs={["turn4search0","turn4search1"]}/> Wet <Cite ref="turn9view9"/>.',
    'Dry. ([Page 0](https://example.com/0)) ([Page 1](https://example.com/1)) Wet.',
    ['citation'],
  ],
  'entities and links': [
    '| <Entity category="city" value="Oslo"/> | <Link url="https://example.com/a" title="A > B"/> |',
    '| Oslo | [A > B](https://example.com/a) |',
  ],
  'nested layout': [
    'Plan:\n<box gap={2} border={{size:1}}>\n  <title>Day 1</title>\n  <row>\n    <icon name="sun"/>\n    - Walk\n      - far\n  </row>\n  <divider/>\n  Go <text color="red">now</text>, \\(x^{2}\\).\n</box>\nEnd',
    'Plan:\n\n**Day 1**\n\n- Walk\n  - far\n\n---\n\nGo now, \\(x^{2}\\).\n\nEnd',
  ],
  'a code block with a fence and tags in it': [
    '<CodeBlock language="md">\n```\n<box gap={1}>\n```\n</CodeBlock>',
    '````md\n```\n<box gap={1}>\n```\n````',
  ],
  'a cut-off code block': ['<CodeBlock language="sh">\nls -', '```sh\nls -\n```'],
  'a cut-off layout': ['<box gap={1}>\n  <text>Hal', 'Hal'],
  'a writing block': ['<WritingBlock id="1" subject="Rent">Dear {name}</WritingBlock>', '**Rent**\n\nDear {name}'],
  'a table with a loop': [
    "{@body const rows = [{n: 'Tea'}, {n: 'A|B'},]}\n<table><table-row><table-cell>No</table-cell><table-cell>Item</table-cell></table-row>{#each rows as r, i}<table-row><table-cell>{i + 1}</table-cell><table-cell>{r.n}</table-cell></table-row>{/each}</table>",
    '| No | Item |\n| --- | --- |\n| 1 | Tea |\n| 2 | A\\|B |',
  ],
  'a chart component': [`<Chart content={${JSON.stringify(CHART)}}/>`, CHART_TABLE],
  'a chart widget': [createMarker('genui', JSON.stringify({ charts_widget_v2: { content: CHART } })), CHART_TABLE],
  'an image query': ['<AsyncImage query="a fjord"/>\n\nDeep.', 'Deep.', ['"AsyncImage" component a fjord']],
  'a context list': [
    ':::contextList\n【{"image_fetch": "Kayak"}】\n**Kayak**\n:::\n\n:::note\nMine\n:::',
    '\n**Kayak**\n\n:::note\nMine\n:::',
    ['"image_fetch" widget {"image_fetch": "Kayak"}'],
  ],
  'a content reference': ['See::chatgpt-content-reference{index="3"}.', 'See.', ['citation']],
  'a bracket citation': ['Due in May【4:1†terms.pdf】.', 'Due in May.', ['citation']],
};

for (const [name, [markup, text, skipped = []]] of Object.entries(CONVERSIONS)) {
  test(`ChatGPT: converts ${name} in a reply, but not in code or a user message`, async (t) => {
    assert.deepEqual(await importReply(t, markup), { text, files: [], skipped });
    if (markup.includes('\uE200')) return;
    const code = `~~~~\n${markup}\n~~~~\nOr \`\`${markup.split('\n')[0]}\`\`.`;
    assert.deepEqual(await importReply(t, code), { text: code, files: [], skipped: [] });
  });
}

test('ChatGPT: text that only resembles markup is unchanged', async (t) => {
  for (const reply of [
    'Return a List<Entity>, and put <title>Home</title> in the head.',
    'Wrap it in <box> or <CodeBlock> tags.\n  Then {x} < y.',
    '<Link to="/about">About</Link>\n<table><tr><td>1</td></tr></table>',
    '<CodeBlock> is a component.\n\n<box> is another.\n\n<CodeBlock code={source} />',
    'For example:\n\n    <box gap={2}>\n      <text>Hi</text>\n    </box>',
    '<svg width="9"><text x="1">A</text></svg>',
    '【注†1】 and {#each a as b}<li>{b}</li>{/each}',
  ]) {
    assert.deepEqual(await importReply(t, reply), { text: reply, files: [], skipped: [] });
  }
});

test('ChatGPT: a citation gets the URLs that the metadata lists for its range', async (t) => {
  const safe_urls = ['https://images.openai.com/thumbnail', 'https://example.com/x'];
  const genui_components = [{ type: 'cite', start_index: 1, end_index: 25, safe_urls }];
  const { text } = await importReply(t, '🙂<Cite ref="turn7view0"/>', { genui_components });
  assert.equal(text, '🙂 ([https://example.com/x](https://example.com/x))');
});

test('ChatGPT: an app and the source of computed content become files', async (t) => {
  const app = await importReply(t, 'Try:\n<AppBlock title="Clock"><p>Noon</p></AppBlock>');
  assert.deepEqual([app.text, app.files], ['Try:', [['Clock', '<p>Noon</p>']]]);
  const markup = '{@body const [n, setN] = DIL.useState(2)}\n<text>{n} cost {n * 7}</text>';
  assert.deepEqual(await importReply(t, markup), {
    text: '2 cost {n * 7}',
    files: [['Component source', markup]],
    skipped: ['interactive component'],
  });
});

test("ChatGPT: a user's canvas is a file, and a later update applies to it", async (t) => {
  const canvas = { user_created_textdocs: [{ type: 'document', title: 'Toast', content: 'To Ada!' }] };
  const update = JSON.stringify({ updates: [{ pattern: 'Ada', replacement: 'Bo' }] });
  const chat = createChatGptChat('c', [
    ['q', 'root', 'user', '', { metadata: { canvas } }],
    ['a', 'q', 'assistant', update, { recipient: 'canmore.update_textdoc' }],
  ]);
  const { messages } = await importIntoNewStore(t, chat);
  assert.deepEqual(await Promise.all(messages.map(readFiles)), [[['Toast', 'To Ada!']], [['Toast', 'To Bo!']]]);
});
