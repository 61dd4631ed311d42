// The messages that other tools keep in addition to their summary, each within a quarter of the window.

const createRecencyStrategy = (isKept) => (countTokens) => (messages, window) => {
  const kept = [];
  let tokens = 0;
  for (const { content } of messages.filter(isKept).reverse()) {
    if (tokens + countTokens(content) > window / 4) break;
    tokens += countTokens(content);
    kept.unshift(content);
  }
  return () => ({ text: kept.join('\n'), tokens });
};

export const keepNewestMessages = createRecencyStrategy(() => true);
export const keepNewestUserMessages = createRecencyStrategy(({ role }) => role === 'user');
