/** Compacts a history with `chatfold/context`, and returns a report of the request. */
export async function runContextScenario(prepareMessages) {
  const history = Array.from({ length: 41 }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: `${index} é😀 ${'and so on '.repeat(40)}`,
  }));
  const options = { format: 'openai', contextWindow: 4000, compactor: () => 'They counted to forty.' };
  const { summary, compactedCount } = await prepareMessages(history, options);
  return { summary, compactedCount };
}
