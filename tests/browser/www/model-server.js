import { json } from 'node:stream/consumers';
import { startHttpServer } from '../../support/server.js';

export const corsHeaders = { 'access-control-allow-origin': '*', 'access-control-allow-headers': '*, authorization' };

/**
 * A scripted OpenAI-compatible server. A reply is the next of `script`, or else an echo: text, `{ tool, input }`,
 * `{ status }`, or an async iterable of text. Titles, summaries and memory flushes get a fixed text.
 */
export async function startModelServer(t, script = []) {
  const requests = [];
  const server = await startHttpServer(async (request, response) => {
    if (request.method === 'OPTIONS') return response.writeHead(204, corsHeaders).end();
    if (request.method === 'GET')
      return response.writeHead(200, corsHeaders).end(JSON.stringify({ data: [{ id: 'test-model' }] }));
    const body = await json(request);
    // A summary or a flush that shares the chat's prefix has the tools of a reply, and ends with an instruction.
    const lastMessage = JSON.stringify(body.messages.at(-1));
    const sharesPrefix = lastMessage.includes('The chat pauses here.');
    const fixedText = lastMessage.includes('Begin with <summary>')
      ? '<summary>Scripted words</summary>'
      : 'Scripted words';
    const isReply = !sharesPrefix && body.tools?.some((tool) => tool.function.name === 'ask_user');
    if (isReply) requests.push({ ...body, authorization: request.headers.authorization });
    const reply = isReply ? (script.shift() ?? `Echo: ${body.messages.at(-1).content}`) : fixedText;

    if (reply.status)
      return response.writeHead(reply.status, corsHeaders).end('{"error":{"message":"Scripted failure"}}');
    response.writeHead(200, { ...corsHeaders, 'content-type': 'text/event-stream' });
    const writeChunk = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    if (reply.tool) {
      const call = { name: reply.tool, arguments: JSON.stringify(reply.input) };
      writeChunk({ tool_calls: [{ index: 0, id: 'call', type: 'function', function: call }] }, 'tool_calls');
    } else {
      for await (const content of typeof reply === 'string' ? [reply] : reply) writeChunk({ content });
      writeChunk({}, 'stop');
    }
    response.end('data: [DONE]\n\n');
  });
  t?.after(server.close);
  return { baseUrl: `${server.url}/v1`, requests, close: server.close };
}

/** A reply that streams `first`, and then waits for `finish(rest)`. */
export function createPausedReply(first) {
  const { promise: rest, resolve: finish } = Promise.withResolvers();
  return {
    finish,
    async *[Symbol.asyncIterator]() {
      yield first;
      yield await rest;
    },
  };
}
