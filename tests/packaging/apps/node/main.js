import { readFile } from 'node:fs/promises';
import { openSessions } from 'chatfold';
import { openSessions as openSlim } from 'chatfold/slim';
import { runChatScenario } from './chat.js';

const bytes = await readFile(new URL(import.meta.resolve('chatfold/chatfold.wasm')));
const response = new Response(bytes, { headers: { 'content-type': 'application/wasm' } });

const reports = [await runChatScenario(openSessions, { storage: 'memory' })];
for (const wasm of [bytes, response, await WebAssembly.compile(bytes)]) {
  reports.push(await runChatScenario(openSlim, { storage: 'memory', wasm }));
}
console.log(JSON.stringify(reports));
