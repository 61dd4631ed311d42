import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toMarkdown } from 'chatfold/import';
import Markdown from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { claudeDocuments, llamaCpp } from './import/fixtures.js';
import { sourcePart, textPart, toolParts } from './import/parts.js';
import { importIntoNewStore } from './import/setup.js';

const reply = (...parts) => ({ role: 'assistant', parts });

/** Every node that a renderer finds, with or without GitHub's extensions. */
function parseNodes(markdown, plugins) {
  const nodes = [];
  const visit = (node) => {
    nodes.push(node);
    node.children?.forEach(visit);
  };
  Markdown({ children: markdown, remarkPlugins: [...plugins, () => visit] });
  return nodes;
}

test('a chat has a heading for each message, with its text, files and tools', async (t) => {
  const { messages } = await importIntoNewStore(t, llamaCpp);
  assert.equal(
    toMarkdown(messages),
    '## User\n\n**File:** owl.png\n\n[notes.txt]\nSeen at dusk.\n\nWhich owl?\n\n## Assistant\n\n**Tool call:** stock\n\n```json\n{\n  "size": 3\n}\n```\n\n' +
      '**Tool result:** stock\n\n```\nTyto alba\n```\n\nA barn owl.\n',
  );
  assert.match(
    toMarkdown((await importIntoNewStore(t, claudeDocuments)).messages),
    /\*\*File:\*\* Herons\n\n```\nA heron waits\.\n```/,
  );
  assert.throws(() => toMarkdown('Hi'), { code: 'invalid-argument' });
});

test('ordinary Markdown is unchanged', () => {
  const content =
    '### Steps\n\n1. **Mix** `Vec<u8>` if a < b, see [this](https://example.com/a_(b)).\n\n```html\n<p>## Hi</p>\n```\n\n| A | B |\n| --- | --- |\n| 1 | 2 |';
  assert.equal(toMarkdown([reply(textPart(content))]), `## Assistant\n\n${content}\n`);
});

test('indented code reads as it was written, and the paragraphs of a list stay paragraphs', () => {
  const code = 'if (a<b) f[0](x);\n\n# note';
  const markdown = toMarkdown([
    reply(textPart(`1. Step\n\n    More on it.\n\nCode:\n\n${code.replace(/^(?=.)/gm, '    ')}\n\nEnd`)),
  ]);
  assert.deepEqual(
    parseNodes(markdown, [])
      .filter(({ type }) => type === 'code')
      .map(({ value }) => value),
    [code],
  );
});

test('what follows code in a nested list stays prose', () => {
  const nodes = parseNodes(
    toMarkdown([reply(textPart('- A\n  - B\n    ```\n    f()\n    ```\n    Then **this**.\n  - C\n    - D'))]),
    [],
  );
  assert.deepEqual(
    nodes.filter(({ type }) => /code|strong/.test(type)).map(({ type }) => type),
    ['code', 'strong'],
  );
});

test('an image with a data URL is a note, outside code', () => {
  const picture = '![a tower](data:image/png;base64,AAAA)';
  assert.equal(
    toMarkdown([reply(textPart(`${picture} \`${picture}\``))]),
    `## Assistant\n\n\\[Image: a tower\\] \`${picture}\`\n`,
  );
});

const FRAGMENTS = [
  ...[
    '\n',
    '\n',
    '\n\n',
    '\r',
    ' ',
    '    ',
    '\t',
    '> ',
    '- ',
    '1. ',
    '`',
    '``',
    '```',
    '~~~',
    '\\',
    '|',
    '\n|-|-|\n',
    '---',
    '===',
    '-',
    '# ',
    '## User',
  ],
  ...[
    '<img src=x>',
    '<!--',
    '<',
    '>',
    '![',
    '[',
    ']',
    '(',
    ')',
    '[a]',
    '](data:,a)',
    '![a](data:,a)',
    ':',
    '"',
    '](https://example.com/a)',
    'javascript:x',
    '<javascript:x>',
    'https://example.com/',
    'www.a.b',
    'a',
    '!',
  ],
];

test('random text never yields HTML, images or unsafe links', () => {
  let state = 7;
  const pick = () => FRAGMENTS[(state = (state * 48271) % 2147483647) % FRAGMENTS.length];
  for (let round = 0; round < Number(process.env.MARKDOWN_ROUNDS ?? 300); round++) {
    const odd = Array.from({ length: 14 }, pick).join('');
    const others =
      round % 10
        ? []
        : [
            ...toolParts('c', odd, odd, odd),
            sourcePart(odd, odd),
            { type: 'file', mediaType: 'image/png', name: odd, url: `https://example.com/${odd}` },
          ];
    const markdown = toMarkdown([reply(textPart(odd), ...others), { role: 'user', parts: [textPart('End')] }]);
    for (const plugins of [[], [remarkGfm]]) {
      const nodes = parseNodes(markdown, plugins);
      const isUnsafe = ({ type, url }) =>
        /^(html|image|definition)/.test(type) || (type === 'link' && !/^(https?|mailto):/.test(url));
      const headings = nodes
        .filter(({ type, depth }) => type === 'heading' && depth <= 2)
        .map(({ children }) => children[0]?.value);
      assert.deepEqual(
        [nodes.filter(isUnsafe), headings],
        [[], ['Assistant', 'User']],
        JSON.stringify([odd, markdown]),
      );
    }
  }
});
