// Builders of the two providers' event streams.

export const openAi = {
  delta: (delta, finish_reason = null) => ({
    id: 'chatcmpl-1',
    object: 'chat.completion.chunk',
    created: 1,
    model: 'm',
    choices: [{ index: 0, delta, finish_reason }],
  }),
  usage: (usage) => ({ ...openAi.delta({}), choices: [], usage }),
  call: (index, id, name, json) =>
    openAi.delta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: json } }] }),
  argumentsDelta: (index, json) => openAi.delta({ tool_calls: [{ index, function: { arguments: json } }] }),
  unfinished: (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(''),
  stream: (...chunks) => `${openAi.unfinished(...chunks)}data: [DONE]\n\n`,
  textReply: (content) => openAi.stream(openAi.delta({ role: 'assistant', content }), openAi.delta({}, 'stop')),
};

export const anthropic = {
  start: (usage = { input_tokens: 10, output_tokens: 1 }) => ({
    type: 'message_start',
    message: { id: 'msg_1', type: 'message', role: 'assistant', model: 'm', content: [], stop_reason: null, usage },
  }),
  block: (index, content_block, ...deltas) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ],
  text: (index, ...fragments) =>
    anthropic.block(index, { type: 'text', text: '' }, ...fragments.map((text) => ({ type: 'text_delta', text }))),
  thinking: (index, thinking, signature) =>
    anthropic.block(
      index,
      { type: 'thinking', thinking: '', signature: '' },
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature },
    ),
  call: (index, id, name, ...fragments) =>
    anthropic.block(
      index,
      { type: 'tool_use', id, name, input: {} },
      ...fragments.map((partial_json) => ({ type: 'input_json_delta', partial_json })),
    ),
  end: (stop_reason, usage = { output_tokens: 5 }) => [
    { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage },
    { type: 'message_stop' },
  ],
  stream: (...events) =>
    events
      .flat()
      .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
      .join(''),
  textReply: (text) => anthropic.stream(anthropic.start(), anthropic.text(0, text), anthropic.end('end_turn')),
};
