import { openSessions } from 'chatfold';
import wasmPath from 'chatfold/chatfold.wasm';
import { anthropicClient } from 'chatfold/anthropic';
import { prepareMessages } from 'chatfold/context';
import 'chatfold/elements';
import { importChats } from 'chatfold/import';
import { openAiClient } from 'chatfold/openai';
import { openSessions as openSlim } from 'chatfold/slim';
import { runChatScenario, showReport } from './chat.js';
import { runExtraEntries } from './extras.js';

showReport('extras', runExtraEntries({ openSessions, openAiClient, anthropicClient, importChats, prepareMessages }));
showReport('default', runChatScenario(openSessions));
showReport('slim', runChatScenario(openSlim, { name: 'slim', wasm: wasmPath }));
