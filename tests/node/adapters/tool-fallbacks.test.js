import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anthropicClient } from 'chatfold/anthropic';
import { engineClient, openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply, fullRequest, screenshotRequest } from './support.js';

const hasToolHistory = ({ messages }) => /"(tool_calls|tool_call_id|tool_use_id)"/.test(JSON.stringify(messages));

for (const [createClient, format, message] of [
  [openAiClient, openAi, "Bedrock doesn't support tool calling without `tools=` param specified."],
  [anthropicClient, anthropic, 'Requests which include `tool_use` or `tool_result` blocks must define `tools`.'],
]) {
  test(`${createClient.name} sends tool history as text only where it is refused without tools`, async () => {
    const bodies = [];
    const fetch = async (_, init) => {
      const body = JSON.parse(init.body);
      bodies.push(body);
      const isRefused = !body.tools && hasToolHistory(body);
      return isRefused ? Response.json({ error: { message } }, { status: 400 }) : new Response(format.textReply('ok'));
    };
    const client = createClient({ baseUrl: '/api', model: 'm', fetch });
    for (const request of [{ ...fullRequest, tools: [] }, screenshotRequest, fullRequest]) {
      assert.equal((await collectReply(client(request))).text, 'ok');
    }
    assert.deepEqual(bodies.map(hasToolHistory), [true, false, false, true]);
    assert.match(JSON.stringify(bodies[1]), /Checking.*weather.*Oslo.*not from the user.*degrees.*Error.*No city/);
    assert.match(JSON.stringify(bodies[2]), /Taken.*Cold.*cG5n/);
  });
}

/** Returns an engine client that throws `error` for a request with tools or tool history. */
function createRefusingEngine(error, chunksBeforeError = []) {
  const requests = [];
  const client = engineClient(async function* (request) {
    requests.push(request);
    if (request.tools || hasToolHistory(request)) {
      yield* chunksBeforeError;
      throw error;
    }
    yield openAi.delta({ content: 'ok' }, 'stop');
  });
  return { client, requests };
}

const UNSUPPORTED_TOOLS = 'Tiny-1B is not supported for ChatCompletionRequest.tools.';

test('engineClient retries without tools when the engine refuses them', async () => {
  for (const error of [new Error(UNSUPPORTED_TOOLS), `UnsupportedModelIdError: ${UNSUPPORTED_TOOLS}`]) {
    const { client, requests } = createRefusingEngine(error);
    const reply = await collectReply(client({ ...fullRequest, options: { tool_choice: 'auto', temperature: 0 } }));
    assert.deepEqual([reply.text, requests.length], ['ok', 2]);
    assert.deepEqual([requests[1].tool_choice, requests[1].temperature], [undefined, 0]);
    assert.match(requests[1].messages.at(-1).content, /degrees/);
  }
});

test('engineClient does not retry another error, or a refusal after output', async () => {
  for (const [message, chunks] of [
    ['WebGPU is not supported in this browser.', []],
    ['The prompt with its tools exceeds the context window.', []],
    [UNSUPPORTED_TOOLS, [openAi.delta({ content: 'So' })]],
  ]) {
    const { client, requests } = createRefusingEngine(new Error(message), chunks);
    await assert.rejects(collectReply(client(fullRequest)), { message });
    assert.equal(requests.length, 1);
  }
});

test('arguments in deltas with no id replace a {} placeholder', async () => {
  const { call, argumentsDelta } = openAi;
  for (const [deltas, expected] of [
    [[argumentsDelta(0, '{"city":'), argumentsDelta(0, '"Lima"}')], { city: 'Lima' }],
    [[argumentsDelta(undefined, '{"city":"Lima"}')], { city: 'Lima' }],
    [[call(0, null, 'weather', '{"city"'), call(0, null, 'weather', ':"Lima"}')], { city: 'Lima' }],
    [[argumentsDelta(0, ''), argumentsDelta(0, '{'), argumentsDelta(0, '}')], {}],
    [[], {}],
  ]) {
    const stream = openAi.stream(call(0, 'a', 'weather', '{}'), ...deltas, openAi.delta({}, 'tool_calls'));
    const client = openAiClient({ baseUrl: '/api', model: 'm', fetch: async () => new Response(stream) });
    const { calls, inputs } = await collectReply(client(chatRequest()));
    assert.deepEqual(calls, [{ id: 'a', name: 'weather', input: expected }]);
    assert.deepEqual(inputs, { a: JSON.stringify(expected) });
  }
});
