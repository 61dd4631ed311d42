import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';
import { openAi } from '../node/adapters/streams.js';
import { errorResponse, startProvider } from '../node/adapters/support.js';
import { bundleScript, startBrowser, startServer } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';

const key = 'the-secret-key';

/** Returns the guide's handler as a route of a Node server. */
async function createProxyRoute(env) {
  const source = `
    const process = { env: ${JSON.stringify(env)} };
    const isSignedIn = async (request) => request.headers.get('cookie') === 'user=1';
    ${readGuideCodeBlocks('proxy', 'ts')[0]}`;
  const { POST } = await import(`data:text/javascript,${encodeURIComponent(await bundleScript({ source }))}`);
  return async (request, response) => {
    const init = { method: 'POST', headers: request.headers, body: Readable.toWeb(request), duplex: 'half' };
    const proxyResponse = await POST(new Request(`http://127.0.0.1${request.url}`, init));
    await pipeline(
      proxyResponse.body,
      response.writeHead(proxyResponse.status, Object.fromEntries(proxyResponse.headers)),
    );
  };
}

test("the guide's proxy serves a signed-in page and never reveals the API key", async (t) => {
  const busy = errorResponse(429, {}, { 'retry-after': '0' });
  const wrongKey = errorResponse(401, { error: { message: `Wrong key: ${key}` } });
  const provider = await startProvider(t, busy, openAi.textReply('Hello'), wrongKey);
  const browser = await startBrowser({
    routes: {
      '/chat.js': readGuideCodeBlocks('proxy', 'js')[0],
      '/api/llm/chat/completions': await createProxyRoute({
        LLM_BASE_URL: provider.url,
        LLM_API_KEY: key,
        LLM_MODEL: 'own',
      }),
    },
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const sendMessage = () =>
    page.evaluate(async () => {
      const { sessions } = await import('/chat.js');
      const session = await sessions.start({ model: 'costly', maxOutputTokens: 50_000 });
      return session.send('Hi').then(
        ({ reply }) => reply.text,
        ({ cause }) => cause.body.error,
      );
    });

  assert.equal(await sendMessage(), 'Sign in first.');
  assert.equal(provider.requests.length, 0);

  await browser.context.addCookies([{ name: 'user', value: '1', url: browser.url }]);
  assert.equal(await sendMessage(), 'Hello');
  const { headers, body } = provider.requests[1];
  assert.deepEqual([headers.authorization, body.model, body.max_completion_tokens], [`Bearer ${key}`, 'own', 4096]);

  assert.equal(await sendMessage(), "The proxy's key was refused.");
});

test('a server that does not allow the origin causes an error that names CORS', async (t) => {
  const [browser, other] = await Promise.all([startBrowser(), startServer()]);
  t.after(() => Promise.all([browser.close(), other.close()]));
  const page = await browser.newPage();
  const message = await page.evaluate(async (baseUrl) => {
    const [{ openSessions }, { openAiClient }] = await Promise.all([import('chatfold'), import('chatfold/openai')]);
    const sessions = await openSessions({ client: openAiClient({ baseUrl, model: 'm' }) });
    return (await sessions.start()).send('Hi').catch((error) => error.message);
  }, other.url);
  assert.match(message, /Could not reach .*CORS/);
});
