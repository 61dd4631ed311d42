import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { withPage } from '../support/consumer-project.js';
import { findFreePort, startService } from '../support/process.js';
import { readCodeSamples } from '../support/samples.js';
import { startHttpServer } from '../support/server.js';

const getCommandPath = (directory, name) => join(directory, 'node_modules/.bin', name);

/** Runs a command that the project in `directory` has installed, and returns its output. */
export function runInstalledCommand(directory, name, args, env) {
  const options = { cwd: directory, env: { ...process.env, ...env }, encoding: 'utf8' };
  const { status, stdout, stderr } = spawnSync(getCommandPath(directory, name), args, options);
  assert.equal(status, 0, `${name} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout + stderr;
}

/** Starts an installed command's server for the duration of the test, and returns its URL. */
export async function startInstalledServer(t, directory, name, args) {
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const command = getCommandPath(directory, name);
  const { stop } = await startService(command, [...args, '--port', port], { cwd: directory, readyUrl: url });
  t.after(stop);
  return url;
}

/** Calls `check` with the app's URL, first on Vite's dev server and then on its production build. */
export async function testWithVite(t, directory, check) {
  const startVite = (subtest, command) =>
    startInstalledServer(subtest, directory, 'vite', [command, '--host', '127.0.0.1']);
  await t.test('in dev', async (subtest) => check(await startVite(subtest, 'dev')));
  await t.test('in a build', async (subtest) => {
    runInstalledCommand(directory, 'vite', ['build']);
    await check(await startVite(subtest, 'preview'));
  });
}

const reply = 'Hello from the loopback model.';

const startModelServer = (requests) =>
  startHttpServer(async (request, response) => {
    response.setHeader('access-control-allow-origin', '*').setHeader('access-control-allow-headers', '*');
    if (request.method !== 'POST' || request.url !== '/v1/chat/completions') return response.end();
    requests.push(await json(request));
    const chunk = { choices: [{ index: 0, delta: { content: reply }, finish_reason: 'stop' }] };
    response.setHeader('content-type', 'text/event-stream').end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });

/** Makes the README's direct example the Vite app in `directory`, with only the model's address changed, and runs it. */
export async function assertReadmeExampleRuns(t, directory) {
  const requests = [];
  const model = await startModelServer(requests);
  t.after(model.close);

  const { code } = readCodeSamples('README.md').find((sample) => sample.code.includes('openAiClient'));
  const address = 'http://localhost:8080/v1';
  assert.ok(code.includes(address), `the example no longer uses ${address}`);
  writeFileSync(join(directory, 'example.js'), code.replaceAll(address, `${model.url}/v1`));
  writeFileSync(
    join(directory, 'main.js'),
    `import './example.js';
    import { openSessions } from 'chatfold';
    window.openSessions = openSessions;`,
  );

  await testWithVite(t, directory, (url) =>
    withPage(url, async (page) => {
      await page.getByText(reply).waitFor();
      const [question, answer] = await page.evaluate(async () => {
        const session = await (await window.openSessions()).latest();
        await new Promise((resolve) => session.subscribe(({ state }) => state === 'idle' && resolve()));
        return (await session.getMessages()).messages;
      });
      assert.deepEqual([question.role, answer.text, answer.status], ['user', reply, 'complete']);
      assert.equal(requests.splice(0)[0].messages.at(-1).content, question.text);
    }),
  );
}

const routeChunks = [
  { type: 'text-start', id: 'text' },
  { type: 'text-delta', id: 'text', delta: reply },
  { type: 'text-end', id: 'text' },
  { type: 'finish' },
];

/** Makes the README's `useChat` example the Vite app in `directory`, which needs React and the AI SDK, and runs it. */
export async function assertReadmeHookRuns(t, directory) {
  const { code } = readCodeSamples('README.md').find((sample) => sample.code.includes('useStoredChat'));
  writeFileSync(join(directory, 'example.js'), code);
  writeFileSync(
    join(directory, 'main.js'),
    `import { createElement } from 'react';
    import { createRoot } from 'react-dom/client';
    import { useAppChat } from './example.js';
    function Chat() {
      const { messages, sendMessage, status } = useAppChat();
      const texts = messages.flatMap(({ parts }) => parts.flatMap((part) => part.text ?? []));
      return createElement('button', { onClick: () => sendMessage({ text: 'Hi' }) }, [...texts, status].join(' / '));
    }
    createRoot(document.body.appendChild(document.createElement('main'))).render(createElement(Chat));`,
  );

  const body = routeChunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');
  await testWithVite(t, directory, (url) =>
    withPage(url, async (page) => {
      const completedChat = page.getByText(`Hi / ${reply} / ready`);
      await page.route('**/api/chat', (route) => route.fulfill({ contentType: 'text/event-stream', body }));
      await page.getByRole('button').click();
      await completedChat.waitFor();
      await page.reload();
      await completedChat.waitFor();
    }),
  );
}
