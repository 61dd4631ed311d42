import { json } from 'node:stream/consumers';
import { startHttpServer } from '../../support/server.js';

export const text = (value) => ({ type: 'text', text: value });

export const message = (role, ...parts) => ({
  role,
  parts: parts.map((part) => (typeof part === 'string' ? text(part) : part)),
  text: parts.map((part) => (typeof part === 'string' ? part : '')).join(''),
});

export const chatRequest = (fields = {}) => ({
  purpose: 'reply',
  sessionId: 'chat',
  model: null,
  system: '',
  messages: [message('user', 'Hi')],
  tools: [],
  maxOutputTokens: null,
  options: null,
  signal: new AbortController().signal,
  ...fields,
});

export const weatherTool = {
  name: 'weather',
  description: 'The weather in a city',
  inputSchema: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
};

export const dataFile = (mediaType, content, name) => ({
  type: 'file',
  mediaType,
  url: `data:${mediaType};base64,${Buffer.from(content).toString('base64')}`,
  ...(name && { name }),
});

/** A request with a part of every kind. */
export const fullRequest = chatRequest({
  system: 'Be brief.',
  tools: [weatherTool],
  maxOutputTokens: 2000,
  messages: [
    message(
      'user',
      'Look',
      dataFile('image/png', 'png'),
      { type: 'file', mediaType: 'image/jpeg', url: 'https://127.0.0.1/a.jpg' },
      dataFile('application/pdf', 'pdf', 'a.pdf'),
      dataFile('audio/wav', 'wav'),
    ),
    message(
      'assistant',
      'Checking.',
      { type: 'toolCall', id: 'a', name: 'weather', input: { city: 'Oslo' } },
      { type: 'toolCall', id: 'b', name: 'weather', input: {} },
    ),
    message(
      'tool',
      { type: 'toolResult', id: 'a', name: 'weather', output: { degrees: 3 } },
      { type: 'toolResult', id: 'b', name: 'weather', output: 'No city', isError: true },
    ),
  ],
});

export const screenshotRequest = chatRequest({
  messages: [
    message('user', 'Look'),
    message(
      'assistant',
      { type: 'toolCall', id: 'a', name: 'screenshot', input: {} },
      { type: 'toolCall', id: 'b', name: 'weather', input: {} },
    ),
    message(
      'tool',
      { type: 'toolResult', id: 'a', name: 'screenshot', output: 'Taken', files: [dataFile('image/png', 'png')] },
      { type: 'toolResult', id: 'b', name: 'weather', output: 'Cold' },
    ),
  ],
});

/** Collects a client's chunks by type. */
export async function collectReply(chunks) {
  const reply = { text: '', reasoning: '', signedData: [], calls: [], inputs: {}, others: [], usage: {}, finish: null };
  for await (const chunk of chunks) {
    const { type, ...fields } = typeof chunk === 'string' ? text(chunk) : chunk;
    if (type === 'toolCall') reply.calls.push(fields);
    else if (type === 'usage') Object.assign(reply.usage, fields);
    else if (type === 'start') reply.model = fields.model;
    else if (type === 'finish') reply.finish = fields.reason;
    else if (type === 'toolInputDelta') reply.inputs[fields.id] = (reply.inputs[fields.id] ?? '') + fields.text;
    else if (type !== 'text' && type !== 'reasoning') reply.others.push(chunk);
    else {
      reply[type] += fields.text;
      if (fields.providerData) reply.signedData.push(fields.providerData);
    }
  }
  return reply;
}

export const eventStream = (body) => (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(body);

export const errorResponse =
  (status, body, headers = {}) =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

/**
 * Starts a loopback provider that serves `responses` in order, and then repeats the last one.
 * Each one is the text of an event stream, or a function of the server response and the request body.
 */
export async function startProvider(t, ...responses) {
  const requests = [];
  const { url, close } = await startHttpServer(async (request, response) => {
    const body = await json(request);
    const scriptedResponse = responses[requests.length] ?? responses.at(-1);
    requests.push({ path: request.url, headers: request.headers, body, at: performance.now() });
    await (typeof scriptedResponse === 'string' ? eventStream(scriptedResponse) : scriptedResponse)(response, body);
  });
  t.after(close);
  return { url, requests };
}

/** Returns the body that a client from `createClient` posts for `request`. */
export async function captureRequestBody(createClient, options, request, scriptedResponse) {
  let body;
  const fetch = async (_, init) => {
    body = JSON.parse(init.body);
    return new Response(scriptedResponse);
  };
  await collectReply(createClient({ baseUrl: '/api', model: 'm', fetch, ...options })(request));
  return body;
}
