// OpenAI Chat Completions messages.

import { stringifyToolOutput } from '../../adapters/shared/client.js';
import type { Part } from '../../types/index.js';
import {
  createFilePart,
  createReasoningPart,
  editContentPart,
  type Fields,
  type KeyedPart,
  type MessageFormat,
  type PartEdits,
  requireObject,
  requireObjects,
  requireString,
} from './format.js';

const REASONING_KEY = 'reasoning';
const RESULT_KEY = 'result';
const getCallKey = (index: number): string => `call${index}`;

function readContentPart(part: Fields): Part {
  const type = requireString(part.type, 'content[].type');
  if (type === 'text' || type === 'refusal')
    return { type: 'text', text: requireString(part[type], `content[].${type}`) };
  if (type === 'image_url') {
    const url = typeof part.image_url === 'string' ? part.image_url : requireObject(part.image_url, type).url;
    return createFilePart(requireString(url, 'image_url.url'), 'image/*');
  }
  const { data, format, file_data: fileData, filename } = Object(part[type]) as Fields;
  if (type === 'input_audio')
    return createFilePart(`data:audio/${String(format)};base64,${requireString(data, 'input_audio.data')}`, undefined);
  // A file id or a provider's own part has no readable content. Its JSON only identifies it.
  return createFilePart(typeof fileData === 'string' ? fileData : JSON.stringify(part), undefined, filename);
}

function readContent(content: unknown): KeyedPart[] {
  if (typeof content === 'string') return [{ key: 0, type: 'text', text: content }];
  const parts = requireObjects(content, 'content', 'a string or an array of content parts');
  return parts.map((part, key) => ({ key, ...readContentPart(part) }));
}

function readToolCall(call: Fields, index: number): KeyedPart {
  const isCustom = call.type === 'custom';
  const {
    name,
    arguments: json,
    input,
  } = requireObject(isCustom ? call.custom : call.function, 'tool_calls[].function');
  return {
    key: getCallKey(index),
    type: 'toolCall',
    id: requireString(call.id, 'tool_calls[].id'),
    name: requireString(name, 'tool_calls[].function.name'),
    input: null,
    inputJson: requireString(isCustom ? input : json, 'tool_calls[].function.arguments'),
  };
}

function readToolResult(message: Fields): KeyedPart {
  const parts = readContent(message.content ?? '');
  return {
    key: RESULT_KEY,
    type: 'toolResult',
    id: requireString(message.tool_call_id, 'tool_call_id'),
    name: '',
    output: parts.reduce((text, part) => (part.type === 'text' ? text + part.text : text), ''),
    files: parts.filter((part) => part.type === 'file'),
  };
}

function readParts(message: Fields): KeyedPart[] {
  if (message.role === 'tool') return [readToolResult(message)];
  if (message.role !== 'assistant') return readContent(message.content);
  const parts = message.content == null ? [] : readContent(message.content);
  const reasoning = message.reasoning_content ?? message.reasoning;
  if (reasoning || message.reasoning_details)
    parts.unshift(createReasoningPart(REASONING_KEY, reasoning, message.reasoning_details));
  if (message.tool_calls != null) parts.push(...requireObjects(message.tool_calls, 'tool_calls').map(readToolCall));
  return parts;
}

function editContent(content: unknown, edits: PartEdits): unknown {
  if (typeof content === 'string') return editContentPart({ text: content }, edits.get(0))[0]?.text ?? null;
  const parts = ((content ?? []) as Fields[]).flatMap((part, key) => editContentPart(part, edits.get(key)));
  return parts.length > 0 ? parts : null;
}

function editToolCall(call: Fields, edit: Part | null | undefined): Fields[] {
  if (edit?.type !== 'toolCall') return edit === null ? [] : [call];
  const json = JSON.stringify(edit.input);
  if (call.type === 'custom') return [{ ...call, custom: { ...(call.custom as Fields), input: json } }];
  return [{ ...call, function: { ...(call.function as Fields), arguments: json } }];
}

function editToolResult(message: Fields, edit: Part | null | undefined): Fields | null {
  if (edit?.type === 'toolResult') return { ...message, content: stringifyToolOutput(edit.output) };
  return edit?.type === 'text' ? { ...message, content: edit.text } : null;
}

function applyEdits(message: Fields, edits: PartEdits): Fields | null {
  if (message.role === 'tool') return editToolResult(message, edits.get(RESULT_KEY));
  const copy: Fields = { ...message, content: editContent(message.content, edits) };
  const calls = ((message.tool_calls ?? []) as Fields[]).flatMap((call, index) =>
    editToolCall(call, edits.get(getCallKey(index))),
  );
  if (calls.length > 0) copy.tool_calls = calls;
  else delete copy.tool_calls;
  if (edits.has(REASONING_KEY)) {
    delete copy.reasoning;
    delete copy.reasoning_details;
    // DeepSeek refuses a tool step without this field, and accepts an empty one.
    if ('reasoning_content' in copy) copy.reasoning_content = '';
  }
  return copy.content || calls.length > 0 ? copy : null;
}

export const openAiFormat: MessageFormat = {
  roles: ['system', 'developer', 'user', 'assistant', 'tool'],
  readParts,
  applyEdits,
  createUserMessage: (text) => ({ role: 'user', content: text }),
};
