// An AI SDK language model with a real window, which counts with a real tokenizer.
import { countPromptTokens, createOverflowError, createText, getPromptText } from './support.js';

const isSummaryPrompt = (prompt) => /Stay under \d+ words/.test(getPromptText(prompt.slice(-1)));

/** The first `toolStepCount` replies call the tool `lookup`. */
export function createMockModel({ specificationVersion = 'v4', window, refusesInStream = false, toolStepCount = 0 }) {
  const model = { specificationVersion, provider: 'mock', modelId: 'mock', supportedUrls: {} };
  Object.assign(model, { prompts: [], summaryPrompts: [], totalTokens: [], rejectedCount: 0 });

  function createPart(prompt) {
    if (isSummaryPrompt(prompt))
      return { type: 'text', text: `<summary>Summary ${model.summaryPrompts.push(prompt)}.</summary>` };
    const number = model.prompts.push(prompt);
    if (number <= toolStepCount)
      return { type: 'tool-call', toolCallId: `c${number}`, toolName: 'lookup', input: '{}' };
    return { type: 'text', text: createText(`Reply ${number}`) };
  }

  model.doGenerate = async ({ prompt }) => {
    const inputTokens = countPromptTokens(prompt);
    if (inputTokens > window) {
      model.rejectedCount++;
      throw createOverflowError(window, inputTokens);
    }
    const part = createPart(prompt);
    const outputTokens = countPromptTokens([{ content: [part] }]);
    if (!isSummaryPrompt(prompt)) model.totalTokens.push(inputTokens + outputTokens);
    const unified = part.type === 'text' ? 'stop' : 'tool-calls';
    const usage = { inputTokens: { total: inputTokens }, outputTokens: { total: outputTokens } };
    return { content: [part], finishReason: { unified, raw: unified }, usage, warnings: [] };
  };

  async function createStreamParts(params) {
    const { content, finishReason, usage } = await model.doGenerate(params);
    const toTextParts = (delta) =>
      ['start', 'delta', 'end'].map((event) => ({ type: `text-${event}`, id: 't', delta }));
    return [
      ...content.flatMap((part) => (part.type === 'text' ? toTextParts(part.text) : part)),
      { type: 'finish', finishReason, usage },
    ];
  }

  model.doStream = async (params) => {
    const parts = await createStreamParts(params).catch((error) =>
      refusesInStream ? [{ type: 'error', error }] : Promise.reject(error),
    );
    return { stream: ReadableStream.from([{ type: 'stream-start', warnings: [] }, ...parts]) };
  };
  return model;
}
