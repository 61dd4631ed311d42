import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertChatSurvivesReload,
  assertExtrasWork,
  createProject,
  getExpectedReport,
  readReport,
  withPage,
} from '../support/consumer-project.js';
import { runInstalledCommand, startInstalledServer } from './tools.js';

process.env.NEXT_TELEMETRY_DISABLED = '1';

test('a Next.js app chats and renders on the server, and sends, compacts and reloads in the page', async (t) => {
  const directory = createProject({ app: 'next', packages: ['next@16', 'react@19', 'react-dom@19'] });
  runInstalledCommand(directory, 'next', ['build']);
  const url = await startInstalledServer(t, directory, 'next', ['start', '--hostname', '127.0.0.1']);

  assert.match(await (await fetch(url)).text(), /<chatfold-meter><\/chatfold-meter><p>No chat is open<\/p>/);
  await withPage(url, async (page) => {
    assert.deepEqual(await readReport(page, 'server'), getExpectedReport(false));
    await assertChatSurvivesReload(page, ['default']);
    await assertExtrasWork(page);
    await page.getByText('Summary: They counted to six.').waitFor();
    await page.getByRole('meter').waitFor();
  });
});
