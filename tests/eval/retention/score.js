const MIN_SENTENCE_LENGTH = 20;

const normalizeText = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
const computeMean = (numbers) =>
  numbers.length ? numbers.reduce((sum, each) => sum + each) / numbers.length : undefined;
const computeMeanPercent = (fractions) => (fractions.length ? 100 * computeMean(fractions) : undefined);

/** Returns the fraction of a message's sentences, excluding code blocks, that `prompt` contains. */
function getRetainedFraction(content, prompt) {
  const sentences = content
    .replace(/```[^]*?(```|$)/g, '\n')
    .split(/(?<=[.!?])\s+|\n/)
    .map(normalizeText);
  const long = sentences.filter((sentence) => sentence.length >= MIN_SENTENCE_LENGTH);
  return computeMean(
    (long.length ? long : [normalizeText(content)]).map((sentence) => Number(prompt.includes(sentence))),
  );
}

/** An update is stale when the prompt has the old value and lacks the new. */
export async function scoreStrategy(strategy, chats, window) {
  const [evidence, stale, used] = [[], [], []];
  for (const { messages, questions } of chats) {
    const buildPrompt = await strategy(messages, window);
    for (const { question, evidence: evidenceIndices, before, after } of questions) {
      const { text, tokens } = await buildPrompt(question);
      const prompt = normalizeText(text);
      const getMeanRetention = (indices) =>
        computeMean(indices.map((index) => getRetainedFraction(messages[index].content, prompt)));
      evidence.push(getMeanRetention(evidenceIndices));
      used.push(tokens / window);
      if (before?.length && after?.length)
        stale.push(Number(getMeanRetention(before) > 0.5 && getMeanRetention(after) < 0.5));
    }
  }
  return { evidence: computeMeanPercent(evidence), stale: computeMeanPercent(stale), used: computeMeanPercent(used) };
}
