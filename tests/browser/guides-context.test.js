// Runs the two guides in which the app owns the history.
import assert from 'node:assert/strict';
import { json, text } from 'node:stream/consumers';
import { test } from 'node:test';
import { openAi } from '../node/adapters/streams.js';
import { eventStream } from '../node/adapters/support.js';
import { createMockModel } from '../node/context/mock-model.js';
import { createText, getPromptText, toProviderPrompt } from '../node/context/support.js';
import { bundleScript, createHtmlPage, launchChromium, startBrowser } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';
import { createAppRoutes } from './guides-setup.js';

const WINDOW = 8000;
const createQuestion = (turn) => createText(`Question ${turn}`, 22);
const readMeter = (page) => page.locator('chatfold-meter').evaluate((meter) => meter.context.currentTokens);

function assertWithinFivePercent(actual, expected) {
  assert.ok(Math.abs(actual / expected - 1) <= 0.05, `the meter shows ${actual} for ${expected} tokens`);
}

/** Adapts a handler of the Fetch API to Node's HTTP server. */
const toNodeHandler = (handler) => async (request, response) => {
  const result = await handler(new Request('http://127.0.0.1/', { method: 'POST', body: await text(request) }));
  response.writeHead(result.status, Object.fromEntries(result.headers));
  for await (const chunk of result.body) response.write(chunk);
  response.end();
};

async function startServerHistoryApp(t, model, database) {
  Object.assign(globalThis, {
    model,
    loadMessages: async (id) => database.get(id) ?? [],
    saveMessages: async (id, messages) => void database.set(id, messages),
  });
  const routeCode = await bundleScript({ source: readGuideCodeBlocks('server-history', 'ts')[0] });
  const route = await import(`data:text/javascript,${encodeURIComponent(`${routeCode}\n//# sourceURL=route.js`)}`);
  const pageRoutes = await createAppRoutes(
    readGuideCodeBlocks('server-history', 'tsx')[0],
    `import { createRoot } from 'react-dom/client';
    createRoot(target).render(<Chat id="chat" storedMessages={await (await fetch('/api/messages')).json()} />);`,
  );
  assert.doesNotMatch(pageRoutes['/app.js'], /WebAssembly/);
  const browser = await startBrowser({
    routes: {
      ...pageRoutes,
      '/api/messages': (request, response) => response.end(JSON.stringify(database.get('chat') ?? [])),
      '/api/chat': toNodeHandler(route.postMessage),
      '/api/compact': toNodeHandler(route.postCompact),
    },
  });
  t.after(() => browser.close());
  return browser;
}

test('history on the server: 60 turns and an edit from a second profile fit, and the server keeps every message', async (t) => {
  const model = createMockModel({ window: WINDOW });
  const database = new Map();
  const browser = await startServerHistoryApp(t, model, database);

  async function waitForReply(page, number) {
    await page.waitForFunction(
      (reply) =>
        document.querySelector('main').textContent.includes(reply) && !document.querySelector('input').disabled,
      `Reply ${number}.`,
    );
    assertWithinFivePercent(await readMeter(page), model.totalTokens.at(-1));
  }
  async function sendTurns(page, firstTurn, lastTurn) {
    for (let turn = firstTurn; turn <= lastTurn; turn++) {
      await page.getByLabel('Message').fill(createQuestion(turn));
      await page.keyboard.press('Enter');
      await waitForReply(page, turn);
    }
  }

  const page = await browser.newPage();
  await sendTurns(page, 1, 35);
  assert.ok(model.summaryPrompts.length > 0);

  const secondProfile = await launchChromium();
  t.after(secondProfile.close);
  const secondPage = await secondProfile.context.newPage();
  await secondPage.goto(browser.url);
  secondPage.once('dialog', (dialog) => dialog.accept('Edited question.'));
  await secondPage.getByRole('button', { name: 'Edit' }).nth(9).click();
  await waitForReply(secondPage, 36);
  assert.doesNotMatch(getPromptText(model.prompts.at(-1)), /Summary|Question 10\./);

  await page.reload();
  await sendTurns(page, 37, 61);
  const tokensBefore = await readMeter(page);
  await page.locator('chatfold-compact-button').getByRole('button').first().click();
  await page.waitForFunction(
    (tokens) => document.querySelector('chatfold-meter').context.currentTokens < tokens,
    tokensBefore,
  );

  const turns = [...Array(61).keys()].map((index) => index + 1).filter((turn) => turn < 10 || turn > 35);
  assert.deepEqual(
    database.get('chat').map(({ parts }) => parts.find((part) => part.type === 'text').text),
    turns.flatMap((turn) => [turn === 36 ? 'Edited question.' : createQuestion(turn), createText(`Reply ${turn}`)]),
  );
  assert.deepEqual([model.rejectedCount, browser.errors], [0, []]);
});

test("history in the app's store: under ten added lines keep a long chat within the window, across a reload", async (t) => {
  const [code] = readGuideCodeBlocks('own-store', 'js');
  assert.ok(code.match(/\/\/ \+$/gm).length < 10);
  const model = createMockModel({ window: WINDOW });
  async function handleChatCompletions(request, response) {
    const { messages, stream } = await json(request);
    const flattened = messages.map(({ role, content }) => ({ role, content: getPromptText([{ content }]) }));
    const { content, usage } = await model.doGenerate({ prompt: await toProviderPrompt(flattened, 'openai') });
    if (stream) return eventStream(openAi.textReply(content[0].text))(response);
    const choices = [{ message: { role: 'assistant', content: content[0].text } }];
    response.end(
      JSON.stringify({
        choices,
        usage: { prompt_tokens: usage.inputTokens.total, completion_tokens: usage.outputTokens.total },
      }),
    );
  }
  const browser = await startBrowser({
    routes: { '/': createHtmlPage(), '/app.js': code, '/api/v1/chat/completions': handleChatCompletions },
  });
  t.after(() => browser.close());
  const page = await browser.newPage();

  async function sendTurn(turn) {
    await page.evaluate(async (question) => (await import('/app.js')).send(question), createQuestion(turn));
    assertWithinFivePercent(await readMeter(page), model.totalTokens.at(-1));
  }

  for (let turn = 1; turn < 30; turn++) await sendTurn(turn);
  const summaryCount = model.summaryPrompts.length;
  await page.reload();
  await sendTurn(30);
  assert.ok(getPromptText(model.prompts.at(-1)).includes(`Summary ${summaryCount}.`));
  assert.equal(await page.evaluate(() => JSON.parse(localStorage.getItem('chat')).messages.length), 60);
  assert.deepEqual([model.summaryPrompts.length, browser.errors], [summaryCount, []]);
});
