import { anthropicClient } from './node_modules/chatfold/dist/anthropic.js';
import { prepareMessages } from './node_modules/chatfold/dist/context.js';
import './node_modules/chatfold/dist/elements.js';
import { importChats } from './node_modules/chatfold/dist/import.js';
import { openAiClient } from './node_modules/chatfold/dist/openai.js';
import { openSessions } from './node_modules/chatfold/dist/index.js';
import { openSessions as openSlim } from './node_modules/chatfold/dist/slim.js';
import { runChatScenario, showReport } from './chat.js';
import { runExtraEntries } from './extras.js';

const wasm = new URL('./node_modules/chatfold/dist/chatfold.wasm', import.meta.url);

showReport('extras', runExtraEntries({ openSessions, openAiClient, anthropicClient, importChats, prepareMessages }));
showReport('default', runChatScenario(openSessions));
showReport('slim', runChatScenario(openSlim, { name: 'slim', wasm }));
document.body.append(document.createElement('chatfold-meter'), document.createElement('chatfold-compact-button'));
