import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpAppTests, getButton, createExportFile, getDialog, getHeading, importChat, getMessage } from './app.js';

const openApp = setUpAppTests();
const getSearchResults = (page) => page.getByRole('list', { name: 'Search results' }).getByRole('button');

async function deleteMessage(page, text) {
  await getButton(getMessage(page, text), 'Delete message').click();
  await getButton(getDialog(page, 'Delete this message?'), 'Delete').click();
}

test('the list shows a date and a preview, and the first user message until there is a title', async (t) => {
  const page = await openApp(t, { locale: 'en-GB', timezoneId: 'UTC' });
  const messages = [
    'Where do\nferries go?',
    'North',
    'And trains?',
    ...Array(60).fill('More'),
    '## They go **south**, 2*3 times',
  ];
  await importChat(page, createExportFile({ title: null, messages }));
  await getHeading(page, 'Where do ferries go?').waitFor();
  const item = page.locator('.chat-item', {
    has: page.getByRole('link', { name: 'Where do ferries go?', exact: true }),
  });
  assert.match(await item.locator('small').innerText(), /^1 Jan( 2026)? · They go south, 2\*3 times$/);

  await item.hover();
  await getButton(page, 'Rename chat').click();
  await page.keyboard.type('Travel\n');
  await getHeading(page, 'Travel').waitFor();
});

test('a search finds titles, and a deleted message is removed from the results and the title', async (t) => {
  const page = await openApp(t);
  await importChat(page, createExportFile({ id: 'titled', title: 'Café in Lisbon', messages: ['Coffee'] }));
  await importChat(page, createExportFile({ title: null, messages: ['A zeppelin', 'Yes', 'Something else'] }));
  await page.getByRole('searchbox').fill('zeppelin');
  await getSearchResults(page).waitFor();
  await deleteMessage(page, 'A zeppelin');
  await page.getByText('0 results', { exact: true }).waitFor();
  await getHeading(page, 'Something else').waitFor();

  await page.getByRole('searchbox').fill('lisb cafe');
  await getSearchResults(page).click();
  await getHeading(page, 'Café in Lisbon').waitFor();
});

test('a search hit opens at its word, however far down a long message that is', async (t) => {
  const page = await openApp(t);
  const filler = 'A paragraph of no interest.\n\n'.repeat(400);
  await importChat(
    page,
    createExportFile({ messages: [`${filler}Gondolas`, `${filler}**Zeppelins** fly.\n\n${filler}`, 'Thanks'] }),
  );
  for (const [query, word] of [
    ['zeppelin', 'Zeppelins'],
    ['gondola', 'Gondolas'],
  ]) {
    await page.getByRole('searchbox').fill(query);
    await getSearchResults(page).filter({ hasText: word }).click();
    await page.waitForFunction((word) => {
      const [range] = CSS.highlights.get('search-match') ?? [];
      const { top, bottom } = document.querySelector('.scroller').getBoundingClientRect();
      return (
        `${range}` === word && range.getBoundingClientRect().top > top && range.getBoundingClientRect().bottom < bottom
      );
    }, word);
  }
});

test('a snippet omits Markdown delimiters, and keeps text that only resembles them', async (t) => {
  const page = await openApp(t);
  const long = 'and so on '.repeat(20).trim();
  const cases = [
    ['## A **bold** `kiwi`\n\n- *one*\n> _two_ ~~three~~', /^A bold kiwi one two three$/],
    ['| Fruit | Price |\n| --- | --: |\n| kiwi | [two](https://example.org) |', /^Fruit \| Price kiwi \| two$/],
    ['See [this](https://example.org/kiwi)', /^See this\(https:..example.org.kiwi\)$/],
    [`**${long} kiwi** and **${long}**`, /^…[a-z ]+ kiwi and [a-z ]+…$/],
    ['```py\n# kiwi\nf(**all)\n```', /^# kiwi f\(\*\*all\)$/],
    [
      'kiwi: 2*3, 2**3, a * b, *.js, a_b_c, C# #1, `**all`',
      /^kiwi: 2\*3, 2\*\*3, a \* b, \*\.js, a_b_c, C# #1, \*\*all$/,
    ],
  ];
  await importChat(page, createExportFile({ messages: cases.map(([text]) => text) }));
  await page.getByRole('searchbox').fill('kiwi');
  await getSearchResults(page).first().waitFor();
  const shown = await page.locator('.snippet').allInnerTexts();
  for (const [, expected] of cases)
    assert.ok(
      shown.some((text) => expected.test(text)),
      `${expected} in ${shown.join('\n')}`,
    );
  assert.deepEqual(
    await page.locator('.snippet mark').allInnerTexts(),
    cases.map(() => 'kiwi'),
  );
});
