import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startHttpServer } from '../../support/server.js';
import { setUpAppTests, getButton, createExportFile, importChat, getMessage, openSample, serveApp } from './app.js';

const openApp = setUpAppTests();

const r = String.raw;
const readFormulas = (row) =>
  row
    .locator('.formula')
    .evaluateAll((all) =>
      all.map((formula) => [formula.querySelector('annotation')?.textContent.trim(), formula.matches('.display')]),
    );

test('maths is read as models write it, and money, brackets and code are unchanged', async (t) => {
  const page = await openApp(t);
  const maths = [
    [r`So $a_1 * b_2 * c$ holds.`, 'a_1 * b_2 * c', false],
    [r`The $n$th one costs $5.`, 'n', false],
    [r`It costs $5 and **$2x$** more.`, '2x', false],
    [r`So \( \frac{1}{2} \) it is.`, r`\frac{1}{2}`, false],
    [r`So \[ E = mc^2 \] it is.`, 'E = mc^2', true],
    ['Thus:\n\\[\na\n- b \\\\[2pt]\n=\nc\n\\]\nDone.', 'a\n- b \\\\[2pt]\n=\nc', true],
    ['> $$\n> y\n> $$', 'y', true],
    ['$$ x $$', 'x', true],
    ['| Size |\n| --- |\n| $|z|$ |', '|z|', false],
    ['```math\nw^2\n```', 'w^2', true],
  ];
  const prose = [
    'It is $5 and $10.',
    'Between $5-$10, or US$5 or 5$.',
    'Pay $5, or 10$ there.',
    'Look in $HOME/$USER now.',
    'Rated $, $$ or $$$.',
    'Cheap ($$) or dear ($$$).',
  ];
  const escaped = [r`See \[1\] and \$x\$.`, 'Run `echo $a$ \\(b\\)`.', '    echo $c$', 'http://127.0.0.1/$d$/e'];
  const messages = [
    'Maths',
    maths.map(([text]) => text).join('\n\n'),
    'Prose',
    [...prose, ...escaped, 'One\nTwo'].join('\n\n'),
  ];
  await importChat(page, createExportFile({ messages }));

  await getMessage(page, 'holds').locator('.katex').last().waitFor();
  assert.deepEqual(
    await readFormulas(getMessage(page, 'holds')),
    maths.map(([, ...formula]) => formula),
  );
  const shown = await getMessage(page, 'Rated').locator('.markdown > p, pre').allInnerTexts();
  const unescaped = ['See [1] and $x$.', r`Run echo $a$ \(b\).`, 'echo $c$', 'http://127.0.0.1/$d$/e'];
  assert.deepEqual(
    shown.map((text) => text.trim()),
    [...prose, ...unescaped, 'One\nTwo'],
  );
});

test('a formula makes no link, loads nothing and cannot stall the page', async (t) => {
  const externalServer = await startHttpServer((request, response) => response.end());
  t.after(externalServer.close);
  const page = await openApp(t, { bypassCSP: true });
  const requests = [];
  page.on('request', (request) => request.url().startsWith(externalServer.url) && requests.push(request.url()));
  const rejected = [r`\def\a#1{#1#1}\a{x}`, r`\begin{alignat}{999999999}a\end{alignat}`, r`\frac{<img src=x>`];
  const formulas = [
    r`\href{${externalServer.url}/a}{x}`,
    r`\includegraphics{${externalServer.url}/b}`,
    r`\text{<img src=${externalServer.url}/c>}`,
    r`\rule{9999em}{9999em}`,
    ...rejected,
  ];
  await importChat(page, createExportFile({ messages: ['Go', formulas.map((tex) => `$$ ${tex} $$`).join('\n\n')] }));

  await page.locator('.katex').nth(3).waitFor();
  assert.deepEqual(await page.locator('.formula > code').allInnerTexts(), rejected);
  assert.equal(await page.locator('.markdown :is(a, img)').count(), 0);
  assert.ok((await page.locator('.markdown').boundingBox()).height < 1000);
  assert.deepEqual(requests, []);
});

test('KaTeX is not loaded until a formula needs it, and then works offline with its fonts', async (t) => {
  const server = await serveApp();
  t.after(server.close);
  const page = await openApp(t, { url: server.url, serviceWorkers: 'allow' });
  await openSample(page);
  const getLoadedResources = () =>
    page.evaluate(() =>
      performance
        .getEntriesByType('resource')
        .map(({ name }) => name)
        .join(),
    );
  assert.doesNotMatch(await getLoadedResources(), /KatexFormula|KaTeX/);
  await page.waitForFunction(() => navigator.serviceWorker.controller);

  await server.close();
  await page.context().setOffline(true);
  await page.reload();
  await getButton(page, 'Compact').waitFor();
  await importChat(page, createExportFile({ messages: ['Go', r`$\Biggl( x \biggr)$`] }));
  await page.locator('.katex').waitFor();
  assert.match(await getLoadedResources(), /KatexFormula/);
  const loadFontStatuses = async (font) => (await document.fonts.load(`1em ${font}`)).map(({ status }) => status);
  for (const font of ['KaTeX_Main', 'KaTeX_Size3'])
    assert.deepEqual(await page.evaluate(loadFontStatuses, font), ['loaded']);
});
