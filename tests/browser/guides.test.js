import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { compile } from 'svelte/compiler';
import { compileScript, parse } from 'vue/compiler-sfc';
import { launchChromium, startServer } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';
import { createAppRoutes, MOUNT_REACT_CODE } from './guides-setup.js';

const routeFactories = {
  'plain-javascript'(guide) {
    const [body, importMap] = readGuideCodeBlocks(guide, 'html');
    return { '/': `<!doctype html>${importMap}${body}`, '/chat.js': readGuideCodeBlocks(guide, 'js')[0] };
  },
  react: (guide) => createAppRoutes(readGuideCodeBlocks(guide, 'tsx')[0], MOUNT_REACT_CODE),
  'assistant-ui': (guide) => createAppRoutes(readGuideCodeBlocks(guide, 'tsx')[0], MOUNT_REACT_CODE),
  vue(guide) {
    const compilerOptions = { isCustomElement: (tag) => tag.startsWith('chatfold-') };
    const { descriptor } = parse(readGuideCodeBlocks(guide, 'vue')[0], { templateParseOptions: compilerOptions });
    const { content } = compileScript(descriptor, {
      id: 'chat',
      inlineTemplate: true,
      templateOptions: { compilerOptions },
    });
    return createAppRoutes(content, `import { createApp } from 'vue'; createApp(Chat).mount(target);`);
  },
  svelte(guide) {
    const { js, warnings } = compile(readGuideCodeBlocks(guide, 'svelte')[0], { filename: 'Chat.svelte' });
    assert.deepEqual(warnings, []);
    return createAppRoutes(js.code, `import { mount } from 'svelte'; mount(Chat, { target });`);
  },
};

const createAnswer = (number) => `Answer ${number}.${' There is a good deal more to say.'.repeat(12)}`;

/** Answers each "Question N" with the next number, rejects "Refuse", and treats anything else as a summary request. */
const createCompletionsHandler =
  (answerCount = 0) =>
  async (request, response) => {
    const lastContent = (await json(request)).messages.at(-1).content;
    if (lastContent === 'Refuse')
      return response.writeHead(400).end(JSON.stringify({ error: { message: 'Not today' } }));
    const content = /^Question \d+$/.test(lastContent)
      ? createAnswer(++answerCount)
      : 'The user asked numbered questions.';
    const chunks = [{ delta: { content } }, { delta: {}, finish_reason: 'stop' }];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const chunk of chunks) response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...chunk }] })}\n\n`);
    response.end('data: [DONE]\n\n');
  };

let chromium;
before(async () => {
  // Otherwise assistant-ui animates each answer character by character.
  chromium = await launchChromium({ reducedMotion: 'reduce' });
  chromium.context.setDefaultTimeout(60_000);
});
after(() => chromium.close());

for (const [guide, createRoutes] of Object.entries(routeFactories)) {
  test(`the example of the ${guide} guide sends, compacts, reloads and shows a failure`, async (t) => {
    const routes = { ...(await createRoutes(guide)), '/api/v1/chat/completions': createCompletionsHandler() };
    const server = await startServer({ routes });
    const page = await chromium.context.newPage();
    t.after(() => Promise.all([page.close(), server.close()]));
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    const rows = page.getByRole('listitem');
    async function sendMessage(text) {
      await page.getByLabel('Message').fill(text);
      await page.getByRole('button', { name: 'Send' }).click();
    }

    await page.goto(server.url);
    await page.getByRole('meter').waitFor();
    const transcript = [];
    for (let number = 1; number <= 6; number++) {
      await sendMessage(`Question ${number}`);
      await page.getByText(createAnswer(number)).waitFor();
      transcript.push(`Question ${number}`, createAnswer(number));
    }
    if (guide === 'assistant-ui') {
      await page.getByRole('button', { name: 'Regenerate' }).last().click();
      await page.getByText(createAnswer(7)).waitFor();
      transcript.splice(-1, 1, createAnswer(7));
    }

    await page.getByRole('button', { name: 'Compact' }).click();
    await page.getByText(/^Saved about \d+ tokens\.$/).waitFor();
    assert.deepEqual(await rows.allTextContents(), transcript);

    await page.reload();
    await page.getByText(transcript.at(-1)).waitFor();
    assert.deepEqual(await rows.allTextContents(), transcript);

    await sendMessage('Refuse');
    await page.getByRole('alert').getByText('Not today').waitFor();
    assert.deepEqual(errors, []);
  });
}
