import type { ChatFormat } from '../chat.js';
import type { JsonObject } from '../coerce.js';
import { aiStudioFormat } from './ai-studio.js';
import { chatGptFormat } from './chatgpt/index.js';
import { claudeFormat } from './claude.js';
import { deepSeekFormat } from './deepseek.js';
import { grokFormat } from './grok.js';
import { libreChatFormat } from './librechat.js';
import { llamaCppFormat } from './llama-cpp.js';
import { messageListFormat } from './message-list.js';
import { openWebUiFormat } from './open-webui.js';
import { shareGptFormat } from './sharegpt.js';

/** App formats come first, because their chats may also contain a plain message list. */
const FORMATS: ChatFormat[] = [
  deepSeekFormat,
  chatGptFormat,
  claudeFormat,
  openWebUiFormat,
  libreChatFormat,
  llamaCppFormat,
  aiStudioFormat,
  grokFormat,
  shareGptFormat,
  messageListFormat,
];

export const SUPPORTED_FORMATS =
  "a chat of ChatGPT, Claude, DeepSeek, Gemini's AI Studio, Grok, LibreChat, llama.cpp's web UI, Open WebUI or chatfold, " +
  'or a list of AI SDK, OpenAI or ShareGPT messages without branches';

export const detectFormat = (value: JsonObject): ChatFormat | undefined =>
  FORMATS.find(({ matches: recognizes }) => recognizes(value));
