// A scripted model for pages.

/**
 * The model echoes the last message. After "Hold", it streams "Begun" and then each chunk that the test passes to
 * `emit`.
 */
export function createScriptedModel() {
  let resolveChunk;
  const waitForChunk = () => new Promise((resolve) => (resolveChunk = resolve));
  async function* streamManually() {
    for (let text = 'Begun', nextChunk; text !== null; text = await nextChunk) {
      nextChunk = waitForChunk();
      yield text;
    }
  }
  function client({ purpose, messages, signal }) {
    if (purpose !== 'reply') return client.isSilent ? new Promise(() => {}) : 'A summary.';
    const { text } = messages.at(-1);
    if (text.endsWith('Ask')) return ['Asking', { type: 'toolCall', id: 'call', name: 'ask', input: {} }];
    if (!text.endsWith('Hold')) return `Re: ${text.split('\n').at(-1)}`;
    client.signal = signal;
    return streamManually();
  }
  client.emit = (text) => resolveChunk(text);
  client.finish = () => resolveChunk(null);
  return client;
}
