// The session's own tools and a turn's options, through `useChat` with no route.
import assert from 'node:assert/strict';
import { resolveObjectURL } from 'node:buffer';
import { describe, test } from 'node:test';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { approveCall, openApp, waitUntilIdle, getToolStates } from './use-chat.js';

const createCall = (name) => ({ type: 'toolCall', id: name, name, input: {} });
const reasoningPart = { type: 'reasoning', text: 'Hm.' };

for (const version of Object.keys(aiSdkVersions)) {
  const sdk = await loadAiSdk(version);

  /** The model returns `steps` in order, and then "Done". */
  async function setUp(t, steps, options) {
    const requests = [];
    const runs = [];
    const createTool = (fields) => ({ description: 'A tool', inputSchema: { type: 'object' }, ...fields });
    const createExecutor = (name, output) => () => (runs.push(name), output);
    const tools = {
      weather: createTool({ execute: createExecutor('weather', 3) }),
      pay: createTool({ needsApproval: true, execute: createExecutor('pay', 'Paid') }),
      locate: createTool(),
      film: createTool({ needsApproval: true }),
      screenshot: createTool({ execute: createExecutor('screenshot', new Blob(['png'], { type: 'image/png' })) }),
    };
    const client = (request) => steps[requests.push(request) - 1] ?? [reasoningPart, 'Done'];
    return Object.assign(await openApp(t, sdk, { client, tools, ...options }), { requests, runs });
  }

  async function submitOutput(chat, name, outcome) {
    await chat.addToolOutput({ tool: name, toolCallId: name, ...outcome });
    await waitUntilIdle(chat);
  }

  describe(`the session's tools through useChat on AI SDK ${version}`, { timeout: 120_000 }, () => {
    const answers = {
      approval: (chat) => approveCall(chat),
      denial: (chat) => approveCall(chat, { approved: false, reason: 'Too dear' }),
      output: (chat) => submitOutput(chat, 'locate', { output: { city: 'Oslo' } }),
      error: (chat) => submitOutput(chat, 'locate', { state: 'output-error', errorText: 'No signal' }),
    };
    for (const order of [
      ['approval', 'output'],
      ['output', 'approval'],
      ['denial', 'error'],
      ['error', 'denial'],
    ]) {
      for (const reloads of [false, true]) {
        test(`${order.join(', then ')}${reloads ? ', after a reload,' : ''} continue the same message`, async (t) => {
          const app = await setUp(t, [[reasoningPart, createCall('pay'), createCall('weather'), createCall('locate')]]);
          await app.sendTexts('Go');
          assert.deepEqual(getToolStates(app.chat), ['approval-requested', 'output-available', 'input-available']);
          await app.assertStoreMatchesList();
          if (reloads) await app.load();
          for (const name of order) await answers[name](app.chat);
          assert.deepEqual([app.chat.error, app.chat.messages.length, app.requests.length], [undefined, 2, 2]);
          assert.deepEqual(app.runs, order.includes('approval') ? ['weather', 'pay'] : ['weather']);
          assert.match(JSON.stringify(app.requests[1].messages), order.includes('approval') ? /Oslo/ : /Too dear/);
          await app.assertStoreMatchesList();
        });
      }
    }

    test("onToolCall gets only the page's calls, and one that needs approval only after it", async (t) => {
      const calledTools = [];
      function onToolCall({ toolCall: { toolName, toolCallId } }) {
        calledTools.push(toolName);
        void app.chat.addToolOutput({ tool: toolName, toolCallId, output: 'Here' });
      }
      const app = await setUp(t, [[createCall('weather'), createCall('locate')], [createCall('film')]], {
        init: { onToolCall },
      });
      await app.sendTexts('Go');
      await waitUntilIdle(app.chat);
      assert.deepEqual(calledTools, ['locate']);
      await approveCall(app.chat);
      assert.deepEqual(
        [app.chat.error, calledTools, app.chat.lastMessage.parts.at(-1).text],
        [undefined, ['locate', 'film'], 'Done'],
      );
      await app.assertStoreMatchesList();
    });

    test("an approved call still awaits the page's output after a reload", async (t) => {
      const app = await setUp(t, [[createCall('film')]]);
      await app.sendTexts('Go');
      await approveCall(app.chat);
      assert.deepEqual(getToolStates(app.chat), ['input-available']);
      await app.assertStoreMatchesList();
    });

    test('a stale list cannot approve the next call that has the same id', async (t) => {
      const app = await setUp(t, [[createCall('pay')], [createCall('pay')]]);
      await app.sendTexts('Go');
      const stale = await app.load();
      await approveCall(await app.load());
      await approveCall(stale);
      assert.deepEqual([stale.error.code, app.runs], ['conflict', ['pay']]);
      await approveCall(app.chat);
      assert.deepEqual(app.runs, ['pay', 'pay']);
      await app.assertStoreMatchesList();
    });

    test('a new message declines what is pending', async (t) => {
      const app = await setUp(t, [[createCall('pay')]]);
      await app.sendTexts('Go', 'No');
      assert.deepEqual([getToolStates(await app.load(), 1), app.runs], [['output-denied'], []]);
    });

    test("a client's files, sources, data, metadata and streamed input show as they are stored", async (t) => {
      const createDataChunk = (value) => ({ type: 'data', name: 'plan', id: 'p', data: value });
      const createInputDelta = (text) => ({ type: 'toolInputDelta', id: 'screenshot', name: 'screenshot', text });
      const firstStep = [
        createDataChunk(1),
        'One',
        createDataChunk(2),
        ' two',
        { type: 'source', url: 'https://example.com/' },
        'Three',
        { type: 'file', mediaType: 'image/png', blob: new Blob(['png']) },
        createCall('elsewhere'),
        { type: 'toolResult', id: 'elsewhere', name: 'elsewhere', output: 1 },
        createInputDelta('{'),
        { type: 'metadata', metadata: { mood: 'good' } },
        createInputDelta('}'),
        createCall('screenshot'),
      ];
      const app = await setUp(t, [firstStep]);
      const states = new Set();
      app.chat['~registerMessagesCallback'](() => getToolStates(app.chat).forEach((state) => states.add(state)));
      await app.sendTexts('Go');
      assert.ok(states.has('input-streaming'));
      assert.deepEqual(
        [app.chat.lastMessage.metadata, app.chat.lastMessage.parts.filter(({ type }) => type === 'file').length],
        [{ mood: 'good' }, 2],
      );
      await app.assertStoreMatchesList();
    });

    test("a call's body chooses the turn's model, options, tools and context", async (t) => {
      const { chat, sendTexts, requests } = await setUp(t, []);
      await chat.sendMessage(
        { text: 'a' },
        { body: { model: 'large', options: { temperature: 0 }, tools: ['weather'], context: 'Found', own: 1 } },
      );
      await sendTexts('b');
      const getTurnOptions = ({ model, options, tools, messages }) => [
        model,
        options,
        tools.length,
        JSON.stringify(messages).includes('Found'),
      ];
      assert.deepEqual(requests.map(getTurnOptions), [
        ['large', { temperature: 0 }, 1, true],
        [null, null, 5, false],
      ]);
      await chat.sendMessage({ text: 'c' }, { body: { tools: 'weather' } });
      assert.deepEqual([chat.error.code, chat.error.message.includes('`tools`')], ['invalid-argument', true]);
    });

    test("a Blob's URL is revoked when its chat is released or deleted", async (t) => {
      const app = await setUp(t, [[createCall('screenshot')]], { id: 'with files' });
      const getFileUrl = () => app.chat.lastMessage.parts.find(({ type }) => type === 'file').url;
      await app.sendTexts('Go');
      sdk.releaseFiles('another');
      assert.ok(resolveObjectURL(getFileUrl()));
      sdk.releaseFiles('with files');
      assert.equal(resolveObjectURL(getFileUrl()), undefined);
      await app.load();
      assert.ok(resolveObjectURL(getFileUrl()));
      await app.sessions.delete('with files');
      await waitUntilIdle(app.chat);
      assert.equal(resolveObjectURL(getFileUrl()), undefined);
    });
  });
}
