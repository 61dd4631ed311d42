import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startHttpServer } from '../../support/server.js';
import {
  setUpAppTests,
  getButton,
  createExportFile,
  getHeading,
  importChat,
  getMessage,
  openPanel,
  getSummary,
  changeSettings,
} from './app.js';

const openApp = setUpAppTests();

test('markup in messages, titles, notes, summaries and search results stays text and loads nothing', async (t) => {
  const externalServer = await startHttpServer((request, response) => response.end());
  t.after(externalServer.close);
  // The renderer must be safe on its own, without the Content Security Policy.
  const page = await openApp(t, { bypassCSP: true });
  const requests = [];
  page.on('request', (request) => request.url().startsWith(externalServer.url) && requests.push(request.url()));

  const html = `<img src="${externalServer.url}/html" onerror="window.ran = true"><script>window.ran = true</script>`;
  const markdown = `Payload ${html} [run](javascript:window.ran=true) [data](data:text/html,x) ![pixel](${externalServer.url}/image)
    [safe](${externalServer.url}/link) <iframe src="${externalServer.url}/frame"></iframe>`;
  const parts = [
    { type: 'reasoning', text: markdown },
    { type: 'toolCall', id: '1', name: 'lookup', input: { html } },
    { type: 'toolResult', id: '1', name: 'lookup', output: html },
    { type: 'text', text: markdown },
  ];
  const attachment = [{ type: 'file', mediaType: 'image/png', url: `${externalServer.url}/file`, name: html }];
  const messages = [markdown, parts, attachment, markdown];
  await importChat(page, createExportFile({ title: html, messages, notes: [{ path: 'note.md', content: markdown }] }));

  async function assertInert() {
    assert.equal(await page.locator('body :is(script, iframe, img:not(.brand img))').count(), 0);
    for (const link of await page.locator('main a').all()) assert.match(await link.getAttribute('href'), /^http:/);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    assert.deepEqual(requests, []);
  }

  await getHeading(page, html).waitFor();
  await getMessage(page, 'Image: pixel').last().getByRole('link', { name: 'safe' }).waitFor();
  await assertInert();

  await changeSettings(page, { 'Recent messages kept': 2 });
  await getButton(page, 'Compact').click();
  await getButton(page, 'Edit summary').click();
  await page.getByLabel('Summary text').fill(markdown);
  await getButton(page, 'Save').click();
  await getSummary(page).getByRole('link', { name: 'safe' }).waitFor();
  await getButton(page, 'Context details').click();
  await page.locator('.prompt summary').first().click();
  await page.getByRole('searchbox').fill('onerror');
  await page.locator('mark').first().waitFor();
  await (await openPanel(page, 'Memory')).getByText(html).waitFor();
  await assertInert();
});

test('a huge message and deeply nested Markdown leave the chat usable', async (t) => {
  const page = await openApp(t);
  const messages = ['Start', `${'>'.repeat(5000)} deep`, 'More', 'word '.repeat(400_000)];
  await importChat(page, createExportFile({ messages }));
  await getButton(page, 'Show all 2,000,000 characters').waitFor();
  await page.getByRole('region', { name: 'Messages' }).press('Home');
  await getMessage(page, 'deep').waitFor();
});
