import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat } from '../chat.js';
import { joinBlockTexts } from '../content-blocks.js';
import {
  toToolCallParts,
  toDataUrl,
  toFileParts,
  pagesToSourceParts,
  toReasoningParts,
  toToolResultParts,
  toTextParts,
} from '../parts.js';
import { asObject, findNonBlank, isJsonObject, asArray, asString, type JsonObject } from '../coerce.js';
import { parseFinishReason, toModelFields, reportErrorNotice } from './shared.js';

/** Google's AI Studio saves each chat to Drive as a file with its name. A chunk is one text, thought or file. */
export const aiStudioFormat: ChatFormat = {
  name: 'aistudio',
  matches: (value) => isJsonObject(value.chunkedPrompt),
  parse(value, chat, fileName) {
    const { chunks, pendingInputs } = asObject(value.chunkedPrompt);
    const system = asObject(value.systemInstruction);
    const model = asString(asObject(value.runSettings).model).replace(/^models\//, '');
    chat.title = fileName.replace(/\.(json|txt)$/i, '');
    // AI Studio saves a branch as a separate chat with the same first turns. Hashing its title keeps it from merging
    // into its parent.
    if (asArray(chunks).some((chunk) => asObject(chunk).branchParent)) chat.localId = chat.title;
    chat.splitsTurns = true;
    chat.hasStableIds = false;
    chat.addSystemPrompt(findNonBlank(value.systemInstruction, system.text, joinBlockTexts(system.parts)));
    for (const chunk of asArray(chunks).map(asObject)) addChunk(chunk, model, chat);
    if (joinBlockTexts(pendingInputs))
      chat.addSkipped(`draft "${joinBlockTexts(pendingInputs)}"`, 'It was never sent.');
  },
};

function addChunk(chunk: JsonObject, model: string, chat: ParsedChat): void {
  const parts = [
    ...parseChunkParts(chunk),
    ...asArray(chunk.parts)
      .map(asObject)
      .flatMap((part) => (duplicatesChunk(part, chunk) ? [] : parseChunkParts(part))),
  ];
  const step = { id: '', parts, createdAt: chat.readDate(chunk.createTime) };
  const previousStep = chat.steps.at(-1);
  reportErrorNotice(chunk.errorMessage, chat);
  if (chunk.role !== 'user') {
    const status = chunk.errorMessage ? 'failed' : undefined;
    chat.steps.push({
      ...step,
      role: 'assistant',
      status,
      finishReason: parseFinishReason(chunk.finishReason),
      ...toModelFields(model),
    });
  } else if (
    previousStep?.role === 'user' &&
    (previousStep.parts.at(-1)?.type === 'file' || parts[0]?.type === 'file')
  ) {
    previousStep.parts.push(...parts);
  } else {
    chat.steps.push({ ...step, role: 'user' });
  }
}

/** Whether `part` repeats a field of `chunk`. `chunk.parts` has the chunk's content again, split as it was streamed. */
const duplicatesChunk = (part: JsonObject, chunk: JsonObject): boolean =>
  'text' in part || ('inlineData' in part ? 'inlineImage' in chunk : Object.keys(part).some((field) => field in chunk));

const FILE_FIELD = /^(inline|drive)[A-Z]|^fileData$/;

function parseChunkParts(chunk: JsonObject): Part[] {
  const {
    executableCode: code,
    codeExecutionResult: result,
    functionCall: call,
    functionResponse: response,
    youtubeVideo: video,
  } = chunk;
  const streamedParts = asArray(chunk.parts).map(asObject);
  const joinStreamedText = (isThought: boolean) =>
    streamedParts
      .map((part) => (Boolean(chunk.isThought || part.thought) === isThought ? asString(part.text) : ''))
      .join('');
  const { groundingSources, corroborationSegments } = asObject(chunk.grounding);
  return [
    ...toReasoningParts(findNonBlank(chunk.isThought && chunk.text, joinStreamedText(true))),
    ...toTextParts(findNonBlank(!chunk.isThought && chunk.text, joinStreamedText(false))),
    ...Object.entries(chunk).flatMap(([field, file]) =>
      FILE_FIELD.test(field) ? parseAttachment(field, asObject(file)) : [],
    ),
    ...(video ? toTextParts(`https://www.youtube.com/watch?v=${asString(asObject(video).id)}\n\n`) : []),
    ...(code ? toToolCallParts('', 'code_execution', code) : []),
    ...(result
      ? toToolResultParts(
          '',
          'code_execution',
          asObject(result).output ?? asObject(result).outcome,
          asObject(result).outcome !== 'OUTCOME_OK',
        )
      : []),
    ...(call ? toToolCallParts(asObject(call).id, asObject(call).name, asObject(call).args) : []),
    ...(response ? toToolResultParts(asObject(response).id, asObject(response).name, asObject(response).response) : []),
    ...pagesToSourceParts([...asArray(groundingSources ?? corroborationSegments), ...asArray(chunk.citations)]),
  ];
}

const parseAttachment = (field: string, { id, mimeType, data, fileUri, displayName }: JsonObject): Part[] =>
  toFileParts(
    findNonBlank(toDataUrl(mimeType, data), fileUri),
    mimeType,
    findNonBlank(displayName, field.startsWith('drive') && `${asString(id)} on Google Drive`),
  );
