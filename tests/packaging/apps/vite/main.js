import { openSessions } from 'chatfold';
import wasmPath from 'chatfold/chatfold.wasm?url';
import { anthropicClient } from 'chatfold/anthropic';
import { prepareMessages } from 'chatfold/context';
import 'chatfold/elements';
import { importChats } from 'chatfold/import';
import { openAiClient } from 'chatfold/openai';
import { openSessions as openSlim } from 'chatfold/slim';
import { runChatScenario, showReport } from './chat.js';
import { runExtraEntries } from './extras.js';

const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
const workerReport = new Promise((resolve, reject) => {
  worker.onmessage = (event) => resolve(event.data);
  worker.onerror = (event) => reject(event.message);
});

showReport('extras', runExtraEntries({ openSessions, openAiClient, anthropicClient, importChats, prepareMessages }));
showReport('default', runChatScenario(openSessions));
showReport('slim', runChatScenario(openSlim, { name: 'slim', wasm: wasmPath }));
showReport('worker', workerReport);
