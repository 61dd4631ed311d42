import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import { startHttpServer } from '../../support/server.js';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply, errorResponse, startProvider } from './support.js';

const apiKey = 'secret-key-1234';
const retryImmediately = { 'retry-after': '0' };

const providers = [
  {
    createClient: openAiClient,
    hello: openAi.textReply('Hello'),
    beforeOutput: openAi.unfinished(openAi.delta({ role: 'assistant', content: '' })),
    partialReply: openAi.unfinished(openAi.delta({ content: 'Hel' })),
    overloaded: openAi.unfinished({ error: { code: 502, message: 'Overloaded' } }),
  },
  {
    createClient: anthropicClient,
    hello: anthropic.textReply('Hello'),
    beforeOutput: anthropic.stream(anthropic.start()),
    partialReply: anthropic.stream(anthropic.start(), anthropic.text(0, 'Hel')),
    overloaded: anthropic.stream({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }),
  },
];

for (const { createClient, hello, beforeOutput, partialReply, overloaded } of providers) {
  describe(createClient.name, { concurrency: true }, () => {
    // With a limit of its own, a refused request is not sent again with a lower one.
    const sendRequest = (baseUrl, options, request) =>
      collectReply(
        createClient({ baseUrl, model: 'm', apiKey, ...options })(chatRequest({ maxOutputTokens: 100, ...request })),
      );

    test('retries a 429 and a 5xx', async (t) => {
      const { url, requests } = await startProvider(
        t,
        errorResponse(429, {}, retryImmediately),
        errorResponse(529, {}, retryImmediately),
        hello,
      );
      assert.equal((await sendRequest(url)).text, 'Hello');
      assert.equal(requests.length, 3);
    });

    test('retries when the server closes the connection without a response', async (t) => {
      const { url, requests } = await startProvider(t, (response) => response.destroy(), hello);
      assert.equal((await sendRequest(url)).text, 'Hello');
      assert.equal(requests.length, 2);
    });

    test('waits as long as Retry-After says', async (t) => {
      const { url, requests } = await startProvider(t, errorResponse(429, {}, { 'retry-after': '1' }), hello);
      await sendRequest(url);
      assert.ok(requests[1].at - requests[0].at > 900);
    });

    test('fails immediately when Retry-After is a distant date', async (t) => {
      const inAnHour = new Date(Date.now() + 3_600_000).toUTCString();
      const { url, requests } = await startProvider(t, errorResponse(429, {}, { 'retry-after': inAnHour }));
      await assert.rejects(sendRequest(url), (error) => error.retryAfterMs > 3_000_000);
      assert.equal(requests.length, 1);
    });

    test('fails after maxRetries, with the status and the parsed body', async (t) => {
      const body = { error: { message: 'Busy' } };
      const { url, requests } = await startProvider(t, errorResponse(503, body, retryImmediately));
      await assert.rejects(sendRequest(url), {
        name: 'ProviderError',
        status: 503,
        body,
        message: /answered 503: Busy/,
      });
      assert.equal(requests.length, 4);
      await assert.rejects(sendRequest(url, { maxRetries: 0 }));
      assert.equal(requests.length, 5);
    });

    test('does not retry a 400 or an exhausted quota', async (t) => {
      const noCredit = errorResponse(429, { error: { code: 'insufficient_quota' } }, retryImmediately);
      const { url, requests } = await startProvider(t, errorResponse(400, {}, retryImmediately), noCredit);
      await assert.rejects(sendRequest(url), { status: 400 });
      await assert.rejects(sendRequest(url), { status: 429 });
      assert.equal(requests.length, 2);
    });

    test('waits for a per-minute limit only if the request is within it', async (t) => {
      const createRateLimitResponse = (counts) =>
        errorResponse(429, { error: { message: `On tokens per min (TPM): ${counts}.` } }, retryImmediately);
      const responses = [
        createRateLimitResponse('Limit 30,000, Requested ~41200'),
        createRateLimitResponse('Limit 30,000, Used 28000, Requested 9000'),
        hello,
      ];
      const { url, requests } = await startProvider(t, ...responses);
      await assert.rejects(sendRequest(url), { status: 429 });
      assert.equal(requests.length, 1);
      assert.equal((await sendRequest(url)).text, 'Hello');
    });

    test('retries an overload inside the stream only before any output', async (t) => {
      const { url, requests } = await startProvider(t, beforeOutput + overloaded, partialReply + overloaded, hello);
      await assert.rejects(sendRequest(url), /Overloaded/);
      assert.equal(requests.length, 2);
    });

    test('an abort ends the wait for a retry', async (t) => {
      const controller = new AbortController();
      const { url, requests } = await startProvider(t, errorResponse(429, {}, { 'retry-after': '50' }));
      const chunks = createClient({ baseUrl: url, model: 'm' })(chatRequest({ signal: controller.signal }));
      await chunks.next();
      const nextChunk = chunks.next();
      controller.abort();
      await assert.rejects(nextChunk, { name: 'AbortError' });
      assert.equal(requests.length, 1);
    });

    test('leaving the stream closes the connection', async (t) => {
      let closed;
      const { url } = await startProvider(t, (response) => {
        closed = once(response, 'close');
        response.write(partialReply);
      });
      const chunks = createClient({ baseUrl: url, model: 'm' })(chatRequest());
      assert.equal((await chunks.next()).done, false);
      await chunks.return();
      await closed;
    });

    test('a stream that ends early, breaks or is empty is a failure', async (t) => {
      const broken = (response) => response.write(partialReply, () => response.destroy());
      const responses = [partialReply, `${partialReply}data: {"cho`, broken, ''];
      const { url, requests } = await startProvider(t, ...responses);
      for (const responseBody of responses)
        await assert.rejects(sendRequest(url), { reason: 'cut-off', message: /cut off/ }, String(responseBody));
      assert.equal(requests.length, responses.length);
    });

    test('a 200 that is not a stream reports its format or its error', async (t) => {
      const { url } = await startProvider(
        t,
        '<!doctype html>',
        errorResponse(200, { error: { message: 'No such model' } }),
      );
      await assert.rejects(sendRequest(url), {
        reason: 'wrong-format',
        message: /did not answer with an event stream. Check baseUrl/,
      });
      await assert.rejects(sendRequest(url), { reason: null, message: /No such model/ });
    });

    test('a server that cannot be reached says what to check', async () => {
      const { url, close } = await startHttpServer(() => {});
      await close();
      await assert.rejects(
        sendRequest(url),
        (error) =>
          error.reason === 'unreachable' && /running.*CORS/.test(error.message) && error.cause instanceof TypeError,
      );
    });

    test('no error holds the key', async (t) => {
      const { url } = await startProvider(t, errorResponse(401, { error: { message: `Wrong key: ${apiKey}` } }));
      for (const send of [
        () => sendRequest(`${url}?key=${apiKey}`),
        () => sendRequest(url, { apiKey: `${apiKey}\nx` }),
      ]) {
        await assert.rejects(send, (error) => !inspect(error, { depth: null }).includes(apiKey));
      }
    });

    test('a key that the server quotes is redacted, for every key location and error format', async (t) => {
      const key = 'secret/key-1234';
      const errorBody = { error: { message: `Wrong key: ${key}` } };
      const responses = [
        `data: ${JSON.stringify(errorBody)}\n\n`,
        `${partialReply}data: Wrong key: ${key}\n\n`,
        `data: ${'.'.repeat(490)}${key}\n\n`,
        `error: ${JSON.stringify(errorBody)}\n\n`,
        errorResponse(200, errorBody),
        (response) => response.writeHead(401).end(JSON.stringify(errorBody).replace('/', '\\/')),
        (response) => response.writeHead(401, `Wrong key: ${key}`).end(),
      ];
      const keyLocations = [
        ['', { apiKey: key }],
        ['', { headers: () => ({ Authorization: `Bearer ${key}` }) }],
        ['', { headers: { 'api-key': key } }],
        [`?key=${encodeURIComponent(key)}`, {}],
      ];
      for (const responseBody of responses) {
        const { url } = await startProvider(t, responseBody);
        for (const [query, options] of keyLocations) {
          const error = await sendRequest(url + query, options).then(assert.fail, (failure) => failure);
          assert.match(error.message, /\[key\]/);
          assert.doesNotMatch(inspect(error, { depth: null }), /secret/);
        }
      }
    });

    test('a reply that contains the key is not redacted', async (t) => {
      const { url } = await startProvider(t, hello.replace('Hello', 'Open lm-studio'));
      assert.equal((await sendRequest(url, { apiKey: 'lm-studio' })).text, 'Open lm-studio');
    });

    test('headers may be a function, which is called for each request', async (t) => {
      const { url, requests } = await startProvider(t, errorResponse(500, {}, retryImmediately), hello);
      let token = 0;
      await sendRequest(url, { headers: async () => ({ Authorization: `Bearer ${++token}` }) });
      assert.deepEqual(
        requests.map(({ headers }) => headers.authorization),
        ['Bearer 1', 'Bearer 2'],
      );
    });

    test("the session's model gets every request that names it, and the client's own the rest", async (t) => {
      const { url, requests } = await startProvider(t, hello);
      for (const purpose of ['reply', 'summary', 'title', 'memoryFlush'])
        await sendRequest(url, {}, { model: 'chosen', purpose });
      await sendRequest(url, {}, { purpose: 'summary' });
      assert.deepEqual(
        requests.map(({ body }) => body.model),
        ['chosen', 'chosen', 'chosen', 'chosen', 'm'],
      );
    });

    test('an invalid option throws an error that names it', () => {
      assert.throws(() => createClient({ baseUrl: 'localhost:8080', model: 'm' }), /baseUrl/);
      assert.throws(() => createClient({ baseUrl: '/api', model: 'm', contextWindow: '8k' }), /contextWindow/);
      assert.throws(
        () => createClient({ baseUrl: '/api', model: 'm', contextwindow: 8192 }),
        /`contextwindow` is unknown/,
      );
      assert.throws(() => createClient(), { code: 'invalid-argument' });
      assert.equal(createClient({ baseUrl: '/api', model: 'm', contextWindow: 8192 }).contextWindow, 8192);
    });
  });
}
