// Small exports in each app's shape.
import { strToU8, zipSync } from 'fflate';

export const START_TIME = Date.UTC(2031, 2, 14, 9, 30);
const toEpochSeconds = (offset) => START_TIME / 1000 + offset;
const toIsoDate = (offset) => new Date(START_TIME + offset * 1000).toISOString();

export const createJsonFile = (value, indent) => new Blob([JSON.stringify(value, null, indent)]);
export const toJsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

/** `files` maps a name to its text or bytes. */
export function createZipFile(files, options) {
  const toBytes = (content) => (typeof content === 'string' ? strToU8(content) : content);
  return new Blob([zipSync(Object.fromEntries(Object.entries(files).map(([name, c]) => [name, toBytes(c)])), options)]);
}

export const createMessages = (...texts) =>
  texts.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content }));

/** `nodes` are `[id, parent, role, content, other fields of the message]`. */
export function createChatGptChat(id, nodes, current = nodes.at(-1)[0]) {
  const mapping = { root: { id: 'root', message: null, parent: null, children: [] } };
  nodes.forEach(([key, parent, author, body, fields], index) => {
    const [role, name = null] = author.split(':');
    const content = typeof body === 'string' ? { content_type: 'text', parts: [body] } : body;
    const message = {
      id: key,
      author: { role, name },
      create_time: toEpochSeconds(index),
      content,
      recipient: 'all',
      ...fields,
    };
    mapping[key] = { id: key, message, parent, children: [] };
    mapping[parent].children.push(key);
  });
  const times = { create_time: toEpochSeconds(0), update_time: toEpochSeconds(nodes.length) };
  return { title: `Chat ${id}`, ...times, mapping, current_node: current, conversation_id: id };
}

export const createLinearChatGptChat = (id, ...texts) =>
  createChatGptChat(
    id,
    createMessages(...texts).map(({ role, content }, n) => [`m${n}`, n ? `m${n - 1}` : 'root', role, content]),
  );

const hidden = { metadata: { is_visually_hidden_from_conversation: true } };
const photo = { content_type: 'image_asset_pointer', asset_pointer: 'sediment://file_7' };

export const chatGpt = [
  createChatGptChat(
    'bread',
    [
      ['s', 'root', 'system', '', hidden],
      ['c', 's', 'user', { content_type: 'user_editable_context', user_instructions: 'Use grams.' }, hidden],
      [
        'q1',
        'c',
        'user',
        { content_type: 'multimodal_text', parts: [photo, 'Double this recipe.'] },
        { metadata: { attachments: [{ id: 'file_7', name: 'recipe.jpg' }] } },
      ],
      ['think', 'q1', 'assistant', { content_type: 'thoughts', thoughts: [{ summary: 'Sum', content: 'Twice 350.' }] }],
      ['recap', 'think', 'assistant', { content_type: 'reasoning_recap', content: 'Thought for 2s' }],
      [
        'call',
        'recap',
        'assistant',
        { content_type: 'code', language: 'python', text: '350 * 2' },
        { recipient: 'python' },
      ],
      ['result', 'call', 'tool:python', { content_type: 'execution_output', text: '700' }],
      [
        'a1',
        'result',
        'assistant',
        'Use 700 g.',
        { metadata: { model_slug: 'm-1', finish_details: { type: 'stop' } } },
      ],
      ['q2', 'a1', 'user', 'How long in the oven?'],
      ['a2', 'q2', 'assistant', '40 minutes.'],
      ['a3', 'q2', 'assistant', 'About', { metadata: { finish_details: { type: 'interrupted' } } }],
    ],
    'a2',
  ),
];

const createClaudeMessage = (uuid, parent, sender, offset, content, fields) => ({
  uuid,
  parent_message_uuid: parent,
  sender,
  created_at: toIsoDate(offset),
  text: '',
  content,
  ...fields,
});

export const claude = [
  {
    uuid: 'lease',
    name: 'Lease',
    created_at: toIsoDate(0),
    updated_at: toIsoDate(9),
    chat_messages: [
      createClaudeMessage(
        'q',
        '00000000-0000-4000-8000-000000000000',
        'human',
        1,
        [{ type: 'text', text: 'When is rent due?' }],
        {
          attachments: [{ file_name: 'lease.txt', extracted_content: 'Rent is due on the 3rd.' }],
          files: [{ file_name: 'lease.txt' }, { file_name: 'door.png' }],
        },
      ),
      createClaudeMessage('a1', 'q', 'assistant', 2, [], { text: 'Monthly.' }),
      createClaudeMessage('a2', 'q', 'assistant', 3, [
        { type: 'thinking', thinking: 'Check the calendar.' },
        { type: 'tool_use', name: 'calendar', input: { day: 3 } },
        { type: 'tool_result', name: 'calendar', content: [{ type: 'text', text: 'Thursday' }], is_error: false },
        { type: 'text', text: 'On Thursday.' },
      ]),
    ],
  },
  {
    uuid: 'blank',
    name: '',
    chat_messages: [createClaudeMessage('x', null, 'human', 0, [{ type: 'text', text: '' }])],
  },
];

export const IMAGE_URL = 'data:image/png;base64,AAAA';

export const openWebUi = [
  {
    id: 'tides',
    title: 'Tides',
    created_at: toEpochSeconds(0),
    updated_at: toEpochSeconds(9),
    chat: {
      params: { system: 'Be brief.' },
      history: {
        currentId: 'a1',
        messages: {
          a2: {
            parentId: 'q',
            role: 'assistant',
            timestamp: toEpochSeconds(2),
            content: 'At noon.',
            done: false,
            output: [
              { type: 'function_call', call_id: 'c2', name: 'tide', arguments: '{"port":"Cork"}' },
              { type: 'function_call_output', call_id: 'c2', output: [{ type: 'input_text', text: '12:00' }] },
              { type: 'message', content: [{ type: 'output_text', text: 'At noon.' }] },
            ],
          },
          q: {
            parentId: null,
            childrenIds: ['a1', 'a2'],
            role: 'user',
            timestamp: toEpochSeconds(1),
            content: 'High tide?',
            files: [{ type: 'image', url: IMAGE_URL }],
          },
          a1: {
            parentId: 'q',
            role: 'assistant',
            timestamp: toEpochSeconds(2),
            model: 'm-2',
            content:
              '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; Look it up.\n</details>\n' +
              '<details type="tool_calls" done="true" id="c1" name="tide" ' +
              'arguments="&quot;{\\&quot;port\\&quot;:\\&quot;Brest\\&quot;}&quot;" result="&quot;06:10&quot;">\n' +
              '<summary>Tool Executed</summary>\n</details>\nAt 06:10.',
          },
        },
      },
    },
  },
];

export const createLibreChatMessage = (messageId, parentMessageId, isCreatedByUser, offset, fields) => ({
  messageId,
  parentMessageId,
  isCreatedByUser,
  createdAt: toIsoDate(offset),
  ...fields,
});

export const libreChat = {
  conversationId: 'ferry',
  title: 'Ferry',
  options: { promptPrefix: 'You know timetables.' },
  messages: [
    createLibreChatMessage('q', '00000000-0000-0000-0000-000000000000', true, 0, { text: 'Next ferry?' }),
    createLibreChatMessage('a1', 'q', false, 1, { text: ':::thinking\nWinter hours.\n:::\nAt', unfinished: true }),
    createLibreChatMessage('a2', 'q', false, 2, {
      text: '',
      content: [
        { type: 'think', think: 'Ask the harbour.' },
        {
          type: 'tool_call',
          tool_call: { type: 'tool_call', id: 'c', name: 'times', args: '{"n":1}', output: '14:20' },
        },
        null,
        { type: 'text', text: { value: 'At 14:20.' } },
      ],
    }),
  ],
};

export const aiSdk = [
  { id: 's', role: 'system', parts: [{ type: 'text', text: 'Help with plants.' }] },
  {
    id: 'q',
    role: 'user',
    metadata: { createdAt: START_TIME },
    parts: [
      { type: 'file', mediaType: 'image/png', url: IMAGE_URL, filename: 'leaf.png' },
      { type: 'text', text: 'Which?' },
    ],
  },
  {
    id: 'a',
    role: 'assistant',
    parts: [
      { type: 'step-start' },
      { type: 'reasoning', text: 'Lobed.' },
      { type: 'tool-identify', toolCallId: 'c1', state: 'output-error', input: { n: 1 }, errorText: 'Too dark' },
      { type: 'dynamic-tool', toolName: 'atlas', toolCallId: 'c2', state: 'output-available', input: {}, output: [7] },
      { type: 'source-url', url: 'https://example.com/oak' },
      { type: 'text', text: 'An oak.' },
    ],
  },
];

const createToolCall = (id, text) => ({ id, type: 'function', function: { name: 'stock', arguments: text } });

export const openAi = [
  { role: 'system', content: 'You run a shop.' },
  {
    role: 'user',
    content: [
      { type: 'text', text: 'Any left?' },
      { type: 'image_url', image_url: { url: IMAGE_URL } },
    ],
  },
  { role: 'assistant', content: null, tool_calls: [createToolCall('c', '{"size":9}')] },
  { role: 'tool', tool_call_id: 'c', content: '0' },
  { role: 'assistant', content: null, tool_calls: [createToolCall('c', '{"size":')] },
  { role: 'tool', tool_call_id: 'c', content: '2' },
  { role: 'assistant', content: 'Two, in size 10 🥾' },
];

export const createMarker = (...fields) => `\uE200${fields.join('\uE202')}\uE201`;
const createCanvasCall = (id, parent, tool, input) => [
  id,
  parent,
  'assistant',
  JSON.stringify(input),
  { recipient: `canmore.${tool}_textdoc` },
];
const report = {
  content: { content_type: 'text', parts: [`Quinces set well.${createMarker('cite', 'turn1view0')}`] },
  metadata: {
    content_references: [{ type: 'grouped_webpages', items: [{ title: 'Pectin', url: 'https://example.com/pectin' }] }],
  },
};

export const chatGptDocuments = [
  createChatGptChat('jam', [
    ['q1', 'root', 'user', 'Write up the recipe.'],
    createCanvasCall('c1', 'q1', 'create', {
      name: 'Jam',
      type: 'document',
      content: '# Jam\n100% plums, 1 kg sugar.',
    }),
    ['r1', 'c1', 'tool:canmore.create_textdoc', 'Created'],
    ['a1', 'r1', 'assistant', 'Here it is.'],
    ['q3', 'a1', 'user', 'Use damsons.'],
    createCanvasCall('c3', 'q3', 'update', { updates: [{ pattern: 'plums', replacement: 'damsons' }] }),
    ['q2', 'a1', 'user', 'Less sugar, and research quinces.'],
    createCanvasCall('c2', 'q2', 'update', {
      updates: [{ pattern: '1 kg (\\w+)', replacement: '800 g \\1, $1 a jar' }],
    }),
    ['r2', 'c2', 'tool:canmore.update_textdoc', 'Updated'],
    ['c4', 'r2', 'assistant', '{"path":"/research"}', { recipient: 'api_tool.call_tool' }],
    [
      'r4',
      'c4',
      'tool:api_tool.call_tool',
      '{}',
      { metadata: { chatgpt_sdk: { widget_state: JSON.stringify({ report_message: report }) } } },
    ],
  ]),
];

export const createClaudeToolBlocks = (name, input, fields) => [
  { type: 'tool_use', name, input },
  { type: 'tool_result', name, content: [{ type: 'text', text: 'OK' }], ...fields },
];

export const createClaudeChat = (uuid, ...contents) => ({
  uuid,
  chat_messages: contents.map((content, n) => ({ uuid: `m${n}`, sender: n % 2 ? 'assistant' : 'human', content })),
});

export const claudeDocuments = [
  createClaudeChat(
    'poem',
    'A poem, please.',
    [
      ...createClaudeToolBlocks('artifacts', {
        id: 'p',
        command: 'create',
        type: 'text/markdown',
        title: 'Herons',
        content: 'A heron waits.',
      }),
      ...createClaudeToolBlocks('create_file', { path: '/out/count.py', file_text: 'print(1)' }),
    ],
    'Change both.',
    [
      ...createClaudeToolBlocks('artifacts', { id: 'p', command: 'update', old_str: 'waits', new_str: 'wades for $&' }),
      ...createClaudeToolBlocks(
        'str_replace',
        { path: '/out/count.py', old_str: '1', new_str: '3' },
        { is_error: true },
      ),
      ...createClaudeToolBlocks('str_replace', { path: '/out/count.py', old_str: '1', new_str: '2' }),
    ],
  ),
];

const createLlamaMessage = (id, parent, role, offset, content, fields) => ({
  id,
  parent,
  role,
  type: 'text',
  timestamp: START_TIME + offset * 1000,
  content,
  ...fields,
});

export const llamaCpp = {
  conv: { id: 'owl', name: 'Owls', currNode: 'a1', lastModified: START_TIME + 9000 },
  messages: [
    createLlamaMessage('r', null, 'system', 0, '', { type: 'root' }),
    createLlamaMessage('s', 'r', 'system', 0, 'You know birds.', { type: 'system' }),
    createLlamaMessage('q', 's', 'user', 1, 'Which owl?', {
      extra: [
        { type: 'IMAGE', name: 'owl.png', base64Url: IMAGE_URL },
        { type: 'TEXT', name: 'notes.txt', content: 'Seen at dusk.' },
      ],
    }),
    createLlamaMessage('c', 'q', 'assistant', 2, '', {
      reasoningContent: 'Pale face.',
      toolCalls: JSON.stringify([createToolCall('t', '{"size":3}')]),
    }),
    createLlamaMessage('t', 'c', 'tool', 3, 'Tyto alba', { toolCallId: 't' }),
    createLlamaMessage('a1', 't', 'assistant', 4, 'A barn owl.', { model: 'm-3' }),
    createLlamaMessage('a2', 'q', 'assistant', 5, '<think>Brown wings.</think>A tawny owl.'),
  ],
};

const createDeepSeekNode = (id, parent, fragments, files = []) => [
  id,
  { id, parent, children: [], message: { files, model: 'm-4', inserted_at: toIsoDate(Number(id)), fragments } },
];

export const deepSeek = [
  {
    id: 'tea',
    title: 'Tea',
    inserted_at: toIsoDate(0),
    mapping: Object.fromEntries([
      ['root', { id: 'root', parent: null, children: ['1'], message: null }],
      createDeepSeekNode(
        '1',
        'root',
        [{ type: 'REQUEST', content: 'How hot for sencha?' }],
        [{ id: 'f', file_name: 'label.jpg' }],
      ),
      createDeepSeekNode('2', '1', [{ type: 'RESPONSE', content: 'Boiling hot.' }]),
      createDeepSeekNode('3', '1', [
        { type: 'SEARCH', results: [{ url: 'https://example.com/tea', title: 'Green tea', cite_index: 1 }] },
        { type: 'THINK', content: 'It turns bitter.' },
        { type: 'RESPONSE', content: '70 degrees[citation:1].' },
      ]),
    ]),
  },
];

export const aiStudio = {
  runSettings: { model: 'models/m-5' },
  systemInstruction: { text: 'Answer in metres.' },
  chunkedPrompt: {
    chunks: [
      { role: 'user', inlineImage: { mimeType: 'image/png', data: 'AAAA' } },
      { role: 'user', driveDocument: { id: 'survey' } },
      { role: 'user', text: 'How tall is it?' },
      {
        role: 'model',
        isThought: true,
        text: 'Count the floors.',
        parts: [{ text: 'Count the floors.', thought: true }],
      },
      { role: 'model', executableCode: { language: 'PYTHON', code: 'print(4 * 3)' } },
      { role: 'model', codeExecutionResult: { outcome: 'OUTCOME_OK', output: '12' } },
      {
        role: 'model',
        text: 'About 12 m.',
        parts: [{ text: 'About ' }, { text: '12 m.' }],
        finishReason: 'STOP',
        grounding: { groundingSources: [{ uri: 'https://example.com/floors', title: 'Floor heights' }] },
      },
    ],
    pendingInputs: [{ role: 'user', text: '' }],
  },
};

const createGrokResponse = (_id, parent, sender, offset, message, fields) => ({
  response: {
    _id,
    parent_response_id: parent,
    sender,
    message,
    create_time: { $date: { $numberLong: `${START_TIME + offset * 1000}` } },
    ...fields,
  },
});

export const grok = {
  conversations: [
    {
      conversation: { id: 'moon', title: 'Moon', create_time: toIsoDate(0), leaf_response_id: 'a1' },
      responses: [
        createGrokResponse('q', undefined, 'human', 1, 'Which crater is this?', { file_attachments: ['asset-1'] }),
        createGrokResponse(
          'a1',
          'q',
          'ASSISTANT',
          2,
          'Tycho.<grok:render card_id="c" card_type="citation_card"><argument name="citation_id">1</argument></grok:render><xaiArtifact title="Facts" contentType="text/markdown">It has long rays.</xaiArtifact>',
          {
            model: 'm-6',
            thinking_trace: 'Far to the south.',
            card_attachments_json: [JSON.stringify({ id: 'c', url: 'https://example.com/tycho', title: 'Tycho' })],
            web_search_results: [{ url: 'https://example.com/craters', title: 'All craters' }],
          },
        ),
        createGrokResponse('a2', 'q', 'grok-3', 3, 'Perhaps Cop', { partial: true }),
      ],
    },
  ],
  projects: [],
};

export const shareGpt = [
  {
    id: 'row-0',
    conversations: [
      { from: 'system', value: 'You convert money.' },
      { from: 'human', value: 'Ten pounds in euros?' },
      { from: 'function_call', value: '{"name":"rate","arguments":{"to":"EUR"}}' },
      { from: 'observation', value: '1.2' },
      { from: 'gpt', value: 'Twelve euros.' },
    ],
  },
];

export const samples = {
  ...{ chatGpt, chatGptDocuments, claude, claudeDocuments, openWebUi, libreChat, aiSdk, openAi },
  ...{ llamaCpp, deepSeek, aiStudio, grok, shareGpt },
};
