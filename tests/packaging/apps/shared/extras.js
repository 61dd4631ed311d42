import { runContextScenario } from './context.js';

const openAiEvents = [{ choices: [{ delta: { content: 'From OpenAI' }, finish_reason: 'stop' }] }];
const anthropicEvents = [
  { type: 'content_block_start', index: 0, content_block: { type: 'text', text: 'From Anthropic' } },
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
  { type: 'message_stop' },
];

const createMockOptions = (events) => ({
  baseUrl: '/api',
  model: 'm',
  fetch: async () => new Response(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('')),
});

/** Uses the two HTTP clients, the importer and `chatfold/context`, whose bundled libraries could break an app's bundler. */
export async function runExtraEntries({ openSessions, openAiClient, anthropicClient, importChats, prepareMessages }) {
  const replies = [];
  for (const client of [
    openAiClient(createMockOptions(openAiEvents)),
    anthropicClient(createMockOptions(anthropicEvents)),
  ]) {
    const session = await (await openSessions({ storage: 'memory', client })).start();
    replies.push((await session.send('Hi')).reply.text);
  }
  const file = new Blob([
    JSON.stringify([
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: 'Hello' },
    ]),
  ]);
  const { messages } = await importChats(await openSessions({ storage: 'memory' }), file);
  return { imported: messages, replies, context: await runContextScenario(prepareMessages) };
}
